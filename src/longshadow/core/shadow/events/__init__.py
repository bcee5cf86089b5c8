"""From each kind of event to the facts that the log keeps of it."""
