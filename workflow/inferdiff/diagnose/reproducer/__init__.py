"""Writes a script and a bug report that show a finding without inferdiff."""
