"""When a schedule runs. Times are read in its own zone, never the host's."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import joined, phrase, worded
from collmbo_bot.text import normalized

LEAST_MINUTES_APART = 5
MOST_DAYS_AHEAD = 366
# Enough to cross midnight with any expression whose first hours keep to the limit.
_SAMPLES = 400
_WEEKDAYS = (
    phrase("Mon"),
    phrase("Tue"),
    phrase("Wed"),
    phrase("Thu"),
    phrase("Fri"),
    phrase("Sat"),
    phrase("Sun"),
)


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
            raise NotAllowed(phrase("That cron expression names no time that will come."))
        return Timing(zone.key, cron, first)
    wait = minutes * 60 if minutes else _moment(str(at), zone) - now
    if wait <= 0:
        raise NotAllowed(
            phrase(
                "That time has passed: it is now {time} in {key}.", time=local(now, zone.key), key=zone.key
            )
        )
    if wait > MOST_DAYS_AHEAD * 86400:
        raise NotAllowed(
            phrase("A one-off can be at most {most_days_ahead} days ahead.", most_days_ahead=MOST_DAYS_AHEAD)
        )
    return Timing(zone.key, None, now + wait)


def next_time(cron: str, timezone: str, after: float) -> float | None:
    times = (each.timestamp() for each in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(timezone))))
    # From within an hour that the clocks repeat, CronSim may first give a time of its earlier pass.
    return next((at for at in times if at > after), None)


def in_words(cron: str) -> str:
    """CronSim explains in English only, so other languages get the usual kinds of expression from us."""
    times = CronSim(cron, SYSTEM_CLOCK.utc())
    days, clock = _days(cron), _clock(sorted(times.hours), sorted(times.minutes))
    ours = (
        phrase("{days}, {clock}", days=days, clock=clock)
        if days
        else phrase("By the cron expression {cron}", cron=cron)
    )
    return worded(times.explain(), ours)


def local(at: float, timezone: str) -> str:
    moment = datetime.fromtimestamp(round(at), ZoneInfo(timezone))
    weekday = _WEEKDAYS[moment.weekday()]
    return phrase("{weekday} {date} {time}", weekday=weekday, date=moment.date(), time=f"{moment:%H:%M}")


def _days(cron: str) -> str:
    """Empty unless the days are all, or plain days of the week, or plain days of the month."""
    times, (day, month, weekday) = CronSim(cron, SYSTEM_CLOCK.utc()), cron.upper().split()[2:]
    if month != "*" or "*" not in (day, weekday) or {"L", "#"} & set(day + weekday):
        return ""
    if day != "*":
        return phrase("On day {days} of each month", days=", ".join(map(str, sorted(times.days))))
    # To cron, Sunday is both 0 and 7.
    names = [name for n, name in enumerate(_WEEKDAYS, 1) if {n, n % 7} & times.weekdays]
    return (
        phrase("Every day")
        if len(names) == 7
        else phrase("Every {weekdays}", weekdays=joined(phrase(", "), names))
    )


def _clock(hours: list[int], minutes: list[int]) -> str:
    if len(hours) * len(minutes) <= 6:
        return ", ".join(f"{hour}:{minute:02}" for hour in hours for minute in minutes)
    past = ", ".join(map(str, minutes))
    if len(hours) == 24:
        return phrase("at minute {minutes} of every hour", minutes=past)
    return phrase("at minute {minutes} of hour {hours}", minutes=past, hours=", ".join(map(str, hours)))


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise NotAllowed("That time zone is unknown. Use an IANA name, such as Asia/Tokyo.") from None


def _cron(text: str) -> str:
    parts = normalized(text).split()
    if len(parts) != 5:
        raise NotAllowed("A cron expression has five fields: minute, hour, day, month and weekday.")
    cron, start = " ".join(parts), SYSTEM_CLOCK.utc()
    try:
        times = islice(CronSim(cron, start), _SAMPLES)
    except (CronSimError, ValueError) as error:
        raise NotAllowed(phrase("The cron expression cannot be read: {error}.", error=error)) from None
    for earlier, later in pairwise(times):
        if later - earlier < timedelta(minutes=LEAST_MINUTES_APART):
            raise NotAllowed(
                phrase(
                    "Runs must be at least {least_minutes_apart} minutes apart.",
                    least_minutes_apart=LEAST_MINUTES_APART,
                )
            )
        if later.year > start.year + 10:
            break
    return cron


def _moment(text: str, zone: ZoneInfo) -> float:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        raise NotAllowed("Write `at` as a date and time, such as 2027-01-31T09:00.") from None
