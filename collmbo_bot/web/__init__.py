"""The HTTP endpoints: health, metrics, and the end of a sign-in."""
