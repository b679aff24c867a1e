"""Facts and values: what they come to, and that whatever is unclear counts against the call."""

import json
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collmbo_bot.core.assessments import shown_number
from collmbo_bot.guard.policy.facts import FactAnswer, json_in
from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.guard.policy.rulings import CallSummary
from collmbo_bot.guard.verdicts import Allow, Deny
from collmbo_bot.settings import SetupError
from tests.guard.policy.calls import ALICE, NOW, policy_of

QUOTE = {"quote": {"tool": "get_quote", "arguments": {"symbol": "symbol"}}}
WORTH = {"facts": QUOTE, "values": {"value": "qty * quote.last"}}
CAPPED = policy_of({"name": "Cap", **WORTH, "require": {"value": {"maximum": 2000}}, "then": "allow"})
# Each way in which a rule can let an order of at most 2,000 through.
GUARDS = [
    CAPPED,
    policy_of({"name": "a", **WORTH, "when": {"value": {"maximum": 2000}}, "then": "allow"}),
    policy_of({"name": "a", **WORTH, "limit": {"sum": "value", "max": 2000, "per": "day"}, "then": "allow"}),
    policy_of(
        {"name": "a", **WORTH, "when": {"value": {"exclusiveMinimum": 2000}}, "then": "ask"},
        {"name": "b", "then": "allow"},
    ),
    policy_of(
        {"name": "a", **WORTH, "except": {"when": {"value": {"maximum": 2000}}}, "then": "deny"},
        {"name": "b", "then": "allow"},
    ),
]
quick = settings(max_examples=60, derandomize=True, deadline=None)
amounts = st.decimals("0.0001", 100_000, places=4)
unclear = st.one_of(
    st.sampled_from(
        [None, True, False, "", "NaN", "1e3", "1,000", "５", " 5", "$5", "-5", "0", 0, [], {}, [5]]
    ),
    st.floats(max_value=0),
    st.sampled_from([float("nan"), float("inf"), 1e300]),
    st.text().filter(lambda text: not text[:1].isdigit()),
    st.dictionaries(st.text(max_size=3), st.integers(), max_size=2),
)


def summary(arguments):
    return CallSummary("broker", "place_order", False, arguments, ALICE, "C1")


def judge(policy, arguments, answer):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return policy.rule_on(summary(arguments), NOW, lambda _: FactAnswer(text))


def value_of(expression, fact=None, **arguments):
    policy = policy_of({"name": "a", "facts": {"f": {"tool": "get"}}, "values": {"v": expression}})
    return judge(policy, arguments, fact or {}).assessment.values[0].text


@quick
@given(st.sampled_from(GUARDS), amounts, amounts)
def test_an_order_passes_exactly_when_its_worth_is_within_the_bound(policy, qty, last):
    verdict = judge(policy, {"symbol": "A", "qty": f"{qty:f}"}, f'{{"last": {last:f}}}').verdict

    assert isinstance(verdict, Allow) == (Fraction(qty) * Fraction(last) <= 2000)


@quick
@given(st.sampled_from(GUARDS), unclear, st.sampled_from(["qty", "last", "both", "whole"]))
def test_an_unclear_quantity_or_price_never_lets_an_order_through(policy, junk, where):
    qty, last = (junk if where in (name, "both") else 1 for name in ("qty", "last"))
    answer = json.dumps(junk) if where == "whole" else {"last": last}

    assert not isinstance(judge(policy, {"symbol": "A", "qty": qty}, answer).verdict, Allow)


@quick
@given(st.sampled_from(GUARDS), st.data())
def test_an_answer_that_is_cut_short_never_lets_an_order_through(policy, data):
    whole = '{"symbol": "A", "last": 1234.5}'
    order = {"symbol": "A", "qty": 1}

    assert isinstance(judge(policy, order, whole).verdict, Allow)
    assert not isinstance(judge(policy, order, whole[: data.draw(st.integers(0, 30))]).verdict, Allow)


@pytest.mark.parametrize("policy", GUARDS)
@pytest.mark.parametrize(
    "extra", [{"notional": 9000}, {"Qty": 9000}, {"SYMBOL": "B"}, {"value": 1}, {"multiplier": 100}]
)
def test_no_other_argument_can_set_the_size_or_stand_in_for_the_value(policy, extra):
    assert not isinstance(judge(policy, {"symbol": "A", "qty": 1} | extra, {"last": 5}).verdict, Allow)


def test_the_model_cannot_supply_a_fact_and_one_that_was_not_read_refuses():
    order = {"symbol": "A", "qty": 1, "quote": {"last": "cheap"}}

    assert "but it is 9,000" in judge(CAPPED, order, {"last": 9000}).verdict.reason
    assert "the fact quote was not read" in CAPPED.rule_on(summary(order), NOW).verdict.reason


@pytest.mark.parametrize(
    ("expression", "arguments", "expected"),
    [
        ("0.1 + 0.2", {}, "0.3"),
        ("a * f.last", {"a": 0.1}, "0.11"),
        ("1 / 3 * 3", {}, "1"),
        ("abs(f.loss) - -1", {}, "6.5"),
        ("a or b * 2", {"a": None, "b": "4"}, "8"),
        ("order.size * 2", {"order": {"size": 4}}, "8"),
        ("f.items[symbol].values", {"symbol": "A"}, "7"),
        ("f.rows[-1].usd", {}, "3"),
        ("sum(row.usd for row in f.rows if row.symbol == symbol)", {"symbol": "A"}, "5"),
        ("sum(row.usd for row in f.rows if row.symbol == symbol)", {"symbol": "Z"}, "0"),
        ("1 if side in ['buy', 'cover'] else 2", {"side": "sell"}, "2"),
        ("f.open == true and len(f.rows) < 3", {}, "true"),
        ("max(f.last, limit or 0)", {}, "1.1"),
        # What follows is not known.
        ("1 if side == 'buy' else 0", {"side": "BUY"}, None),
        ("1 if side == 'buy' else 0", {}, None),
        ("f.gone or 0", {}, None),
        ("f.nothing or 0", {}, None),
        ("sum(row.usd for row in f.empty)", {}, None),
        ("a + b", {"a": 9000, "b": "-8999"}, None),
        ("1 / a", {"a": 0}, None),
        ("a * 2", {"a": "ab"}, None),
        ("a.upper", {"a": "ab"}, None),
        ("f.__class__", {}, None),
        ("f.rows", {}, None),
    ],
)
def test_what_an_expression_comes_to(expression, arguments, expected):
    rows = [{"symbol": "A", "usd": 5}, {"symbol": "B", "usd": "3"}]
    fact = {"last": 1.1, "loss": "-5.5", "items": {"A": {"values": 7}}, "rows": rows, "open": True}

    assert value_of(expression, fact | {"nothing": None, "empty": ""}, **arguments) == expected


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("true", "1"),
        ("1", "1"),
        ("", "9"),
        ("0", "9"),
        ("0.0", "9"),
        ("false", None),
        (" No", None),
        ("00", None),
    ],
)
def test_a_text_that_a_server_reads_as_false_is_never_true(flag, expected):
    assert value_of("1 if reduce_only else 9", reduce_only=flag) == expected
    assert value_of("1 if f.is_open else 9", {"is_open": flag}) == expected


def test_values_may_stand_in_any_order_and_one_may_take_its_arguments_name():
    policy = policy_of({"name": "a", "values": {"double": "notional * 2", "notional": "notional or qty * 5"}})

    assert [judge(policy, order, {}).assessment.lines for order in ({"qty": 1}, {"notional": 2})] == [
        ["notional: 5", "double: 10"],
        ["notional: 2", "double: 4"],
    ]


def test_a_value_a_hair_past_its_bound_is_past_it():
    assert isinstance(judge(CAPPED, {"symbol": "A", "qty": f"1.{'0' * 38}1"}, {"last": 2000}).verdict, Deny)


def test_only_the_arguments_that_were_used_count_as_bounded():
    rule = {"name": "a", "facts": QUOTE, "require": {"value": {"maximum": 100}}}
    either = policy_of(rule | {"values": {"value": "notional or qty * quote.last"}})
    legs = policy_of(rule | {"values": {"value": "sum(leg.qty * quote.last for leg in legs)"}})

    def refused(policy, **arguments):
        return isinstance(judge(policy, {"symbol": "A", **arguments}, {"last": 5}).verdict, Deny)

    assert [refused(either, qty=2), refused(either, notional=9)] == [False, False]
    assert refused(either, notional=9, qty=9000)
    assert [refused(legs, legs=[{"qty": 10}] * count) for count in (2, 3, 0)] == [False, True, True]
    assert refused(legs, legs=[{"qty": 1, "notional": 9000}])


def test_a_stops_distance_is_no_size_and_may_be_optional():
    rule = {
        "name": "Stops",
        "facts": QUOTE,
        "values": {"gap": "abs(stop_price - quote.last) / quote.last"},
        "require": {"gap": {"maximum": 0.05}},
    }
    strict, lenient = policy_of(rule), policy_of(rule | {"optional": "gap"})

    def refused(policy, answer, **arguments):
        return isinstance(judge(policy, {"symbol": "A", "qty": 9, **arguments}, answer).verdict, Deny)

    assert [refused(strict, {"last": 100}, stop_price=price) for price in (95, 94.99)] == [False, True]
    assert [refused(policy, {"last": 100}) for policy in (strict, lenient)] == [True, False]
    assert refused(lenient, {}, stop_price=95)


@pytest.mark.parametrize("formula", ["limit_price * 2 * qty", "quote.last * qty"])
def test_an_optional_worth_excuses_no_order_that_has_a_size(formula):
    rule = {"name": "a", "facts": QUOTE, "values": {"v": formula}, "require": {"v": {"maximum": 9}}}

    assert isinstance(judge(policy_of(rule | {"optional": "v"}), {"qty": 900}, {"last": 5}).verdict, Deny)


def test_facts_are_read_only_for_rules_that_may_apply_to_a_call_that_may_go():
    policy = policy_of(
        {"name": "Buys", **WORTH, "when": {"side": "buy"}},
        {"name": "No pennies", "when": {"symbol": "PENNY"}, "then": "deny"},
    )

    def needed(**arguments):
        return [
            (each.server, each.tool, each.arguments) for each in policy.facts_needed(summary(arguments), NOW)
        ]

    assert needed(side="buy", symbol="A") == [("broker", "get_quote", '{"symbol": "A"}')]
    assert needed(side="sell", symbol="A") == needed(side="buy", symbol="PENNY") == needed(side="buy") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": 0.10}', {"a": Decimal("0.10")}),
        ('{"a": 1}\n\n{"a": 2}', [{"a": 1}, {"a": 2}]),
        ('A is at 1.\n\n{"a": 1}', {"a": 1}),
        ("172.5", Decimal("172.5")),
        ("Try again in\n\n5", None),
        ("1 000", None),
        ('{"a": 1, "a": 2}', None),
        ("[" * 100_000, None),
        ("", None),
    ],
    ids=range(9),
)
def test_the_json_of_a_result(text, expected):
    assert json_in(text) == expected


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("values: {v: qty *}", "not a valid expression"),
        ("values: {v: qty ** 2}", "cannot use that operator"),
        ("values: {v: open('x')}", "cannot use \"open('x')\""),
        ("values: {v: symbol.lower()}", "cannot use"),
        ("values: {v: qty * 1e3}", 'cannot use "1e3"'),
        ("values: {v: w * 2, w: v}", "depends on itself"),
        ("values: {order-value: qty}", "like order_value"),
        ("values: {v: qty}, tolerance: 0.05", "such as 2%"),
        ("values: {v: qty}, tolerance: {w: 5%}", "not one of the rule's values"),
        ("facts: {q: {tool: t}}, require: {q.last: {maximum: 5}}", "must give q.last a name"),
        ("facts: {q: {tool: t}, r: {tool: t, arguments: {a: q.id}}}", "only the call's arguments"),
        ("during: {hours: 9am-4pm}", "09:30-16:00"),
        ("during: {days: monday}", "'mon'"),
        ("during: {except_dates: 2027-02-30}", "must be a date"),
        ("during: {timezone: UTC}", "needs hours"),
        ("limit: {max: 1, per: day, approvers: {admins: true}}", "needs then: ask"),
    ],
)
def test_a_mistake_is_named_with_its_line(keys, advice):
    with pytest.raises(SetupError, match=r"^POLICY: line 2: ") as raised:
        load_policy(f"rules:\n  - {{name: a, then: ask, {keys}}}")

    assert advice in str(raised.value)


def test_a_card_rounds_only_long_fractions_and_says_so():
    numbers = ["69000", "1845.5", "1234567.891", "0.05", "0.0461000001", "0"]

    assert [shown_number(Decimal(each)) for each in numbers] == [
        *("69,000", "1,845.50", "≈1,234,567.90", "0.05", "≈0.0461001", "0")
    ]
