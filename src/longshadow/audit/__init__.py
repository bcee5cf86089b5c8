"""Replaying recorded runs through the guard, and reporting what it would have done."""
