"""All that is Linux or NVIDIA: processes, memory, cores and cards."""
