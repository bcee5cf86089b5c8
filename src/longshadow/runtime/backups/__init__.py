"""Copies of the uncommitted work that calls destroy, and bringing one back. See docs/coding-agents/lost-work.md."""
