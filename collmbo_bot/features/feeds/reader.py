"""Reads the feeds that this process has claimed, and queues a post for each event."""

import hashlib
import json
import logging
import socket
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import httpx2

from collmbo_bot.core.accounts import ServerAccess, SignInError, SignInNeeded
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import Allowed, Authorization, LeaseLost, Unavailable
from collmbo_bot.core.turns import Request
from collmbo_bot.engine.ticker import Ticker
from collmbo_bot.features.feeds.feed import Feed, event_text
from collmbo_bot.features.feeds.sources import FeedSources, may_use
from collmbo_bot.features.feeds.store import Claim, FeedStore
from collmbo_bot.features.standing.instruction import plain_post
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.tables import new_id
from collmbo_bot.tools.client.retry_after import RetryAfter

logger = logging.getLogger(__name__)

_TIMEOUT = httpx2.Timeout(300, connect=10)
_TICKS_PER_RENEWAL = 3
_TICKS_PER_CLAIM = 15


@dataclass(frozen=True)
class FeedLimits:
    event_bytes: int = 1024 * 1024
    posts_per_hour: int = 600
    # With so many posts waiting, reading stops until they are out. The server keeps the rest.
    waiting: int = 10
    # Refusals in a row that pause a feed, and how long it may be out of reach.
    refusals: int = 3
    outage_seconds: float = 3600
    first_retry: float = 1.0
    last_retry: float = 60.0
    # How stale the check of the owner's rights may be when an event is taken.
    recheck_seconds: float = 60.0


@dataclass(frozen=True)
class ReaderDependencies:
    """What all readers share."""

    feeds: FeedStore[Any]
    sources: FeedSources
    # Checks the owner of the request that set a feed up, as they are now.
    authorize: Callable[[Request], Authorization]
    secrets: Secrets
    wake: Callable[[], None]
    limits: FeedLimits = FeedLimits()


class FeedReader:
    """Reads one feed for as long as this process has the claim on it."""

    def __init__(self, dependencies: ReaderDependencies, claim: Claim[Feed]) -> None:
        self._dependencies, self._limits = dependencies, dependencies.limits
        self._claim, self._feed = claim, claim.instruction
        self._last_id = self._feed.last_event_id
        self._stopped = threading.Event()
        self._socket: socket.socket | None = None
        self._own_secrets = Secrets()
        self._rejected: ServerAccess | None = None
        self._refusals = self._tries = 0
        self._retry_after = RetryAfter()
        self._reached_at = self._checked_at = time.monotonic()

    def run(self) -> None:
        while not self._stopped.is_set():
            try:
                if why := self._attempt():
                    self._dependencies.feeds.pause(self._feed.id, why, self._claim.holder)
                    return
            except LeaseLost:
                return
            except StoreError:
                pass  # The next attempt starts from the last event that was stored.
            except Exception:
                logger.exception("Reading the feed of %s failed.", self._feed.server.name)
            self._stopped.wait(min(self._limits.first_retry * 2**self._tries, self._limits.last_retry))
            self._stopped.wait(self._retry_after.seconds)
            self._tries = min(self._tries + 1, 16)

    def stop(self) -> None:
        self._stopped.set()
        if connection := self._socket:
            # Closing it would not wake the thread that is reading it.
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _attempt(self) -> str:
        """One connection. Returns the reason to pause, if there is one."""
        try:
            self._listen()
        except SignInNeeded:
            return phrase("You need to connect to {server} again.", server=self._feed.server.name)
        except (NotAllowed, httpx2.SSEError) as refusal:
            self._refusals += 1
            return self._mask(str(refusal))[:200] if self._refusals >= self._limits.refusals else ""
        except (httpx2.HTTPError, SignInError) as error:
            logger.info("The feed of %s broke off: %s.", self._feed.server.name, type(error).__name__)
            if time.monotonic() - self._reached_at > self._limits.outage_seconds:
                return phrase("Its server has long been out of reach.")
        return ""

    def _listen(self) -> None:
        rejected, self._rejected = self._rejected, None
        access = self._allowed(rejected)
        self._own_secrets.add(*access.secrets)
        headers = httpx2.Headers(dict(access.headers), encoding="utf-8")
        if self._last_id:
            headers["Last-Event-ID"] = self._last_id
        with (
            httpx2.Client(timeout=_TIMEOUT) as client,
            client.sse(access.events, headers=headers, max_event_size=self._limits.event_bytes) as events,
        ):
            response = events.response
            self._socket = response.extensions["network_stream"].get_extra_info("socket")
            self._retry_after.note(response)
            if response.is_server_error or response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
                response.raise_for_status()
            if response.status_code != HTTPStatus.OK:
                self._rejected = access if response.status_code == HTTPStatus.UNAUTHORIZED else None
                raise NotAllowed(
                    phrase("Its server answers HTTP {status_code}.", status_code=response.status_code)
                )
            opened = time.monotonic()
            try:
                if not self._stopped.is_set():
                    self._read(events)
            finally:
                self._reached_at = time.monotonic()
                if self._reached_at - opened > self._limits.last_retry:
                    self._refusals = self._tries = 0

    def _read(self, events: httpx2.EventSource) -> None:
        # An event without an id has its forerunner's, so its place after that one tells it apart.
        previous, position = "", 0
        for event in events:
            position = position + 1 if event.id == previous else 0
            previous = event.id
            if time.monotonic() - self._checked_at > self._limits.recheck_seconds:
                self._allowed(None)
            event_id = event.id or self._last_id
            post = self._post(event, (event_id, position) if event_id else new_id())
            if post or event_id != self._last_id:
                self._store(event_id, post)

    def _post(self, event: httpx2.ServerSentEvent, identity: object) -> Request | None:
        feed = self._feed
        if not event.data or (feed.types and event.event.casefold() not in feed.types):
            return None
        text = event_text(feed.server.name, event.event, event.data, self._mask)
        digest = hashlib.sha256(json.dumps([identity, event.event, event.data]).encode()).hexdigest()
        key = f"feed:{feed.id}:{digest[:32]}"
        return plain_post(key, f"feed:{feed.id}", feed.place.channel or feed.place.dm, feed.owner, text)

    def _mask(self, text: str) -> str:
        return self._dependencies.secrets.mask(self._own_secrets.mask(text))

    def _store(self, event_id: str, post: Request | None) -> None:
        limits = self._limits
        while not self._stopped.is_set():
            taken = self._dependencies.feeds.take(
                self._claim, event_id, post, waiting=limits.waiting, hourly=limits.posts_per_hour
            )
            self._dependencies.wake()
            if taken:
                self._last_id, self._refusals, self._tries = event_id, 0, 0
                return
            self._stopped.wait(limits.first_retry / 4)
        raise LeaseLost

    def _await_authorization(self) -> Authorization:
        """Ask until the owner can be checked. The connection stays open meanwhile, so no event is lost."""
        began, limits = time.monotonic(), self._limits
        while isinstance(authorization := self._dependencies.authorize(self._feed.place.source), Unavailable):
            if (waited := time.monotonic() - began) > limits.outage_seconds:
                raise NotAllowed(
                    phrase("{doubt}, so I could not check your rights.", doubt=authorization.reason)
                )
            if self._stopped.wait(min(max(waited, limits.first_retry), limits.last_retry)):
                raise LeaseLost
        return authorization

    def _allowed(self, rejected: ServerAccess | None) -> ServerAccess:
        """Checks the owner as they are now. Raises NotAllowed or SignInError."""
        feed, sources = self._feed, self._dependencies.sources
        authorization = self._await_authorization()
        if not (isinstance(authorization, Allowed) and may_use(authorization.turn_context, feed.server.name)):
            raise NotAllowed(phrase("I could not confirm that you may still use its server there."))
        if feed.place.channel != feed.place.dm and sources.account(feed.owner, feed.server):
            raise NotAllowed(
                phrase("Its server is now a personal one. Follow it again, into your direct messages.")
            )
        found = sources.access(feed.owner, feed.server, rejected)
        self._checked_at = time.monotonic()
        return found


class FeedSupervisor:
    """Claims the feeds that nobody reads, keeps those claims, and hands them over at shutdown."""

    def __init__(self, dependencies: ReaderDependencies, seconds: float = 1.0) -> None:
        self._dependencies, self._claim_seconds = dependencies, seconds * _TICKS_PER_CLAIM
        # Each with how its server was reached when it began.
        self._readers: dict[Claim[Feed], tuple[FeedReader, object]] = {}
        self._ticks = 0
        self._ticker = Ticker(self._tick, seconds)

    def stop(self) -> None:
        self._ticker.stop()
        with suppress(StoreError):
            self._hand_over(list(self._readers))

    def _tick(self) -> None:
        feeds, readers = self._dependencies.feeds, self._readers
        self._ticks += 1
        if readers and self._ticks % _TICKS_PER_RENEWAL == 0:
            kept = feeds.renew(readers, feeds.clock.now() + self._claim_seconds)
            self._hand_over(readers.keys() - kept)
        # The next claim goes on from the last event, with the server as it is configured now.
        self._hand_over([claim for claim, (_, address) in readers.items() if address != self._address(claim)])
        for claim in feeds.claim_feeds(self._claim_seconds):
            reader = FeedReader(self._dependencies, claim)
            readers[claim] = reader, self._address(claim)
            threading.Thread(target=reader.run, name="feed", daemon=True).start()

    def _hand_over(self, claims: Collection[Claim[Feed]]) -> None:
        """Stop these readers, and give up those of their claims that still stand."""
        for reader, _ in map(self._readers.pop, claims):
            reader.stop()
        if claims:
            self._dependencies.feeds.renew(claims, until=0)

    def _address(self, claim: Claim[Feed]) -> object:
        config = self._dependencies.sources.config_of(claim.instruction.server)
        return config and (config.events, config.endpoint, config.sign_in)
