"""A closed loop on the AgentDojo benchmark. docs/agentdojo.md gives the method and the figures."""
