"""Benchmarks: one module each, listed in `__main__.BENCHMARKS`. docs/measurements.md has the figures.

A benchmark that gets a wrong verdict stops instead of reporting.
"""
