"""Model formats, input tensors and the built-in models."""
