"""Runs the product for tests and benchmarks, and drives it as a person would."""
