"""Each aspect over the runs, and the runs at which it changed."""
