"""Where sessions are kept: the event log, and the shadow memory projected from it."""
