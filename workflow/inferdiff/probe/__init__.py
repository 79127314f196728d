"""The guest: runs inside the measured environment, with only NumPy and the framework, on Python 3.7+."""
