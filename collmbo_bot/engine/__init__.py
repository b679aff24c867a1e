"""The turn: its loop, its context, its calls, and the runner that claims and resumes it."""
