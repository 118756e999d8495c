"""Measurements, kept apart from the tests. docs/benchmarks.md says how to run them."""
