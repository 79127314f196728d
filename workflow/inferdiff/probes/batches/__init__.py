"""Memory, throughput and outputs for each batch size."""
