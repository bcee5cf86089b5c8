"""Probes for long life. catalogue.py lists them, and puts them in suites."""
