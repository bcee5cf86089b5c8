"""Guarded memory's notes: their rows, history, search index and erasure."""
