"""Whether outputs differ by more than rounding, and which version is right."""
