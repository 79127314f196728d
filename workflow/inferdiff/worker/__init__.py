"""Runs inside the measured environment, with only Python 3.7+, NumPy and one framework."""
