"""Looks for regressions with generated models."""
