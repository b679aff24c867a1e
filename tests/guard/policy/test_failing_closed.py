from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collmbo_bot.guard.policy.rulings import CallSummary
from collmbo_bot.guard.policy.simulator import PolicySimulator
from tests.guard.policy.calls import ALICE, BOB, NOW, policy_of, ruling, word

# Each way to say "no more than 500", and what it does to a call that it cannot vouch for.
CAPS = [
    ("require: {size_usd: {maximum: 500}}", "deny"),
    ("require: {size_usd: {not: {exclusiveMinimum: 500}}}", "deny"),
    ("require: {size_usd: {minimum: 0, maximum: 500}}", "deny"),
    ("when: {size_usd: {exclusiveMinimum: 500}}, then: deny", "deny"),
    ("when: {size_usd: {exclusiveMinimum: 500}}, then: ask", "ask"),
    ("except: {when: {size_usd: {maximum: 500}}}, then: deny", "deny"),
    ("limit: {sum: size_usd, max: 500, per: day}", "deny"),
]
GUARDED = [(policy_of(f"name: a, {rule}", "name: b, then: allow"), stop) for rule, stop in CAPS] + [
    (policy_of("name: a, when: {size_usd: {maximum: 500}}, then: allow"), None),
    (policy_of("name: a, except: {when: {size_usd: {exclusiveMinimum: 500}}}, then: allow"), None),
]
STOPPED = [stop for _, stop in GUARDED]
ALLOWED = ["allow"] * len(GUARDED)
JUNK = [
    None,
    True,
    False,
    float("nan"),
    float("inf"),
    float("-inf"),
    -1,
    -0.0,
    "-1",
    "+1",
    "",
    "NaN",
    "1,000",
]
JUNK += ["1e9", "1e1", "1_0", "010", "0x1", "５", "٥", " 5", "5\n", "$5", [5], [], {"value": 5}, 10**400]
JUNK += [501, "500.00000000000000000000000000001"]
RIVALS = [{"lots": 9}, {"margin_usd": "9"}, {"risk_pct": "all"}, {"orderQty": 0}, {"Size_USD": 900}]
RIVALS += [{"stake": 9}, {"stake": " ９,000"}, {"account_fraction": 1}, {"数量": 9}, {"extra": {"lots": 9}}]
RIVALS += [{"legs": [{"size_usd": 900}]}, {"legs": [[9]]}, {"legs": [{"qty": "all"}]}, {"legs": [9, "buy"]}]

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text("0123456789.,-e５ "),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def words(arguments):
    return [word(policy, arguments) for policy, _ in GUARDED]


@pytest.mark.parametrize("size", [0, 500, 499.99, "500", "500.00", "0.1"])
def test_an_ordinary_order_within_the_cap_goes_through(size):
    rest = {"symbol": "7203", "side": "buy", "sl": 90, "limit_price": "95", "leverage": 2, "lots": None}

    rest |= {"tags": ["swing", None], "exits": [{"price": 9}]}

    assert words({"size_usd": size, "client_order_id": "123", "reduce_only": False} | rest) == ALLOWED


@pytest.mark.parametrize("size", JUNK, ids=lambda size: ascii(size)[:20])
def test_an_amount_that_is_not_plainly_within_the_cap_is_stopped(size):
    assert words({"size_usd": size}) == STOPPED


@pytest.mark.parametrize("rival", [{}, *RIVALS], ids=ascii)
def test_another_sizing_field_is_stopped_alone_or_beside_the_capped_one(rival):
    assert words(rival) == STOPPED
    assert words({"size_usd": 1} | rival) == (STOPPED if rival else ALLOWED)


@pytest.mark.parametrize(
    ("rule", "arguments", "expected"),
    [
        ("require: {qty: {maximum: 5, type: number}}", {"lots": 9}, "deny"),
        ("require: {qty: {anyOf: [{const: all}, {maximum: 5}]}}", {"lots": 9}, "deny"),
        ("require: {qty: {maximum: 5}}, ignore: plan.lots", {"plan": {"lots": 9}}, None),
        ("require: {qty: {maximum: 5}}, ignore: plan", {"plan": {"lots": 9}}, None),
        ("require: {qty: {maximum: 5}}, when: {days: {type: integer}}", {"days": 9}, None),
        ("require: {qty: {maximum: 5}}, when: {lots: {type: integer}}", {"lots": 9}, "deny"),
        ("require: {leverage: {maximum: 5}}", {"leverage": 2, "lots": 9}, None),
        ("require: {side: buy}", {"side": "buy", "lots": 9}, None),
    ],
)
def test_only_a_bound_on_a_size_doubts_other_numbers_and_only_those_unaccounted_for(
    rule, arguments, expected
):
    assert word(policy_of(f"name: a, {rule}"), {"qty": 1} | arguments) == expected


@pytest.mark.parametrize(
    ("keywords", "value"),
    [
        ("{}", None),
        ("{type: number}", "1e3"),
        ("{type: integer}", "three"),
        ("{type: string}", 5),
        ("{maxLength: 3}", ["a"]),
        ("{maxItems: 3}", "a"),
        ("{items: {const: A}}", "A"),
        ("{items: {const: A}}", []),
        ("{items: {const: A}}", ["A", "a"]),
        ("{contains: {const: A}}", ["B", "a"]),
        ("{anyOf: [{const: A}, {const: B}]}", "a"),
        ("{const: A, maxLength: 3}", "a"),
        ("A", True),
        ("'7203'", "7203.0"),
        ("[A, true]", "yes"),
        ("[A, 5]", "5e0"),
        ("5", ["5"]),
        ("{pattern: 'a.b'}", "a\u200bb"),
    ],
    ids=ascii,
)
def test_a_value_that_a_keyword_cannot_tell_is_denied_and_never_allowed(keywords, value):
    deny, allow = (policy_of(f"name: a, when: {{x: {keywords}}}, then: {then}") for then in ("deny", "allow"))

    assert "it may apply, since x is not" in ruling(deny, {"x": value}).verdict.reason
    assert word(allow, {"x": value}) is None


def test_a_bounded_second_sizing_field_still_cannot_dodge_the_daily_sum():
    rule = "name: a, require: {size_usd: {maximum: 5}, lots: {maximum: 5}}, optional: lots"
    order = {"size_usd": 1, "lots": 1}

    assert word(policy_of(rule), order) is None
    assert word(policy_of(f"{rule}, limit: {{sum: size_usd, max: 9, per: day}}"), order) == "deny"


def test_an_optional_argument_may_be_absent_but_not_null_or_misspelt():
    policy = policy_of("name: a, when: {force: true}, optional: force, then: deny")
    calls = [{}, {"force": False}, {"force": None}, {"force": "true"}, {"force": 1}, {"Force": True}]

    assert [word(policy, call) for call in calls] == [None, None, "deny", "deny", "deny", "deny"]


def test_an_optional_nested_argument_cannot_hide_in_a_list_or_a_string():
    policy = policy_of("name: a, when: {order.force: true}, optional: order.force, then: deny")
    orders = [{}, [{"force": True}], '{"force": true}']

    assert [word(policy, {"order": order}) for order in orders] == [None, "deny", "deny"]


def test_what_an_optional_argument_allows_is_still_charged():
    policy = policy_of("name: a, when: {x: 1}, optional: x, then: allow, limit: {max: 1, per: day}")

    assert (word(policy), len(ruling(policy).charges)) == ("allow", 1)


@pytest.mark.parametrize("condition", ["DOGE", "{pattern: ^DOGE$}", "{not: {not: {const: DOGE}}}"])
@pytest.mark.parametrize(
    "symbol", ["doge", " DOGE", "DOGE\n", "ＤＯＧＥ", "DO\u200bGE", ["DOGE"], None, 1], ids=ascii
)
def test_a_disguised_symbol_is_denied_and_never_allowed(condition, symbol):
    for rule, expected in (("then: deny, when", "deny"), ("require", "deny"), ("then: allow, when", None)):
        assert word(policy_of(f"name: a, {rule}: {{symbol: {condition}}}"), {"symbol": symbol}) == expected


def test_a_second_spelling_of_an_argument_allows_nothing():
    policy = policy_of("name: a, when: {order.symbol: BTC}, then: allow")

    assert word(policy, {"order": {"symbol": "BTC"}}) == "allow"
    assert word(policy, {"order": {"symbol": "BTC", "Symbol": "DOGE"}}) is None
    assert word(policy, {"order": {"symbol": "DOGE"}, "order.symbol": "BTC"}) is None


def test_full_width_digits_do_not_satisfy_a_pattern_of_digits():
    policy = policy_of(r"name: a, when: {code: {pattern: '^\d+$'}}, then: allow")

    assert [word(policy, {"code": "12"}), word(policy, {"code": "１２"})] == ["allow", None]


def test_a_pattern_that_would_run_for_ever_counts_against_the_call():
    policy = policy_of("name: a, when: {x: {pattern: '^(a|aa)+$'}}, then: deny")

    assert word(policy, {"x": "a" * 80 + "!"}) == "deny"


@given(json_values)
def test_whatever_passes_a_cap_is_a_number_within_it(size):
    if (found := words({"size_usd": size})) != STOPPED:
        assert found == ALLOWED
        assert type(size) in (int, float) or set(size) <= set("0123456789.")
        assert 0 <= Fraction(size) <= 500


@given(json_values)
def test_nothing_but_a_listed_symbol_is_allowed(symbol):
    policy = policy_of("name: a, when: {symbol: [BTC, '5']}, then: allow")

    assert (word(policy, {"symbol": symbol}) == "allow") == (symbol in ("BTC", "5"))


@given(st.lists(st.decimals(0, 300, places=2), max_size=12))
def test_orders_go_through_exactly_while_the_days_sum_has_room(sizes):
    rehearsal = PolicySimulator(policy_of("name: a, then: allow, limit: {sum: qty, max: 700, per: day}"))
    used = Decimal()
    for size in sizes:
        forecast = rehearsal.play(CallSummary("s", "t", False, {"qty": f"{abs(size):f}"}, ALICE, "C1"), NOW)
        assert (forecast.word == "allow") == (used + size <= 700)
        used += size * (forecast.word == "allow")


conditions = st.sampled_from(
    [{"size_usd": {"maximum": 100}}, {"size_usd": {"minimum": 50}}, {"symbol": "BTC"}]
)
matches = st.sampled_from([{"tool": "place_*"}, {"tool": "x"}, {"group": "traders"}, {"channel": "C1"}])
matches |= conditions.map(lambda when: {"when": when})
restrictions = st.sampled_from(
    [
        {"then": "deny"},
        {"then": "ask"},
        {"then": "ask", "approvers": {"group": "risk"}},
        {"require": {"symbol": "BTC"}},
        {"limit": {"sum": "size_usd", "max": 150, "per": "day"}},
    ]
)


def rules_with(effects):
    exceptions = st.just({}) | matches.map(lambda match: {"except": match})
    return st.builds(lambda a, b, c: a | b | c, matches, exceptions, effects)


rule_lists = st.lists(rules_with(st.just({"then": "allow"}) | restrictions), max_size=5).map(
    lambda rules: [rule | {"name": f"r{index}"} for index, rule in enumerate(rules)]
)
orders = st.fixed_dictionaries(
    {"symbol": st.sampled_from(["BTC", "btc", "ETH"])},
    optional={"size_usd": st.sampled_from([10, "75", 200, None, -1]), "lots": st.just(1)},
)
askers = st.sampled_from([ALICE, BOB, None])


@given(rule_lists, orders, askers, st.randoms())
def test_the_order_of_rules_never_matters(rules, order, by, random):
    shuffled = random.sample(rules, len(rules))

    assert ruling(policy_of(*rules), order, by=by) == ruling(policy_of(*shuffled), order, by=by)


@settings(max_examples=200)
@given(rule_lists, rules_with(restrictions), orders, askers)
def test_adding_a_restriction_never_loosens(rules, added, order, by):
    old, new = policy_of(*rules), policy_of(*rules, added | {"name": "added"})
    before, after = word(old, order, by=by), word(new, order, by=by)

    assert after in (before, "deny") or (after == "ask" and before != "deny")
    if after != "deny":
        assert set(ruling(old, order, by=by).charges) <= set(ruling(new, order, by=by).charges)
    if before == after == "ask":
        assert set(ruling(old, order, by=by).verdict.quorums) <= set(
            ruling(new, order, by=by).verdict.quorums
        )


@given(st.lists(rules_with(restrictions), max_size=4), orders, askers)
def test_only_an_explicit_allow_waives_approval(rules, order, by):
    policy = policy_of(*(rule | {"name": f"r{index}"} for index, rule in enumerate(rules)))

    assert word(policy, order, by=by) != "allow"
