"""Starts and supervises probes, and writes what they measured to results/."""
