"""The file in which links and teams keep their state."""
