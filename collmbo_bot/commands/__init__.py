"""What each `collmbo` subcommand does."""
