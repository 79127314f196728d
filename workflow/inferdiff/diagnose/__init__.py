"""From a regression to its node, the version that is right, a workaround and a reproducer."""
