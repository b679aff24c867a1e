from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.features.schedules.timing import next_time, read_timing

NEW_YORK = "America/New_York"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def times(cron, zone, start, count):
    found = [utc(start)]
    for _ in range(count):
        found.append(next_time(cron, zone, found[-1]))
    return [f"{datetime.fromtimestamp(at, UTC):%d %H:%M}" for at in found[1:]]


def test_monday_at_eight_in_tokyo_is_sunday_at_eleven_in_utc():
    timing = read_timing({"cron": "0 8 * * MON"}, "Asia/Tokyo", utc("2027-01-02T05:00"))

    assert f"{datetime.fromtimestamp(timing.first, UTC):%a %F %R}" == "Sun 2027-01-03 23:00"


def test_a_daily_time_keeps_to_the_local_clock_when_that_changes():
    assert times("0 8 * * *", NEW_YORK, "2027-03-13T00:00", 2) == ["13 13:00", "14 12:00"]


def test_times_that_the_clocks_skip_run_once_right_after_the_gap():
    assert times("0,30 2 * * *", NEW_YORK, "2027-03-14T00:00", 2) == ["14 07:00", "15 06:00"]


def test_a_time_that_the_clocks_repeat_runs_once():
    assert times("30 1 * * *", NEW_YORK, "2027-11-07T00:00", 2) == ["07 05:30", "08 06:30"]


def test_a_run_that_is_late_into_the_repeated_hour_does_not_bring_its_time_back():
    assert times("30 1 * * *", NEW_YORK, "2027-11-07T06:10", 1) == ["08 06:30"]


def test_an_hourly_schedule_runs_in_both_passes_of_the_repeated_hour():
    assert times("0 * * * *", NEW_YORK, "2027-11-07T04:30", 3) == ["07 05:00", "07 06:00", "07 07:00"]


@given(
    st.sampled_from(["30 1 * * *", "0 2 * * *", "*/20 * * * *", "0 0 * * *", "15 */2 * * *"]),
    st.sampled_from(
        [
            (NEW_YORK, "2027-03-14T07:00"),
            (NEW_YORK, "2027-11-07T06:00"),
            ("America/Santiago", "2027-09-05T04:00"),
            ("Australia/Lord_Howe", "2027-04-03T15:00"),
        ]
    ),
    st.floats(-7200, 7200),
)
def test_around_any_change_of_the_clocks_the_next_time_is_ahead_and_within_a_day(cron, change, offset):
    now = utc(change[1]) + offset
    assert now < next_time(cron, change[0], now) <= now + 25 * 3600


@pytest.mark.parametrize(
    ("arguments", "first"),
    [
        ({"at": "2027-01-03T09:00"}, "2027-01-03T00:00"),
        ({"at": "2027-01-03T09:00-05:00"}, "2027-01-03T14:00"),
        ({"at": "2027-01-03 09:00", "timezone": NEW_YORK}, "2027-01-03T14:00"),
        ({"in_minutes": 2, "cron": ""}, "2027-01-02T05:02"),
        ({"cron": "０\u3000８ ＊ ＊ ＊"}, "2027-01-02T23:00"),
    ],
)
def test_times_are_the_persons_own_unless_they_say_otherwise(arguments, first):
    assert read_timing(arguments, "Asia/Tokyo", utc("2027-01-02T05:00")).first == utc(first)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "exactly one"),
        ({"cron": "0 8 * * *", "in_minutes": 5}, "exactly one"),
        ({"cron": "* * * * *"}, "5 minutes apart"),
        ({"cron": "0,58 0,23 * * *"}, "5 minutes apart"),
        ({"cron": "*/10 0 8 * * *"}, "five fields"),
        ({"cron": "0 25 * * *"}, "Bad hour"),
        ({"cron": "0 8 31 2 *"}, "Bad day-of-month"),
        ({"cron": "0 8 */20 * 1#2"}, "no time that will come"),
        ({"cron": "0 8 * * *", "timezone": "../JST"}, "IANA"),
        ({"at": "tomorrow"}, "such as"),
        ({"at": "2020-01-01T00:00"}, "has passed"),
        ({"in_minutes": 10**400}, "366 days"),
    ],
)
def test_a_time_that_cannot_be_kept_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(NotAllowed, match=cause):
        read_timing(arguments, "UTC", utc("2027-01-02T05:00"))
