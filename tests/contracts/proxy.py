"""The real mcp-proxy, started as its recipe says, and a web site for it to fetch."""

import json
import os
import shlex
import signal
import subprocess
import time
from contextlib import suppress

import urllib3
from aiohttp import web

from tests.contracts.recipes import recipe
from tests.contracts.stand_ins.runners import Runners
from tests.fakes.serving import Served
from tests.programs import free_port


class Proxy:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.recipe = recipe("mcp-proxy with Fetch and AWS Documentation", {"8000": self.port})
        runners = Runners(folder)
        for name in ("mcp-proxy", "mcp-server-fetch", "awslabs.aws-documentation-mcp-server"):
            runners.package(name)
        config = json.loads(self.recipe["servers.json"])
        config["mcpServers"]["fetch"]["args"].append("--allow-private-ips")
        (folder / "servers.json").write_text(json.dumps(config))

    def start(self):
        self._process = subprocess.Popen(
            shlex.split(self.recipe["sh"]),
            cwd=self.folder,
            env={"PATH": str(self.folder)},
            start_new_session=True,
        )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(urllib3.exceptions.HTTPError):
                urllib3.request("GET", f"http://127.0.0.1:{self.port}/status", retries=False)
                return self
            time.sleep(0.05)
        self.kill()
        raise AssertionError("mcp-proxy did not start.")

    def kill(self):
        """Its children end when their input does."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


class Site(Served):
    def __init__(self):
        self.pages, self.visits = {}, []
        app = web.Application()
        app.router.add_get("/{path:.*}", self._get)
        super().__init__(app)

    def page(self, path, text):
        self.pages[path] = f"<html><body><article><p>{text}</p></article></body></html>"
        return self.url + path

    async def _get(self, request):
        self.visits.append(request.path_qs)
        if request.path not in self.pages:
            raise web.HTTPNotFound
        return web.Response(text=self.pages[request.path], content_type="text/html")
