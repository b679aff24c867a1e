"""The fixtures that every test may use."""

from contextlib import ExitStack

import pytest

from tests.harness.starting import running_bot


@pytest.fixture
def start_bot(tmp_path):
    """`running_bot` in the test's own folder. The bot's log is shown if the test fails."""
    with ExitStack() as stack:

        def start(*parts, **options):
            bot = stack.enter_context(running_bot(tmp_path, *parts, **options))
            stack.callback(lambda: print(bot.log))
            return bot

        yield start
