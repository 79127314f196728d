"""The typed records that cross boundaries."""
