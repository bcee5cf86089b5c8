"""Following content through files, notes, summaries and other agents."""
