"""Results by key: finding, checking and pruning them."""
