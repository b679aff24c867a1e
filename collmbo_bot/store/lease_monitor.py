"""Finds the turns whose process has stopped renewing their lease."""

import time

import sqlalchemy as sa

from collmbo_bot.store.database import Database
from collmbo_bot.store.tables import turns
from collmbo_bot.store.turns import lock_turns

RENEWALS_PER_LEASE = 5
_LEASES = sa.select(turns.c.id, turns.c.lease, turns.c.due_at).where(
    turns.c.surface == sa.bindparam("surface"),
    turns.c.due_at.is_not(None),
    turns.c.state == "running",
    ~turns.c.claimable,
)


class LeaseMonitor:
    """Releases expired leases.

    Times each lease on this process's monotonic clock, since wall clocks differ and jump.

    A lease has run out when it has been seen unchanged for its whole length. If the wall clock agrees that it is
    over, two missed renewals are enough, so that a process which has just started takes over sooner.
    """

    def __init__(self, database: Database, surface: str, lease_seconds: float) -> None:
        self._database, self._surface, self._lease_seconds = database, surface, lease_seconds
        self._first_seen: dict[tuple[str, int, float], float] = {}

    def release_expired(self) -> int:
        """Make each turn whose lease has run out claimable. Returns how many there were."""
        now = time.monotonic()
        with self._database.read() as connection:
            rows = connection.execute(_LEASES, {"surface": self._surface})
            leases = [(id, number, until) for id, number, until in rows]
        read_at = time.monotonic()
        self._first_seen = {lease: self._first_seen.get(lease, read_at) for lease in leases}
        expired = [lease for lease, seen in self._first_seen.items() if now - seen > self._patience(lease[2])]
        if not expired:
            return 0
        unchanged = sa.tuple_(turns.c.id, turns.c.lease, turns.c.due_at).in_(expired)
        with self._database.write() as connection:
            ids = lock_turns(connection, turns.c.id.in_([lease[0] for lease in expired]), unchanged)
            return connection.execute(
                turns.update().where(turns.c.id.in_(ids)).values(claimable=True)
            ).rowcount

    def _patience(self, until: float) -> float:
        return self._lease_seconds * (2 / RENEWALS_PER_LEASE if until < self._database.clock.now() else 1)
