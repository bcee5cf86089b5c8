"""Judging itself. Nothing here does I/O, and it is handed the time."""
