"""Parses arguments, calls the other folders, and prints."""
