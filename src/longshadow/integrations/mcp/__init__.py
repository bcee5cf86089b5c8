"""A proxy that guards an MCP server's tools. `longshadow mcp` is its only public face."""
