"""The MCP servers of the chaos run, which hang and fail when they are told to."""

import json
import threading
import time
from collections import Counter

from mcp import types
from mcp.shared.exceptions import MCPError

from tests.fakes.mcp_servers.scripted import McpServer

FILLED, NOTHING_NEW = "filled", "nothing new"


def _raising(error):
    def answer():
        raise error

    return answer


# How a server can say that a write failed, though it ran.
ERRORS = (
    _raising(RuntimeError("Request timed out")),
    _raising(RuntimeError("上流でエラーが発生しました")),
    _raising(MCPError(-32603, "Internal error")),
    _raising(MCPError(-32602, "Invalid params")),
    lambda: types.CallToolResult(content=[], is_error=True),
    lambda: {"success": False, "http_status": 504},
    lambda: {"error": "insufficient funds"},
    lambda: {"ok": False, "data": None, "error": {"code": "UPSTREAM"}},
    lambda: json.dumps({"status": "error"}),
    lambda: json.dumps({"errors": [{"message": "Bad gateway"}]}),
)


class Servers:
    """Reads and writes are apart, so that a fault meant for the next call hits one of each."""

    def __init__(self):
        self.library, self.broker = McpServer(), McpServer()
        # By job: how often its write ran, and whether the answer was an error.
        self.orders, self.failed = Counter(), set()
        self.writing = threading.Event()
        # The next writes answer with these, after they have run.
        self.errors = []
        self._hang_until = 0

        @self.library.tool(read_only=True)
        def look(job: int) -> str:
            self._work(0.4)
            return NOTHING_NEW

        def write(job: int):
            self.orders[job] += 1
            self.writing.set()
            error = self.errors.pop() if self.errors else None
            if error:
                self.failed.add(job)
            self._work(0.6)
            return error() if error else FILLED

        self.broker.tool(write, name="order", destructive=True)
        self.broker.tool(write, name="allowed_order", destructive=True)

    def __iter__(self):
        return iter((self.library, self.broker))

    def hang(self, seconds):
        """Calls that arrive within so many seconds get no answer until those are over."""
        self._hang_until = time.monotonic() + seconds

    def _work(self, seconds):
        time.sleep(max(seconds, self._hang_until - time.monotonic()))
