"""How long each version takes, timed in turns with the others."""
