"""Strict stand-ins for hosted MCP services."""
