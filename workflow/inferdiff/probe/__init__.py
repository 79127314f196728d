"""Runs inside the measured environment: Python 3.7+, the standard library, NumPy and one framework.

It is loaded without the rest of the package, so its imports are relative.
"""
