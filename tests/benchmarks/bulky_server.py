"""A stdio server whose every result is a JSON table of about 30 MB."""

import json
import sys

from tests.benchmarks.jobs import result_for
from tests.benchmarks.servers import USUAL_TOOLS

_ROWS = ',{"id":7203,"name":"トヨタ","price":2841.5}' * 550_000


def result_of(method, params):
    match method:
        case "initialize":
            info = {"name": "bulky", "version": "1"}
            return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list":
            return {"tools": USUAL_TOOLS}
        case "tools/call":
            text = f'["{result_for(params["arguments"]["key"])}"{_ROWS}]'
            return {"content": [{"type": "text", "text": text}]}
    return None


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = result_of(request["method"], request.get("params"))
            outcome = (
                {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
            )
            reply = json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}, ensure_ascii=False)
            sys.stdout.buffer.write(reply.encode() + b"\n")
            sys.stdout.buffer.flush()
