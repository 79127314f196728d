"""From a regression to its node, who is right, a way out, its release and a reproducer."""
