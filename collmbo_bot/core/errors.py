"""Failures that are expected, and whose text is written for people."""

from collmbo_bot.core.messages import Usage


class ModelError(Exception):
    """No model answered. The text is a short notice that is safe to show to anyone."""

    def __init__(self, text: str, usage: Usage | None = None, model: str = "") -> None:
        super().__init__(text)
        # What the failed tries cost.
        self.usage, self.model = usage or Usage(), model


class StoreError(Exception):
    """The database cannot be used just now. The text names the cause."""
