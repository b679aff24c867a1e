"""Servers' live events, followed into a conversation."""
