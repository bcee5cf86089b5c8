"""Benchmarks: one module each, listed in `__main__.BENCHMARKS`. docs/measurements.md has the methods."""
