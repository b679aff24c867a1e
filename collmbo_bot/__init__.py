"""Collmbo: a Slack bot that is an MCP host."""
