"""Each layer's time, from the framework's profiler."""
