"""The user's own tools: their definitions, inert stand-ins for them, and the scenarios that follow from both."""
