"""What Slack sends, and whether it is for the bot."""
