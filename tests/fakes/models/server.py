"""A model provider on loopback that answers from a script, and refuses what the real one refuses."""

import asyncio
import functools
import itertools
import json
import math
import threading
from collections import deque
from dataclasses import replace

from aiohttp import web

from tests.fakes.models import anthropic, bedrock, gemini, ollama, openai, responses
from tests.fakes.models.steps import fail, merged
from tests.fakes.models.wire import Rejected, Token
from tests.fakes.serving import Served

WIRES = {
    "openai": openai,
    "responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock": bedrock,
    "ollama": ollama,
}


class FakeModel:
    """The delays are in seconds. `name` is another LiteLLM model of the same provider."""

    def __init__(self, provider="openai", *, name=None, first_token_delay=0.0, token_interval=0.0):
        self.provider = provider
        self.first_token_delay = first_token_delay
        self.token_interval = token_interval
        self._wire = WIRES[provider]
        self.name = name or self._wire.MODEL
        self._arrived = threading.Condition()
        self._ids = itertools.count(1)
        self.reset()
        app = web.Application(client_max_size=64 << 20)
        for wire in (openai, responses) if provider == "openai" else (self._wire,):
            for route in (wire.ROUTE, *getattr(wire, "AZURE_ROUTES", ())):
                app.router.add_post(route, functools.partial(self._handle, wire))
        app.router.add_route("*", "/{path:.*}", self._unknown)
        self._served = Served(app)
        self.url, self.port = self._served.url, self._served.port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._served.close()

    def reset(self):
        """Forget the script and all that was seen, so that tests can share one server."""
        self.requests = []
        # Why each refused request was refused. A request past the end of the script counts.
        self.rejections = []
        # Set once a client has left before its answer was whole.
        self.hung_up = threading.Event()
        self._peers = set()
        self._steps = deque()
        self._respond = None
        # What the server says of itself, by path, and the paths that were asked for.
        self.pages = dict(getattr(self._wire, "PAGES", {}))
        self.lookups = []

    @property
    def env(self):
        return self.env_at(self.url)

    def env_at(self, url):
        """The environment for reaching this model through a relay."""
        return {"LLM_MODEL": self.name, **self._wire.env(url)}

    @property
    def connections(self):
        return len(self._peers)

    def will(self, *steps):
        """One step, or list of steps, for each coming request."""
        self._steps.extend(steps)

    def respond_with(self, function):
        """Once the script is used up, `function(request)` gives the step. It must not block."""
        self._respond = function

    def wait_for_requests(self, count, timeout=20):
        with self._arrived:
            arrived = self._arrived.wait_for(lambda: len(self.requests) >= count, timeout)
        assert arrived, f"{len(self.requests)} of {count} requests came. Rejected: {self.rejections}"
        return self.requests

    async def _unknown(self, http):
        if http.path in self.pages:
            self.lookups.append(http.path)
            page = self.pages[http.path]
            return web.Response(status=page) if isinstance(page, int) else web.json_response(page)
        return self._reject(Rejected(f"No such route: {http.method} {http.path}", 404))

    def _reject(self, rejection):
        self.rejections.append(str(rejection))
        return self._error(fail(rejection.status, str(rejection)))

    def _error(self, step):
        headers = {} if step.retry_after is None else {"Retry-After": f"{step.retry_after:g}"}
        return web.json_response(
            self._wire.error(step.status, step.error, step.code), status=step.status, headers=headers
        )

    def _next_step(self, request):
        try:
            if not self._steps and not self._respond:
                raise Rejected("The stand-in has no step left for this request.")
            step = merged(self._steps.popleft() if self._steps else self._respond(request))
        finally:
            with self._arrived:
                self.requests.append(request)
                self._arrived.notify_all()
        if len(step.tokens) > (request.max_tokens or math.inf):
            step = replace(step, text="".join(step.tokens[: request.max_tokens]), truncated=True)
        prefix = self._wire.ID_PREFIX
        calls = [replace(c, id=f"{prefix}{next(self._ids):04}") if c.id is None else c for c in step.calls]
        return fail(400, self._wire.OVERFLOW) if step.overflow else replace(step, calls=tuple(calls))

    async def _handle(self, wire, http):
        try:
            return await self._answer(wire, http)
        except (asyncio.CancelledError, ConnectionError):
            self.hung_up.set()
            raise

    async def _answer(self, wire, http):
        self._peers.add(http.transport.get_extra_info("peername"))
        try:
            request = wire.read(http, json.loads(await http.read()))
            step = self._next_step(request)
        except Rejected as rejection:
            return self._reject(rejection)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            return self._reject(Rejected(f"Malformed request: {error!r}"))
        if not (request.stream and step.held_after):
            await _released(step)
        if step.status:
            return self._error(step)
        await asyncio.sleep(self.first_token_delay)
        if request.stream:
            return await self._stream(wire, http, request, step)
        await asyncio.sleep(self.token_interval * max(len(step.tokens) - 1, 0))
        if step.cut:
            http.transport.close()
        return web.json_response(wire.whole(request, step))

    async def _stream(self, wire, http, request, step):
        response = web.StreamResponse(headers={"Content-Type": wire.CONTENT_TYPE})
        await response.prepare(http)
        clock = asyncio.get_running_loop().time
        start, sent = clock(), 0
        while step.keep_alive:
            await response.write(step.keep_alive)
            await asyncio.sleep(0.01)
        for part in wire.stream(request, step):
            is_token = isinstance(part, Token)
            if is_token and sent and self.token_interval:
                await asyncio.sleep(start + sent * self.token_interval - clock())
            await response.write(part)
            sent += is_token
            if is_token and sent == step.held_after:
                await _released(step)
        if step.cut == "with an error":
            await response.write(wire.error_event(step.error, step.code))
        if step.cut == "abruptly":
            http.transport.close()
        return response


async def _released(step):
    # Polled, so that an answer which is never released holds no thread.
    while step.release and not step.release.is_set():
        await asyncio.sleep(0.005)
