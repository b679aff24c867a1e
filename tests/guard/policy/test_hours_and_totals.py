"""Hours, totals by an argument, totals that ask, and the freeze, as a policy's own tests see them."""

import pytest

from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.guard.policy.simulator import try_examples
from tests.guard.policy.calls import NOW


def words(policy, *tests):
    listed = ", ".join(f"{{tool: order, expect: ask, {test}}}" for test in tests)
    return [result.verdict.word for result in try_examples(load_policy(f"{policy}\ntests: [{listed}]"), NOW)]


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        ("2027-01-06T09:29:59-05:00", "deny"),
        ("2027-01-06T09:30-05:00", "ask"),
        ("2027-01-06T15:59:59-05:00", "ask"),
        ("2027-01-06T16:00-05:00", "deny"),
        # Without an offset, the policy's zone: Saturday in Tokyo is still Friday in New York.
        ("2027-01-09T05:00", "ask"),
        ("2027-01-09T12:00-05:00", "deny"),
        ("2027-01-18T12:00-05:00", "deny"),
        # The same hour in UTC, before and after the clocks change.
        ("2027-03-12T13:45Z", "deny"),
        ("2027-03-15T13:45Z", "ask"),
    ],
)
def test_market_hours_follow_the_markets_own_clock_and_calendar(at, expected):
    during = (
        "{hours: 09:30-16:00, days: [mon, wed, fri], except_dates: 2027-01-18, timezone: America/New_York}"
    )
    policy = f"timezone: Asia/Tokyo\nrules: [{{name: a, then: deny, except: {{during: {during}}}}}]"

    assert words(policy, f"at: '{at}'") == [expected]


def test_a_night_session_belongs_to_the_day_on_which_it_starts():
    policy = "rules: [{name: a, then: allow, during: {hours: [09:00-11:30, 17:00-06:00], days: fri}}]"
    times = ["08T05:00", "08T10:00", "08T12:00", "08T23:00", "09T05:59", "09T06:00", "09T23:00"]

    assert words(policy, *(f"at: '2027-01-{at}'" for at in times)) == [
        *("ask", "allow", "ask", "allow", "allow", "ask", "ask")
    ]


def test_each_symbol_has_its_own_total_however_it_is_spelled():
    policy = "rules: [{name: a, limit: {sum: usd, max: 100, per: day, by: symbol}}]"
    symbols = ["AAPL", "SPY", "aapl", "'ＡＡＰＬ '", "'7203'", "7203", "null", "''", "[QQQ]"]

    assert words(policy, *(f"arguments: {{symbol: {each}, usd: 60}}" for each in symbols)) == [
        *("ask", "ask", "deny", "deny", "ask", "deny", "deny", "deny", "deny")
    ]


def test_one_total_allows_then_asks_then_refuses_and_starts_afresh_next_day():
    limits = "[{sum: usd, max: 100, per: day, then: ask}, {sum: usd, max: 300, per: day}]"
    order = "arguments: {usd: 100}"
    tests = [f"{order}, at: 2027-01-06", *[order] * 3, f"{order}, at: 2027-01-07", "arguments: {usd: lots}"]

    assert words(f"rules: [{{name: a, then: allow, limit: {limits}}}]", *tests) == [
        *("allow", "ask", "ask", "deny", "allow", "deny")
    ]


def test_a_freeze_spares_only_the_tools_that_are_named():
    tests = ["frozen: true, server: broker", "frozen: true, server: other"]

    assert words("freeze: {spare: broker/order}", *tests) == ["ask", "deny"]
