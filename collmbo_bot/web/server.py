"""Serves pages from threads of its own."""

import logging
import re
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from secrets import compare_digest
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from collmbo_bot.locales.translation import language_of, speaking
from collmbo_bot.settings import SetupError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WebPage:
    text: str
    status: HTTPStatus = HTTPStatus.OK
    content_type: str = "text/plain; charset=utf-8"


# By path. Each is given the query.
Routes = Mapping[str, Callable[[str], WebPage]]

# A sign-in's page and its address are secrets: neither may be cached, framed or passed on.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def health_routes(readiness: Callable[[], list[str]], registry: CollectorRegistry) -> Routes:
    """`readiness` returns what is wrong just now, in words that anyone who reaches the port may read."""
    return {
        "/healthz": lambda _: WebPage("alive\n"),
        "/readyz": lambda _: _readiness_page(readiness()),
        "/metrics": lambda _: WebPage(
            generate_latest(registry).decode(), content_type=CONTENT_TYPE_PLAIN_0_0_4
        ),
    }


@contextmanager
def serving(
    host: str, port: int, routes: Routes, tokens: Mapping[str, str | None] | None = None
) -> Iterator[int]:
    """Yields the port. A path in `tokens` answers only to its bearer token, and to nobody if that is None."""
    try:
        listener = _Listener((host, port), routes, tokens or {})
    except OSError as error:
        raise SetupError(
            f"PORT: cannot listen on {host}:{port}: {error.strerror}. Choose another PORT or HOST."
        ) from None
    threading.Thread(target=listener.serve_forever, args=(0.1,), name="web", daemon=True).start()
    try:
        yield int(listener.server_address[1])
    finally:
        listener.shutdown()
        listener.server_close()


def _preferred(accept_language: str) -> str:
    ranges = re.findall(r"([a-z][\w-]*)(?:\s*;\s*q=([01](?:\.\d*)?))?", accept_language[:500].lower())
    weighed = sorted(((float(weight or 1), tag) for tag, weight in ranges), key=lambda each: -each[0])
    return language_of(*(tag for weight, tag in weighed if weight))


def _readiness_page(problems: list[str]) -> WebPage:
    if problems:
        return WebPage("\n".join(problems) + "\n", HTTPStatus.SERVICE_UNAVAILABLE)
    return WebPage("ready\n")


# Not http.server's own, which looks its name up in DNS as it starts.
class _Listener(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], routes: Routes, tokens: Mapping[str, str | None]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.routes, self.tokens = routes, tokens
        super().__init__(address, _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        logger.debug("A web client hung up")


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 10

    def do_GET(self) -> None:
        with speaking(lambda: _preferred(self.headers.get("Accept-Language", ""))):
            page = self._page()
        body = page.text.encode(errors="replace")
        self.send_response(page.status)
        self.send_header("Content-Type", page.content_type)
        self.send_header("Content-Length", str(len(body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def _page(self) -> WebPage:
        path, _, query = self.path.partition("?")
        if path not in self.server.routes:
            return WebPage(f"Not found. Try {', '.join(self.server.routes)}.\n", HTTPStatus.NOT_FOUND)
        if path in self.server.tokens and not self._has_token(self.server.tokens[path]):
            return WebPage("Set METRICS_TOKEN, and send it as a bearer token.\n", HTTPStatus.FORBIDDEN)
        try:
            return self.server.routes[path](query)
        except Exception:
            logger.exception("%s failed", path)
            return WebPage("Failed. The log says why.\n", HTTPStatus.INTERNAL_SERVER_ERROR)

    def _has_token(self, token: str | None) -> bool:
        given = self.headers.get("Authorization", "")
        return token is not None and compare_digest(given.encode(), f"Bearer {token}".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Probes come every few seconds, and would drown the log."""
