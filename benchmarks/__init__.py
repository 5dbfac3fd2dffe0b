"""Measurements of the whole program. docs/benchmarks.md has the method and the figures.

A benchmark is a module here with an `async def measure()` that prints its figures.
"""
