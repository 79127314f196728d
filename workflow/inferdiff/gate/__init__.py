"""Measurements to findings, and checks and findings to the upgrade answers and the exit code."""
