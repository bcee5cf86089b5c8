"""Hooks for coding agents. docs/coding-agents/hooks.md is the manual.

A client starts one process for each event, so every import counts. `process` and `wiring` need only the standard
library: they must be able to report that the rest is broken.
"""
