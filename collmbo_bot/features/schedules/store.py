"""Stored schedules: adding, firing, and counting how their runs end."""

import sqlalchemy as sa

from collmbo_bot.features.schedules.schedule import Schedule
from collmbo_bot.features.standing.instruction import PostTarget
from collmbo_bot.features.standing.store import FAILURES_TO_PAUSE, InstructionStore, instruction_table
from collmbo_bot.store.retention import Retention
from collmbo_bot.store.tables import Stored, turns, value_of

# A run sees so many of the runs before it.
REMEMBERED_RUNS = 3

schedules = instruction_table(
    "schedules",
    sa.Column("task", Stored(str), nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("cron", sa.Text),
    sa.Column("next_at", sa.Double, index=True),
    sa.Column("runs", Stored(tuple[float, ...]), nullable=False),
    # The key of the last run's turn, and whether its outcome is still to come.
    sa.Column("run_key", sa.Text),
    sa.Column("running", sa.Boolean, nullable=False, index=True),
    sa.Column("failures", sa.Integer, nullable=False),
    # How often a one-off has booked itself again.
    sa.Column("looks", sa.Integer, nullable=False),
)
# The store's format 1 made the table.
MIGRATIONS = ()
RETENTION = [Retention(schedules.c.owner, schedules.c.idle_since, (schedules.c.place, PostTarget.without))]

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


class Schedules(InstructionStore[Schedule]):
    kind, table = Schedule, schedules

    def add(self, schedule: Schedule, most: int) -> bool:
        """Return False, and store nothing, if its owner has `most` already."""
        with self._database.write() as connection:
            self._database.lock(connection, "schedules")
            return self._insert(connection, schedule, most, running=False, failures=0, looks=0)

    def fire(self, at_once: int) -> int:
        """Queue a turn for each due schedule whose last run is over, up to `at_once` at work. Returns how many."""
        where = {"surface": self._surface, "now": self.clock.now()}
        with self._database.read() as connection:
            if not connection.scalar(_ANY_DUE, where):
                return 0
        with self._database.write() as connection:
            self._database.lock(connection, "schedules")
            room = max(0, at_once - connection.execute(_AT_WORK, where).scalar_one())
            rows = connection.execute(_DUE.limit(room).with_for_update(of=schedules), where).all()
            for row in rows:
                schedule, now = value_of(Schedule, row), self.clock.now()
                request = schedule.request(now)
                queued = self._queue.enqueue(connection, request) or request
                update = self._change(row.id).values(next_at=schedule.time_after(now), running=True)
                runs = (*schedule.runs[-REMEMBERED_RUNS:], queued.at)
                connection.execute(update.values(runs=runs, run_key=request.key))
            return len(rows)

    def book_again(self, schedule_id: str, at: float, most: int) -> bool:
        """For a one-off that is running. A second booking in one run only moves the first."""
        looks = schedules.c.looks + sa.case((schedules.c.next_at.is_(None), 1), else_=0)
        update = self._change(schedule_id).where(
            schedules.c.cron.is_(None), schedules.c.running, looks <= most
        )
        with self._database.write() as connection:
            return bool(connection.execute(update.values(next_at=at, looks=looks)).rowcount)

    def end_run(self, schedule_id: str, key: str, trouble: str) -> None:
        """Count how a run ended, once. Several failures in a row, or a one-off's last, pause the schedule."""
        with self._database.write() as connection:
            if not ((row := self._locked(connection, schedule_id)) and row.running and row.run_key == key):
                return
            failures = row.failures + 1 if trouble else 0
            # A one-off that is over is kept a while: after a crash, its last leg is played again.
            over = self.clock.now() if row.next_at is None else None
            connection.execute(self._change(row.id).values(running=False, failures=failures, idle_since=over))
            if trouble and (failures >= FAILURES_TO_PAUSE or row.next_at is None):
                self._pause(connection, row, trouble, next_at=None)

    def _fresh_start(self, instruction: Schedule) -> dict[str, object]:
        """It runs again at its next time, or at once if it is a one-off."""
        now = self.clock.now()
        return {"failures": 0, "next_at": instruction.time_after(now) if instruction.cron else now}
