"""Claims the feeds that nobody reads, keeps their leases, and hands them over at shutdown."""

import threading
from contextlib import suppress

from collmbo_bot.core.errors import StoreError
from collmbo_bot.engine.ticker import Ticker
from collmbo_bot.features.feeds.reader import FeedReader, ReaderDependencies
from collmbo_bot.features.feeds.store import FeedLease

_TICKS_PER_RENEWAL = 3
_TICKS_PER_LEASE = 15


class FeedSupervisor:
    def __init__(self, dependencies: ReaderDependencies, seconds: float = 1.0) -> None:
        self._dependencies, self._lease_seconds = dependencies, seconds * _TICKS_PER_LEASE
        self._readers: dict[FeedLease, FeedReader] = {}
        # How each reader's server was reached when it began.
        self._addresses: dict[FeedLease, object] = {}
        self._ticks = 0
        self._ticker = Ticker(self._tick, seconds)

    def stop(self) -> None:
        self._ticker.stop()
        readers, self._readers = self._readers, {}
        for reader in readers.values():
            reader.stop()
        if readers:
            with suppress(StoreError):
                self._dependencies.feeds.renew(readers, until=0)

    def _tick(self) -> None:
        feeds = self._dependencies.feeds
        self._ticks += 1
        if self._readers and self._ticks % _TICKS_PER_RENEWAL == 0:
            for lost in self._readers.keys() - feeds.renew(
                self._readers, feeds.clock.now() + self._lease_seconds
            ):
                self._readers.pop(lost).stop()
        self._addresses = {hold: self._addresses[hold] for hold in self._readers}
        if changed := [hold for hold, address in self._addresses.items() if address != self._address(hold)]:
            for hold in changed:
                self._readers.pop(hold).stop()
            # The next claim goes on from the last event, with the server as it is configured now.
            feeds.renew(changed, until=0)
        for hold in feeds.claim(self._lease_seconds):
            self._addresses[hold] = self._address(hold)
            reader = self._readers[hold] = FeedReader(self._dependencies, hold)
            threading.Thread(target=reader.run, name="feed", daemon=True).start()

    def _address(self, hold: FeedLease) -> object:
        config = self._dependencies.sources.config_of(hold.feed.server)
        return config and (config.events, config.endpoint, config.terms)
