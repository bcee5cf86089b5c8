"""Copies of the uncommitted work that calls destroy, and bringing one back. docs/situation.md is the manual."""
