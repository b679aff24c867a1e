"""Fails unless mcp-proxy and each of its servers answer. Takes the URL of /status."""

import json
import sys
from urllib.parse import urljoin
from urllib.request import ProxyHandler, Request, build_opener

status_url = sys.argv[1]
# Never through HTTP_PROXY.
urlopen = build_opener(ProxyHandler({})).open
# /status still answers 200 after a server has died, and mcp-proxy never restarts one.
for name in json.load(urlopen(status_url))["server_instances"]:
    request = Request(
        urljoin(status_url, f"/servers/{name}/mcp"),
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode(),
        {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"},
    )
    if "result" not in json.load(urlopen(request)):
        sys.exit(f"{name} does not answer.")
