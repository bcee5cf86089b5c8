"""Benchmarks: one module each, listed in `__main__.BENCHMARKS`. docs/benchmarks.md has the methods."""
