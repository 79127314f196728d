"""Throughput, the tail and the answers, with several callers at once."""
