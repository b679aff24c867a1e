"""MCP connections, and the catalogue of their tools."""
