"""Runs a stand-in's aiohttp application on loopback, in a thread of its own."""

import asyncio
import threading

from aiohttp import web


class Served:
    """A running application. It takes a free port, or `port` to come back where it was."""

    def __init__(self, app, port=0):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        self.run(self._runner.setup())
        self.run(web.TCPSite(self._runner, "127.0.0.1", port, backlog=1024).start())
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"

    def run(self, coroutine):
        """Run a coroutine on the server's loop and return its result."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(timeout=30)

    def close(self):
        self.run(self._runner.cleanup())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
