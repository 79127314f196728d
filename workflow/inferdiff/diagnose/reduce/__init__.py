"""Cuts a model down to the nodes that show a fault."""
