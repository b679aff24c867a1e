"""What the bot can do beyond answering. Each feature is one folder."""
