"""A closed loop on the AgentDojo benchmark. docs/measurements.md gives the method and the figures."""
