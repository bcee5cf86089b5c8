"""Frozen data shared by every layer: events, effects and verdicts."""
