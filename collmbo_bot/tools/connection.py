"""Keeps one server connected, in the background, for as long as the bot runs."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.channel import ServerFault
from collmbo_bot.tools.config import Remote, ServerConfig, Stdio
from collmbo_bot.tools.http import Door
from collmbo_bot.tools.link import Link
from collmbo_bot.tools.offerings import Offerings

log = logging.getLogger(__name__)

State = Literal["connecting", "up", "down"]
STOPPING = phrase("the bot is stopping")


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    # How long after start-up a turn waits for servers that have not yet answered.
    first_wait: float = 8.0
    # How long a call waits for a server that is reconnecting.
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
class Condition:
    state: State = "connecting"
    reason: str = ""
    # The last that were known, if it is down.
    offerings: Offerings = field(default_factory=Offerings)


class Connection:
    def __init__(
        self, config: ServerConfig, secrets: Secrets, pace: Pace, on_change: Callable[[], None], door: Door
    ) -> None:
        self.config = config
        self.condition = Condition()
        # Set once the first attempt is over, and its result is in the catalogue.
        self.tried = threading.Event()
        self.secrets = secrets
        self._pace, self._on_change, self._door = pace, on_change, door
        self._changed = threading.Condition()
        self._link: Link | None = None
        self._unclosed: set[Link] = set()
        self._begun = self._failed = 0
        self._news, self._wanted, self._closing = threading.Event(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep, name=f"mcp-{config.index}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Returns at once; `join` waits."""
        with self._changed:
            self._closing.set()
            for link in self._unclosed - {self._link}:
                link.wire.abort(STOPPING)
            if self._link and self._link.wire.active:
                self._link.wire.abort(STOPPING)
        self.wind_down()

    def wind_down(self) -> None:
        """Like `stop`, but calls in flight may finish."""
        with self._changed:
            self._closing.set()
            self._changed.notify_all()
        self._news.set()
        self._wanted.set()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout=10)

    def link(self, given_up: threading.Event | None = None) -> Link:
        """The live link. If there is none, tries at once to make one; raises ServerFault if that fails."""
        deadline = time.monotonic() + self._pace.call_wait
        with self._changed:
            begun = self._begun
            while not self._closing.is_set():
                if self._link and not self._link.wire.fault:
                    return self._link
                if self._failed > begun or time.monotonic() > deadline or (given_up and given_up.is_set()):
                    raise ServerFault(self.condition.reason or phrase("it is still starting"))
                if self._begun == begun:
                    self._wanted.set()
                self._changed.wait(0.1)
        raise ServerFault(STOPPING)

    def drop(self, link: Link) -> None:
        with self._changed:
            if self._link is link:
                self._link = None
                self._news.set()

    def _keep(self) -> None:
        stdio = isinstance(self.config.endpoint, Stdio)
        longest = self._pace.longest_restart if stdio else self._pace.longest_retry
        delay = 0.0
        while not self._closing.is_set():
            # A child that dies soon after it starts must back off too.
            lasted = self._attempt() > longest
            delay = 0.0 if lasted else min(longest, delay * 2 or self._pace.first_retry)
            if not self._closing.is_set():
                self._wanted.wait(delay)

    def _attempt(self) -> float:
        """How many seconds the server was up."""
        with self._changed:
            self._begun += 1
            self._wanted.clear()
        link, up_since = None, math.inf
        try:
            link = self._open()
            self._publish(Condition("up", "", link.offerings()), link)
            up_since = time.monotonic()
            self._follow(link)
        except Exception as error:
            reason = (
                str(error)
                if isinstance(error, ServerFault)
                else phrase("it failed ({cause})", cause=type(error).__name__)
            )
            self._publish(replace(self.condition, state="down", reason=self.secrets.mask(reason)), None)
            with self._changed:
                self._failed = self._begun
                self._changed.notify_all()
        if link:
            self._retire(link)
        return max(0.0, time.monotonic() - up_since)

    def _open(self) -> Link:
        endpoint = self.config.endpoint
        transport = endpoint.transport if isinstance(endpoint, Remote) else None
        link = Link(self.config, self.secrets, self._news.set, self._door, sse=transport == "sse")
        try:
            return self._opened(link)
        except ServerFault as fault:
            if transport != "auto" or link.wire.greeting.status not in (400, 404, 405):
                raise
            try:
                return self._opened(Link(self.config, self.secrets, self._news.set, self._door, sse=True))
            except ServerFault:
                raise fault from None

    def _opened(self, link: Link) -> Link:
        with self._changed:
            if self._closing.is_set():
                raise ServerFault(STOPPING)
            self._unclosed.add(link)
            self._news.clear()
        try:
            link.open()
        except ServerFault:
            self._close(link)
            raise
        return link

    def _follow(self, link: Link) -> None:
        """Returns when the link should be replaced. Whether the server is down, the next attempt tells."""
        stdio = isinstance(self.config.endpoint, Stdio)
        while not self._closing.is_set():
            self._news.wait(self._pace.relist)
            self._news.clear()
            if self._closing.is_set() or self._link is not link:
                return
            if link.wire.fault:
                raise ServerFault(link.wire.fault)
            try:
                self._publish(Condition("up", "", link.offerings()), link, renew=False)
            except ServerFault:
                # A child that is too busy to answer holds state, and perhaps a call: it stays.
                if not stdio:
                    return
            self._closing.wait(self._pace.first_retry)

    def _retire(self, link: Link) -> None:
        self.drop(link)
        if self._closing.is_set() or isinstance(self.config.endpoint, Stdio):
            self._close(link)
        else:
            threading.Thread(target=self._close, args=(link,), name="mcp-retiring", daemon=True).start()

    def _close(self, link: Link) -> None:
        link.close_when_idle()
        with self._changed:
            self._unclosed.discard(link)

    def _publish(self, condition: Condition, link: Link | None, *, renew: bool = True) -> None:
        before, self.condition = self.condition, condition
        if renew:
            with self._changed:
                self._link = link
                self._changed.notify_all()
        if condition != before and not self._closing.is_set():
            name = self.config.server.name
            if condition.state == "up":
                log.info("MCP server %s is up, with %d tools.", name, len(condition.offerings.tools))
            else:
                log.warning("MCP server %s is down: %s.", name, condition.reason)
            self._on_change()
        self.tried.set()
