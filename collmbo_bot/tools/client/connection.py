"""Keeps one server connected, in the background, for as long as the bot runs."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.http_client import Auth, RecordingClient
from collmbo_bot.tools.client.listing import ServerListing
from collmbo_bot.tools.client.retry_after import RetryAfter
from collmbo_bot.tools.client.session import Session
from collmbo_bot.tools.client.transport import ServerFault, Transport
from collmbo_bot.tools.client.transport_http import sse_transport, streamable_transport
from collmbo_bot.tools.client.transport_stdio import stdio_transport
from collmbo_bot.tools.config import Remote, ServerConfig, Stdio

log = logging.getLogger(__name__)

State = Literal["connecting", "up", "down"]
STOPPING = phrase("the bot is stopping")


@dataclass(frozen=True)
class RetryDelays:
    """How long a connection waits before each kind of new attempt, in seconds."""

    # How long after start-up a turn waits for servers that have not yet answered.
    first_wait: float = 8.0
    # How long a call waits for a server that is reconnecting, or that has asked it to wait.
    call_wait: float = 10.0
    first_retry: float = 0.25
    longest_retry: float = 3.0
    longest_restart: float = 30.0
    # A stateless server has no way to tell us of changes, so lists are also read again this often.
    relist: float = 60.0
    # A person's own connection is closed after this long unused, and their tools are forgotten after this long.
    idle: float = 120.0
    remember: float = 6 * 3600.0


@dataclass(frozen=True)
class ConnectionStatus:
    state: State = "connecting"
    reason: str = ""
    # The last that were known, if it is down.
    offerings: ServerListing = field(default_factory=ServerListing)


class ServerConnection:
    def __init__(
        self,
        config: ServerConfig,
        secrets: Secrets,
        delays: RetryDelays,
        on_change: Callable[[], None],
        auth: Auth,
    ) -> None:
        self.config = config
        self.status = ConnectionStatus()
        # Set once the first attempt is over, and its result is in the catalogue.
        self.tried = threading.Event()
        self.secrets = secrets
        self.started_at = -math.inf
        self._delays, self._on_change, self._auth = delays, on_change, auth
        self._retry_after = RetryAfter()
        self._changed = threading.Condition()
        self._session: Session | None = None
        self._unclosed: set[Session] = set()
        self._attempts = self._last_failed_attempt = 0
        # Set when the session may have broken, or the server's lists may have changed.
        self._refresh_needed = threading.Event()
        self._session_needed, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name=f"mcp-{config.index}", daemon=True)

    @property
    def closing(self) -> bool:
        return self._closing.is_set()

    @property
    def ended(self) -> bool:
        return self.closing and not (self._unclosed or self._thread.is_alive())

    def start(self) -> None:
        self.started_at = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        """Close the connection and end its calls. Returns at once; `join` waits."""
        with self._changed:
            self._closing.set()
            for session in self._unclosed:
                if session is not self._session or session.streams.active:
                    session.streams.abort(STOPPING)
        self.wind_down()

    def wind_down(self) -> None:
        """Like `stop`, but calls in flight may finish."""
        with self._changed:
            self._closing.set()
            self._changed.notify_all()
        self._refresh_needed.set()
        self._session_needed.set()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout=10)

    def session(self, given_up: threading.Event | None = None) -> Session:
        """Return the live session. If there is none, try at once to make one, or raise ServerFault."""
        if (asked := self._retry_after.seconds) > self._delays.call_wait:
            raise ServerFault(
                phrase("it has asked for a pause. Try again in {seconds} seconds", seconds=math.ceil(asked))
            )
        if asked and (given_up or self._closing).wait(asked):
            raise ServerFault(phrase("the call was given up"))
        deadline = time.monotonic() + self._delays.call_wait
        with self._changed:
            attempts = self._attempts
            while not self._closing.is_set():
                if self._session and not self._session.streams.fault:
                    return self._session
                failed = self._last_failed_attempt > attempts
                if failed or time.monotonic() > deadline or (given_up and given_up.is_set()):
                    raise ServerFault(self.status.reason or phrase("it is still starting"))
                if self._attempts == attempts:
                    self._session_needed.set()
                self._changed.wait(0.1)
        raise ServerFault(STOPPING)

    def drop(self, session: Session) -> None:
        with self._changed:
            if self._session is session:
                self._session = None
                self._refresh_needed.set()

    def _stay_connected(self) -> None:
        stdio = isinstance(self.config.endpoint, Stdio)
        longest = self._delays.longest_restart if stdio else self._delays.longest_retry
        delay = 0.0
        while not self._closing.is_set():
            # A child that dies soon after it starts must back off too.
            lasted = self._attempt() > longest
            delay = 0.0 if lasted else min(longest, delay * 2 or self._delays.first_retry)
            if not self._closing.is_set():
                self._session_needed.wait(delay)
                self._closing.wait(self._retry_after.seconds)
        self.tried.set()

    def _attempt(self) -> float:
        """Connect, follow the session until it ends, and return how many seconds the server was up."""
        with self._changed:
            self._attempts += 1
            self._session_needed.clear()
        session, up_since = None, math.inf
        try:
            session = self._open()
            self._publish(ConnectionStatus("up", "", session.offerings()), session)
            up_since = time.monotonic()
            self._follow(session)
        except Exception as error:
            unexpected = phrase("it failed ({cause})", cause=type(error).__name__)
            reason = str(error) if isinstance(error, ServerFault) else unexpected
            self._publish(replace(self.status, state="down", reason=self.secrets.mask(reason)), None)
            with self._changed:
                self._last_failed_attempt = self._attempts
                self._changed.notify_all()
        if session:
            self._retire(session)
        return max(0.0, time.monotonic() - up_since)

    def _open(self) -> Session:
        endpoint = self.config.endpoint
        kind = endpoint.transport if isinstance(endpoint, Remote) else None
        new_session = partial(Session, self.config, self.secrets, self._refresh_needed.set)
        session = new_session(partial(self._transport, sse=kind == "sse"))
        try:
            return self._opened(session)
        except ServerFault:
            if kind == "auto" and session.streams.handshake.status in (400, 404, 405):
                with suppress(ServerFault):
                    return self._opened(new_session(partial(self._transport, sse=True)))
            raise

    def _transport(self, *, sse: bool) -> AbstractAsyncContextManager[Transport]:
        endpoint = self.config.endpoint
        if isinstance(endpoint, Stdio):
            return stdio_transport(self.config.server.name, endpoint, self.secrets)
        timeout, refresh = self.config.timeout + 3600, self._refresh_needed.set
        client = RecordingClient(endpoint.headers, timeout, refresh, self._auth, self._retry_after)
        return (sse_transport if sse else streamable_transport)(endpoint.url, client)

    def _opened(self, session: Session) -> Session:
        with self._changed:
            if self._closing.is_set():
                raise ServerFault(STOPPING)
            self._unclosed.add(session)
            self._refresh_needed.clear()
        try:
            session.open()
        except ServerFault:
            self._close(session)
            raise
        return session

    def _follow(self, session: Session) -> None:
        """Keep the lists current until the session must be replaced. The next attempt tells if the server is down."""
        stdio = isinstance(self.config.endpoint, Stdio)
        pause = self._delays.first_retry
        while not self._closing.is_set():
            self._refresh_needed.wait(self._delays.relist)
            self._closing.wait(self._retry_after.seconds)
            self._refresh_needed.clear()
            if self._closing.is_set() or self._session is not session:
                return
            if session.streams.fault:
                raise ServerFault(session.streams.fault)
            try:
                self._publish(ConnectionStatus("up", "", session.offerings()), session, renew=False)
            except ServerFault:
                # A child that is too busy to answer holds state, and perhaps a call: it stays.
                if not stdio:
                    return
            self._wait_to_retry(pause)
            # A server that announces changes without end is asked ever less often.
            longer = min(self._delays.longest_retry, 2 * pause)
            pause = longer if self._refresh_needed.is_set() else self._delays.first_retry

    def _wait_to_retry(self, seconds: float) -> None:
        """Wait, until a call needs a new session or the connection closes."""
        self._session_needed.clear()
        if not self._closing.is_set():
            self._session_needed.wait(seconds)

    def _retire(self, session: Session) -> None:
        self.drop(session)
        if self._closing.is_set() or isinstance(self.config.endpoint, Stdio):
            self._close(session)
        else:
            threading.Thread(target=self._close, args=(session,), name="mcp-retiring", daemon=True).start()

    def _close(self, session: Session) -> None:
        session.close_when_idle()
        with self._changed:
            self._unclosed.discard(session)

    def _publish(self, status: ConnectionStatus, session: Session | None, *, renew: bool = True) -> None:
        before, self.status = self.status, status
        if renew:
            with self._changed:
                self._session = session
                self._changed.notify_all()
        if status != before and not self._closing.is_set():
            name = self.config.server.name
            if status.state == "up":
                log.info("MCP server %s is up, with %d tools.", name, len(status.offerings.tools))
            else:
                log.warning("MCP server %s is down: %s.", name, status.reason)
            self._on_change()
        self.tried.set()
