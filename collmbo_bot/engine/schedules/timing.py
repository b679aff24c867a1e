"""When a schedule runs. Times are read in its own zone, never the host's."""

import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json

LEAST_MINUTES_APART = 5
MOST_DAYS_AHEAD = 366
# Enough to cross midnight with any expression whose first hours keep to the limit.
_SAMPLES = 400


@dataclass(frozen=True)
class Timing:
    timezone: str
    cron: str | None
    first: float


def read_timing(arguments: Json, own_zone: str, now: float) -> Timing:
    """Raises NotAllowed, with the mend."""
    zone = _zone(arguments.get("timezone") or own_zone)
    cron, at, minutes = (arguments.get(name) for name in ("cron", "at", "in_minutes"))
    if [bool(cron), bool(at), bool(minutes)].count(True) != 1:
        raise NotAllowed("Give exactly one of cron, at and in_minutes.")
    if cron:
        cron = _cron(cron)
        if (first := next_time(cron, zone.key, now)) is None:
            raise NotAllowed("That cron expression names no time that will come.")
        return Timing(zone.key, cron, first)
    wait = minutes * 60 if minutes else _moment(str(at), zone) - now
    if wait <= 0:
        raise NotAllowed(f"That time has passed: it is now {local(now, zone.key)} in {zone.key}.")
    if wait > MOST_DAYS_AHEAD * 86400:
        raise NotAllowed(f"A one-off can be at most {MOST_DAYS_AHEAD} days ahead.")
    return Timing(zone.key, None, now + wait)


def next_time(cron: str, timezone: str, after: float) -> float | None:
    times = (each.timestamp() for each in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(timezone))))
    # From within an hour that the clocks repeat, CronSim may first give a time of its earlier pass.
    return next((at for at in times if at > after), None)


def in_words(cron: str) -> str:
    return CronSim(cron, datetime.now(UTC)).explain()


def local(at: float, timezone: str) -> str:
    return f"{datetime.fromtimestamp(round(at), ZoneInfo(timezone)):%a %Y-%m-%d %H:%M}"


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise NotAllowed("That time zone is unknown. Use an IANA name, such as Asia/Tokyo.") from None


def _cron(text: str) -> str:
    parts = unicodedata.normalize("NFKC", text).split()
    if len(parts) != 5:
        raise NotAllowed("A cron expression has five fields: minute, hour, day, month and weekday.")
    cron, start = " ".join(parts), datetime.now(UTC)
    try:
        times = islice(CronSim(cron, start), _SAMPLES)
    except (CronSimError, ValueError) as error:
        raise NotAllowed(f"The cron expression cannot be read: {error}.") from None
    for earlier, later in pairwise(times):
        if later - earlier < timedelta(minutes=LEAST_MINUTES_APART):
            raise NotAllowed(f"Runs must be at least {LEAST_MINUTES_APART} minutes apart.")
        if later.year > start.year + 10:
            break
    return cron


def _moment(text: str, zone: ZoneInfo) -> float:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        raise NotAllowed("Write `at` as a date and time, such as 2027-01-31T09:00.") from None
