"""Runs the client for each scenario in a fork of one process, which has paid for the imports once.

The suite's command is `bash relay.sh PORT`, which sends the scenario, its context and the URL, and waits.
"""

import os
import socketserver
import traceback
from contextlib import redirect_stdout
from io import StringIO

import collmbo_bot.oauth.signins
import collmbo_bot.store.schema
import collmbo_bot.store.vault  # noqa: F401
from tests.conformance.client import main


class Run(socketserver.StreamRequestHandler):
    def handle(self):
        scenario, context, url = (self.rfile.readline().decode().strip() for _ in range(3))
        os.environ.update(MCP_CONFORMANCE_SCENARIO=scenario, MCP_CONFORMANCE_CONTEXT=context or "{}")
        with redirect_stdout(StringIO()) as said:
            try:
                main(url)
                status = 0
            except Exception:
                print(traceback.format_exc())
                status = 1
        self.wfile.write(f"{status}\n{said.getvalue()}".encode())


if __name__ == "__main__":
    with socketserver.ForkingTCPServer(("127.0.0.1", 0), Run) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()
