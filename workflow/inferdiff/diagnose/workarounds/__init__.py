"""Tries a framework's switches against a regression."""
