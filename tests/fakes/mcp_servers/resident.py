"""A stdio server. `resident(*flags)` is its entry for `mcpServers`.

Flags: --legacy (2025-11-25), --chatty (stray lines on stdout), --stubborn (outlives its input and SIGTERM).
"""

import os
import signal
import sys
import time
from pathlib import Path


def resident(*flags, **env):
    root = str(Path(__file__).parents[3])
    return {"command": sys.executable, "args": ["-m", __name__, *flags], "env": {"PYTHONPATH": root, **env}}


def main(flags):
    from tests.fakes.mcp_servers.script import Script

    server = Script()
    server.tool(lambda: os.getpid(), name="pid", read_only=True)
    server.tool(lambda: dict(os.environ), name="environment", read_only=True)
    server.tool(lambda text: text, name="echo", read_only=True)
    server.tool(lambda: os._exit(3), name="crash")
    server.tool(lambda: server.cancelled.wait(10), name="was_cancelled", read_only=True)

    @server.tool
    def work(seconds: float):
        server.progress(0, 1, "begun")
        time.sleep(seconds)

    @server.tool
    def greet():
        answer = server.ask("Who?", {"type": "object", "properties": {"name": {"type": "string"}}})
        return f"Hello, {answer.content['name']}" if answer.action == "accept" else answer.action

    print("resident is starting", os.environ.get("API_TOKEN", ""), file=sys.stderr, flush=True)
    if "--chatty" in flags:
        os.write(1, "✅ ready\n".encode() + b'\xff\xfe\n{"level": "info"}\n\n')
    if "--stubborn" in flags:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "--legacy" in flags:
        # Nothing follows the probe until it is answered, so the buffer holds no more than this line.
        sys.stdin.buffer.readline()
        os.write(
            1, b'{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "Method not found"}}\n'
        )
    server.run()
    if "--stubborn" in flags:
        time.sleep(120)


if __name__ == "__main__":
    main(sys.argv[1:])
