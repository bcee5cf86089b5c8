"""Shadow memory: what the user asked for, where each value came from, and what has been done."""
