"""Failures that are expected, and whose text is written for people."""


class ModelError(Exception):
    """No model answered. The text is a short notice that is safe to show to anyone."""


class StoreError(Exception):
    """The database cannot be used just now. The text names the cause."""
