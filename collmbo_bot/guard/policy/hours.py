"""The `during` of a rule: hours and days in a time zone."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema, model_validator

from collmbo_bot.guard.policy.sections import Omissible, StrictModel, one_or_many
from collmbo_bot.locales.phrases import joined, phrase

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_DAYS = get_args(Day)
_MINUTES_A_DAY = 24 * 60
_SPAN = r"([01]?[0-9]|2[0-3]):([0-5][0-9]) ?- ?([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])"


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(phrase("is not a known time zone. Write one such as Asia/Tokyo or UTC.")) from None
    return name


def _span(text: Any) -> range:
    """Read hours as minutes from midnight. Those that run overnight end past 24:00."""
    if not (isinstance(text, str) and (parts := re.fullmatch(_SPAN, text))):
        raise ValueError(phrase("must be a start and an end on the 24-hour clock, such as 09:30-16:00."))
    start, end = (int(parts[hour]) * 60 + int(parts[hour + 1]) for hour in (1, 3))
    if start == end:
        raise ValueError(phrase("starts when it ends. For a whole day, leave hours out."))
    return range(start, end if end > start else end + _MINUTES_A_DAY)


def _date(text: Any) -> date:
    with suppress(TypeError, ValueError):
        return date.fromisoformat(text)
    raise ValueError(phrase("must be a date, such as 2027-12-24."))


def read_moment(text: Any) -> datetime:
    """Read a date or a time. It has no zone unless the text gives one."""
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(text)
    raise ValueError(phrase("must be a date or a time, such as 2027-01-06 or 2027-01-06T09:30-05:00."))


def timestamp(moment: datetime, default_zone: tzinfo) -> float:
    return moment.replace(tzinfo=moment.tzinfo or default_zone).timestamp()


TimeZone = Annotated[str, AfterValidator(_time_zone)]
Moment = Annotated[datetime, PlainValidator(read_moment), WithJsonSchema({"type": "string"})]
_Span = Annotated[range, PlainValidator(_span), WithJsonSchema({"type": "string", "pattern": f"^{_SPAN}$"})]
_Date = Annotated[date, PlainValidator(_date), WithJsonSchema({"type": "string", "format": "date"})]


class During(StrictModel):
    """When the call is made. Hours that run past midnight belong to the day on which they start."""

    hours: Annotated[list[_Span], one_or_many(_Span)] = Field(
        [], description="Such as 09:30-16:00. The end is not included."
    )
    days: Annotated[list[Day], one_or_many(Day)] = Field([])
    except_dates: Annotated[list[_Date], one_or_many(_Date)] = Field(
        [], description="Dates to leave out, such as holidays."
    )
    timezone: Omissible[TimeZone] = Field(None, description="Default: the policy's.")

    @model_validator(mode="after")
    def _check_sense(self) -> Self:
        if not (self.hours or self.days or self.except_dates):
            raise ValueError(phrase("needs hours, days or except_dates."))
        return self

    def includes(self, now: datetime) -> bool:
        """`now` is in the policy's time zone."""
        local = now.astimezone(ZoneInfo(self.timezone)) if self.timezone else now
        minute = local.hour * 60 + local.minute
        return any(
            self._is_open_on(local.date() - timedelta(days=back)) and minute + back * _MINUTES_A_DAY in span
            for span in self.hours or [range(_MINUTES_A_DAY)]
            for back in (0, 1)
        )

    @property
    def words(self) -> str:
        spans = ", ".join(f"{_clock(span.start)}-{_clock(span.stop)}" for span in self.hours)
        times = " ".join(filter(None, [", ".join(self.days), spans, self.timezone]))
        parts = [phrase("during {times}", times=times)] if self.days or spans else []
        if self.except_dates:
            parts.append(phrase("on dates that the rule does not leave out"))
        return joined(" ", parts)

    def _is_open_on(self, day: date) -> bool:
        return (not self.days or _DAYS[day.weekday()] in self.days) and day not in self.except_dates


def _clock(minutes: int) -> str:
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"
