"""How a test gets a bot: the real wiring, between the stand-ins of `tests/fakes/`.

Use the `start_bot` fixture, or `running_bot` for a bot that a module's tests share. `test_harness.py` shows both.
"""

from tests.harness.bots import Bot, InProcessBot
from tests.harness.command import COLLMBO, collmbo, environment
from tests.harness.starting import running_bot

__all__ = ["COLLMBO", "Bot", "InProcessBot", "collmbo", "environment", "running_bot"]
