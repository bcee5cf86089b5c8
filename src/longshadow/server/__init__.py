"""`longshadow serve`: the HTTP API, the dashboard and alerts. docs/fleet/server.md is the manual."""
