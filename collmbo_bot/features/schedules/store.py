"""Stored schedules: adding, firing, and counting how their runs end."""

from collections.abc import Callable

import sqlalchemy as sa

from collmbo_bot.core.turns import Request
from collmbo_bot.features.schedules.schedule import Schedule, as_item
from collmbo_bot.features.schedules.timing import next_time
from collmbo_bot.features.standing.agenda import Item
from collmbo_bot.features.standing.posts import PostTarget
from collmbo_bot.features.standing.store import PauseReason
from collmbo_bot.store.database import Database
from collmbo_bot.store.retention import Retention
from collmbo_bot.store.tables import Stored, metadata, turns, value_of
from collmbo_bot.store.turns import TurnQueue

schedules = sa.Table(
    "schedules",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False, index=True),
    sa.Column("place", Stored(PostTarget), nullable=False),
    sa.Column("task", Stored(str), nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("cron", sa.Text),
    sa.Column("next_at", sa.Double, index=True),
    sa.Column("paused", PauseReason, nullable=False),
    sa.Column("runs", Stored(tuple[float, ...]), nullable=False),
    # The key of the last run's turn, and whether its outcome is still to come.
    sa.Column("run_key", sa.Text),
    sa.Column("running", sa.Boolean, nullable=False, index=True),
    sa.Column("failures", sa.Integer, nullable=False),
    # How often a one-off has booked itself again.
    sa.Column("looks", sa.Integer, nullable=False),
    # Since when it has been paused or over.
    sa.Column("idle_since", sa.Double),
)
RETENTION = Retention(schedules.c.owner, schedules.c.idle_since, (schedules.c.place, PostTarget.without))

# Gives a due schedule's turn, and the schedule as it stands after that, but for the new run's time.
Firing = Callable[[Schedule, float], tuple[Request, Schedule]]

_LAST_RUN = sa.exists().where(turns.c.surface == sa.bindparam("surface"), turns.c.key == schedules.c.run_key)
_DUE = (
    schedules.select()
    .where(schedules.c.next_at <= sa.bindparam("now"), ~_LAST_RUN.where(turns.c.due_at.is_not(None)))
    .order_by(schedules.c.next_at)
)
_ANY_DUE = _DUE.with_only_columns(schedules.c.id).limit(1)
_AT_WORK = sa.select(sa.func.count()).where(
    schedules.c.running == sa.true(), _LAST_RUN.where(turns.c.state.in_(("queued", "running")))
)
_NOT_OVER = schedules.c.idle_since.is_(None) | (schedules.c.paused != "")


class Schedules:
    def __init__(self, database: Database, surface: str) -> None:
        self._database, self._surface, self.clock = database, surface, database.clock
        self._queue = TurnQueue(database, surface)

    def add(self, schedule: Schedule, most: int) -> bool:
        """False if its owner has `most` already."""
        theirs = sa.select(sa.func.count()).where(schedules.c.owner == schedule.owner, _NOT_OVER)
        with self._database.write() as connection:
            self._database.lock(connection, "schedules")
            if connection.execute(theirs).scalar_one() >= most:
                return False
            row = vars(schedule) | {"running": False, "failures": 0, "looks": 0}
            self._database.insert_new(connection, schedules, row)
            return True

    def get(self, schedule_id: str) -> Schedule | None:
        return next(iter(self._where(schedules.c.id == schedule_id)), None)

    def of(self, owner: str | None) -> list[Schedule]:
        """Everyone's, given None."""
        return self._where(_NOT_OVER if owner is None else (schedules.c.owner == owner) & _NOT_OVER)

    def items(self, owner: str | None) -> list[Item]:
        return [*map(as_item, self.of(owner))]

    def delete(self, schedule_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(schedules.delete().where(schedules.c.id == schedule_id))

    def fire(self, firing: Firing, at_once: int) -> int:
        """Queue a turn for each due schedule whose last run is over, up to `at_once` at work. Returns how many."""
        now = {"surface": self._surface, "now": self._database.clock.now()}
        with self._database.read() as connection:
            if not connection.scalar(_ANY_DUE, now):
                return 0
        with self._database.write() as connection:
            self._database.lock(connection, "schedules")
            room = max(0, at_once - connection.execute(_AT_WORK, now).scalar_one())
            rows = connection.execute(_DUE.limit(room).with_for_update(of=schedules), now).all()
            for row in rows:
                request, after = firing(value_of(Schedule, row), self._database.clock.now())
                runs = (*after.runs, (self._queue.enqueue(connection, request) or request).at)
                connection.execute(
                    _change(row.id).values(
                        next_at=after.next_at, runs=runs, run_key=request.key, running=True
                    )
                )
            return len(rows)

    def book_again(self, schedule_id: str, at: float, most: int) -> bool:
        """For a one-off that is running. A second booking in one run only moves the first."""
        looks = schedules.c.looks + sa.case((schedules.c.next_at.is_(None), 1), else_=0)
        update = _change(schedule_id).where(schedules.c.cron.is_(None), schedules.c.running, looks <= most)
        with self._database.write() as connection:
            return bool(connection.execute(update.values(next_at=at, looks=looks)).rowcount)

    def end_run(
        self, schedule_id: str, key: str, trouble: str, most: int, alarm: Callable[[Schedule], Request]
    ) -> None:
        """Counts each run once. `most` failures in a row, or a one-off's last, pause it and queue the `alarm`."""
        this_run = schedules.select().where(schedules.c.id == schedule_id, schedules.c.run_key == key)
        with self._database.write() as connection:
            if not (row := connection.execute(this_run.where(schedules.c.running).with_for_update()).first()):
                return
            failures = row.failures + 1 if trouble else 0
            update = _change(row.id).values(running=False, failures=failures)
            if trouble and (failures >= most or row.next_at is None):
                update = update.values(paused=trouble, next_at=None, idle_since=self._database.clock.now())
                self._queue.enqueue(connection, alarm(value_of(Schedule, row)))
            elif row.next_at is None:
                # Kept a while: after a crash, the last leg is played again.
                update = update.values(idle_since=self._database.clock.now())
            connection.execute(update)

    def resume(self, schedule_id: str) -> None:
        """Let a paused schedule run again: at its next time, or at once if it is a one-off."""
        if not (schedule := self.get(schedule_id)):
            return
        now = self._database.clock.now()
        at = next_time(schedule.cron, schedule.timezone, now) if schedule.cron else now
        paused = _change(schedule_id).where(schedules.c.paused != "")
        with self._database.write() as connection:
            connection.execute(paused.values(paused="", failures=0, next_at=at, idle_since=None))

    def _where(self, condition: sa.ColumnElement[bool]) -> list[Schedule]:
        with self._database.read() as connection:
            rows = connection.execute(schedules.select().where(condition).order_by(schedules.c.id))
            return [value_of(Schedule, row) for row in rows]


def _change(schedule_id: str) -> sa.Update:
    return schedules.update().where(schedules.c.id == schedule_id)
