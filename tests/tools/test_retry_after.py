"""A server that answers 429 with Retry-After."""

import time
from email.utils import formatdate

import httpx2
import pytest
from starlette.responses import Response

from collmbo_bot.core.tools import Outcome
from collmbo_bot.tools.client.retry_after import LONGEST_SECONDS, RetryAfter
from tests.fakes.mcp_servers.script import LEGACY
from tests.fakes.mcp_servers.scripted import McpServer
from tests.harness.toolbox import ToolboxUnderTest, eventually


class Limited(McpServer):
    """Refuses the next request after `limit`, and any other until that time is over."""

    def __init__(self):
        super().__init__(revision=LEGACY, stateless=True, json_response=True)
        self.tool(lambda: "done", name="order", description="Orders.")
        self.limit, self.refused, self._until = 0, 0, 0.0

    async def _handle(self, scope, receive, send):
        if scope["method"] != "POST" or not (self.limit or time.monotonic() < self._until):
            return await super()._handle(scope, receive, send)
        self.refused += 1
        seconds, self.limit = self.limit or 1, 0
        self._until = time.monotonic() + seconds
        return await Response(status_code=429, headers={"Retry-After": str(seconds)})(scope, receive, send)


def test_a_greeting_is_not_repeated_before_the_time():
    with Limited() as server:
        server.limit = 1
        with ToolboxUnderTest(shop=server) as host:
            eventually(lambda: host.statuses(0)[0].state == "up")

        assert server.refused == 1


def test_a_call_waits_out_a_short_pause_and_is_told_of_a_long_one():
    with Limited() as server, ToolboxUnderTest(shop=server) as host:
        host.ready()
        server.limit = 1
        assert [host.call("order-0").outcome for _ in range(2)] == [Outcome.UNKNOWN, Outcome.OK]

        server.limit = 200
        _, held = host.call("order-0"), host.call("order-0")

        assert (held.outcome, "asked for a pause" in held.text) == (Outcome.UNSENT, True)
        assert (server.refused, len(server.calls)) == (2, 1)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("99999", LONGEST_SECONDS),
        (formatdate(4e9, usegmt=True), LONGEST_SECONDS),
        (formatdate(0, usegmt=True), 0),
        *[(odd, 0) for odd in ("", "soon", "-5", "nan")],
    ],
)
def test_the_header_is_seconds_or_a_date_and_has_a_limit(header, seconds):
    wait = RetryAfter()

    wait.note(httpx2.Response(429, headers={"retry-after": header}))

    assert round(wait.seconds, -2) == seconds
