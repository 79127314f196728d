"""One folder for each probe, and beside them what all probes share."""
