"""The HTTP endpoints: health and metrics."""
