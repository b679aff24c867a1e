"""A paper broker and a scripted model, so that the bot can be tried with no account."""
