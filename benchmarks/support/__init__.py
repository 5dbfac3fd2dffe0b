"""What the benchmarks run against, and how they print."""
