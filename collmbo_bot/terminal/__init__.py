"""The same conversation as in Slack, in a terminal."""
