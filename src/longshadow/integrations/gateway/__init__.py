"""A proxy between an agent and its model, which holds each tool call until it is judged."""
