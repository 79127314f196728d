"""Generates valid ONNX models, with their inputs, from a seed."""
