"""Makes one report of the runs of several machines."""
