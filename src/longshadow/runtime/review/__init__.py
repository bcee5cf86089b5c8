"""The background lane: it follows the event log beside the agent, and its findings reach the next verdict."""
