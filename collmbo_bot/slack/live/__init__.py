"""`collmbo doctor --live`: tries, in a real workspace, what the bot assumes of Slack."""
