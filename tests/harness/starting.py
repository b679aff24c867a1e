"""Starts the stand-ins, and a bot between them."""

import json
from contextlib import ExitStack, contextmanager

from tests.fakes.models import FakeModel
from tests.fakes.slack import FakeSlack
from tests.harness.bots import Bot, InProcessBot


@contextmanager
def running_bot(folder, *parts, servers=None, process=False, provider="openai", wait=True, **variables):
    """Yield a bot that is ready to answer, with `folder` as its working directory.

    Keywords in capitals are settings. Each of `parts` is a mapping of more, or a stand-in to use in place of a
    new Slack or a new model of `provider`. `servers` maps names to running MCP stand-ins, or to entries of
    `mcpServers`. The bot runs in this process, unless `process` asks for `collmbo run`, which costs seconds.
    Without `wait`, such a process is yielded while it still starts.
    """
    with ExitStack() as stack:
        if not any(isinstance(part, FakeModel) for part in parts):
            parts = (stack.enter_context(FakeModel(provider)), *parts)
        if not any(isinstance(part, FakeSlack) for part in parts):
            parts = (stack.enter_context(FakeSlack()), *parts)
        if servers:
            variables["MCP_CONFIG"] = mcp_config(servers)
        bot = stack.enter_context((Bot if process else InProcessBot)(folder, *parts, **variables))
        yield bot.ready() if wait else bot


def mcp_config(servers):
    """Return the value of MCP_CONFIG for these stand-ins or entries, by name."""
    entries = {name: each if isinstance(each, dict) else {"url": each.url} for name, each in servers.items()}
    return json.dumps({"mcpServers": entries})
