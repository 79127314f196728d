"""The peak memory of each phase, in fresh processes."""
