from datetime import datetime
from decimal import Decimal

import pytest

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Server, ToolSpec
from collmbo_bot.guard.policy.idle import idle_parts
from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.guard.policy.rulings import CallSummary
from collmbo_bot.guard.policy.simulator import PolicySimulator, try_examples
from collmbo_bot.guard.verdicts import Allow, Deny
from tests.guard.policy.calls import BOB, NOW, policy_of, ruling, word


def test_without_a_policy_no_rule_speaks():
    policy = load_policy(None)

    assert word(policy) is None
    assert (policy.mode("broker"), policy.groups) == ("normal", frozenset())
    assert policy.budgets.total.dollars is policy.budgets.per_person.tokens is None


@pytest.mark.parametrize("group", ["traders", '"@Traders"', "S0123ABCD"])
def test_traders_only_refuses_everyone_else_and_apps(group):
    policy = policy_of(f"name: Traders only, except: {{group: {group}}}, then: deny")

    assert [word(policy), word(policy, by=BOB), word(policy, by=None)] == [None, "deny", "deny"]


def test_a_refusal_names_the_rule_the_cause_and_the_operators_words():
    policy = policy_of("name: 上限, require: {size_usd: {maximum: 500}}, reason: Ask the desk.")

    assert ruling(policy, {"size_usd": 501}).verdict == Deny(
        'The rule "上限" refuses this call: size_usd must be at most 500. Ask the desk.'
    )
    assert "but size_usd is missing" in ruling(policy).verdict.reason


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        (
            "when: {usd: {minimum: 1, maximum: 9}, side: buy}",
            "usd is at least 1 and at most 9 and side is buy",
        ),
        ("when: {side: {anyOf: [{enum: [buy, add]}, {const: x}]}}", "side is one of buy, add or x"),
        ("when: {qty: {}}", "it may apply, since qty is missing"),
        ("group: traders, channel: C1", "it covers this tool for the person who asked in this channel"),
        ("person: U1, except: {tool: x}", "it covers this tool for the person who asked"),
        (
            "except: [{group: risk, person: U9, channel: C2}, {channel: C3}]",
            "it covers this tool, except for members of risk or for U9 in C2 or in C3",
        ),
    ],
)
def test_a_refusal_says_what_made_the_rule_apply(rule, why):
    verdict = ruling(policy_of(f"name: a, {rule}, then: deny"), {"usd": 5, "side": "buy"}).verdict

    assert verdict == Deny(f'The rule "a" refuses this call: {why}.')


@pytest.mark.parametrize(
    ("limit", "why"),
    [
        (
            "max: 0, scope: everyone",
            "at most 0 calls per day for everyone together, and this call would go over.",
        ),
        ("sum: qty, max: 2", "qty may add up to 2 per day for each person, but qty is missing."),
    ],
)
def test_a_refusal_by_a_limit_states_it(limit, why):
    assert ruling(policy_of(f"name: a, limit: {{{limit}, per: day}}")).verdict.reason.endswith(f": {why}")


def test_a_card_gives_ten_reasons_at_most_and_needs_every_rules_approvers():
    rules = [f"name: r{n}, then: ask, approvers: {{person: U{n}}}" for n in range(12)]

    verdict = ruling(policy_of(*rules)).verdict

    assert verdict.reasons[10:] == ("Other rules that need approval: 2.",)
    assert set(verdict.quorums) == {Quorum(people=frozenset({f"U{n}"})) for n in range(12)}


def test_a_rehearsal_forgets_what_has_rolled_out_and_counts_no_card_that_was_not_approved():
    rehearsal = PolicySimulator(
        policy_of("name: a, limit: {max: 1, per: minute}", "name: b, tool: free, then: allow")
    )

    def play(tool, seconds):
        return rehearsal.play(
            CallSummary("s", tool, False, {}, BOB, "C1"), NOW + seconds, approved=False
        ).word

    assert [play("asks", 0), play("free", 0), play("free", 60), play("free", 61)] == [
        "ask",
        "allow",
        "deny",
        "allow",
    ]


def test_an_example_passes_only_with_its_verdict_by_its_rule():
    examples = ["expect: allow, rule: a", "expect: ask, app: true", "expect: deny", "expect: allow, rule: b"]
    tests = "[" + ", ".join(f"{{tool: t, {example}}}" for example in examples) + "]"
    policy = policy_of("name: a, person: U0, then: allow", "name: b, tool: x, then: allow", tests=tests)

    assert [trial.passed for trial in try_examples(policy, NOW)] == [True, True, False, False]


def test_an_app_gains_nothing_that_is_allowed_to_people():
    policy = policy_of("name: a, person: U2, group: traders, then: allow")

    assert [word(policy), word(policy, by=BOB), word(policy, by=None)] == ["allow", "allow", None]


@pytest.mark.parametrize(
    ("match", "hit", "miss"),
    [
        ("tool: 'Place_*'", {"tool": "PLACE_order"}, {"tool": "replace_order"}),
        ("tool: broker/place_order", {}, {"server": "bank"}),
        ("server: [Broker, x]", {}, {"server": "broker2"}),
        ("tool: [place_order, 'close_*']", {}, {"tool": "cancel"}),
        ("person: U1", {}, {"by": BOB}),
        ("group: traders", {}, {"by": BOB}),
        ("read_only: false", {}, {"tool": "get_price"}),
        ("channel: C1", {}, {"channel": "C2"}),
        ("except: [{tool: 'close_*'}, {channel: C2}]", {}, {"tool": "close_position"}),
        ("except: {person: U2, channel: C2}", {"by": BOB}, {"by": BOB, "channel": "C2"}),
    ],
)
def test_a_rule_applies_to_what_it_names_and_nothing_else(match, hit, miss):
    policy = policy_of(f"name: a, {match}, then: deny")

    assert [word(policy, **hit), word(policy, **miss)] == ["deny", None]


@pytest.mark.parametrize(
    ("keywords", "yes", "no"),
    [
        ("{minimum: 5}", 5, 4.99),
        ("{exclusiveMinimum: 5}", "5.000000000000000000000000000000001", 5),
        ("{maximum: 0.3}", "0.30", 0.1 + 0.2),
        ("{exclusiveMaximum: 5}", 0, "5.0"),
        ("{multipleOf: 0.01}", 0.07, "0.075"),
        ("[7203, 6758]", "7203", 9984),
        ("false", False, True),
        ("{const: 'a, b'}", "a, b", "c"),
        ("{type: integer}", "3", 3.5),
        ("{pattern: '^https://a[.]example/'}", "https://a.example/x", "https://b.example/"),
        ("{minLength: 2, maxLength: 3}", "東京", "long"),
        ("{minItems: 1, maxItems: 2}", [None], ["a", "b", "c"]),
        ("{minLength: 2}", "ab", "a"),
        ("{minItems: 2}", ["a", "b"], ["a"]),
        ("{type: number, maximum: 5}", "2.5", 6),
        ("{allOf: [{}, {const: A}]}", "A", "B"),
        ("[A, 5]", "5.0", "6"),
        ("{items: {enum: [BTC, ETH]}}", ["BTC", "ETH"], ["BTC", "DOGE"]),
        ("{contains: {const: BTC}}", ["DOGE", "BTC"], ["DOGE"]),
        ("{not: {enum: [DOGE]}}", "BTC", "DOGE"),
        ("{anyOf: [{maximum: 1}, {minimum: 9}]}", 9, 5),
        ("{allOf: [{type: string}, {maxLength: 1}]}", "a", "ab"),
    ],
)
def test_each_keyword_tells_a_match_from_a_miss(keywords, yes, no):
    for then in ("allow", "deny"):
        policy = policy_of(f"name: a, when: {{order.x: {keywords}}}, then: {then}")

        assert [word(policy, {"order": {"x": yes}}), word(policy, {"order": {"x": no}})] == [then, None]


def test_the_strictest_rule_wins():
    allow, ask, deny = (f"name: {then}, then: {then}" for then in ("allow", "ask", "deny"))

    assert ruling(policy_of(allow)).verdict == Allow("allow")
    assert word(policy_of(allow, ask)) == "ask"
    assert word(policy_of(allow, ask, deny)) == "deny"


def test_each_rule_that_asks_gets_its_own_approvers():
    policy = policy_of(
        "name: a, then: ask, approvers: {group: risk, count: 2, asker: false}", "name: b, then: ask"
    )

    assert ruling(policy).verdict.quorums == (
        Quorum(groups=frozenset({"risk"}), count=2, excluded=frozenset({"U1"})),
        Quorum(people=frozenset({"U1"})),
    )
    assert ruling(policy, by=None).verdict.quorums[1] == Quorum(admins=True)
    assert policy.groups == {"risk"}


def test_a_limit_charges_the_exact_amount_and_waives_no_approval():
    policy = policy_of("name: a, limit: [{sum: qty, max: 2, per: day}, {max: 9, per: hour, scope: everyone}]")

    result = ruling(policy, {"qty": 0.1})

    assert result.verdict is None
    assert [(c.person, c.amount, c.limit.maximum) for c in result.charges] == [
        ("U1", Decimal("0.1"), 2),
        (None, 1, 9),
    ]
    assert len({charge.counter for charge in result.charges}) == 2
    assert ruling(policy, {"qty": 1}, by=None).charges[0].person == "apps"
    assert word(policy, {"qty": 3}) == "deny"


def test_sums_of_two_arguments_are_counted_apart():
    policy = policy_of("name: a, limit: [{sum: fee, max: 9, per: day}, {sum: tip, max: 9, per: day}]")

    fee, tip = ruling(policy, {"fee": 1, "tip": 1}).charges

    assert fee.counter != tip.counter


def test_raising_a_limit_keeps_its_counter():
    low, high = (ruling(policy_of(f"name: a, limit: {{max: {n}, per: day}}")).charges[0] for n in (1, 2))

    assert low.counter == high.counter


@pytest.mark.parametrize(
    ("per", "zone", "now", "start"),
    [
        ("hour", "UTC", "2027-01-06T03:10Z", "2027-01-06T02:10Z"),
        ("day", "Asia/Tokyo", "2027-01-06T16:00Z", "2027-01-07T00:00+09:00"),
        ("day", "America/New_York", "2027-03-14T20:00Z", "2027-03-14T00:00-05:00"),
        ("week", "Asia/Tokyo", "2027-01-06T03:00Z", "2027-01-04T00:00+09:00"),
        ("month", "America/New_York", "2027-03-20T03:00Z", "2027-03-01T00:00-05:00"),
    ],
)
def test_a_period_starts_by_the_policys_clock(per, zone, now, start):
    policy = policy_of(f"name: a, limit: {{max: 1, per: {per}}}", timezone=zone)

    (charge,) = ruling(policy, now=datetime.fromisoformat(now).timestamp()).charges

    assert charge.since == datetime.fromisoformat(start).timestamp()


def test_modes_budgets_and_the_day_are_read_from_the_file():
    policy = policy_of(servers="{Broker: dry-run}", budgets="{total: {dollars: 0.1}}", timezone="Asia/Tokyo")

    assert [policy.mode("BROKER"), policy.mode("bank")] == ["dry-run", "normal"]
    assert policy.budgets.total.dollars == Decimal("0.1")
    assert policy.day_start(NOW) == NOW - 12 * 3600


def test_rules_arguments_and_modes_that_fit_no_tool_are_reported():
    spec = ToolSpec("place_order-0", "", {"properties": {"size_usd": {}}})
    policy = policy_of(
        "name: a, tool: place_order-0, then: deny",
        "name: b, require: {size: 1, size_usd: 1}",
        "name: c, server: [Broker, bnk], tool: [broker/place_order, withdarw, 'del*'], then: deny",
        "name: d, except: {tool: plase_order}, when: {size_usd.amount: 1}, then: allow",
        servers="{brokr: dry-run, broker: read-only}",
    )

    assert list(idle_parts(policy, [Tool(Server("broker", "x"), "place_order", spec, read_only=False)])) == [
        'The server "brokr" is set to dry-run, but no server of that name has tools.',
        'The rule "a" matches no tool.',
        'The rule "b" names the argument "size", which none of its tools has.',
        'The rule "c" names the server "bnk", and there is no such server.',
        'The rule "c" names the tool "withdarw", and there is no such tool.',
        'The rule "d" names the tool "plase_order", and there is no such tool.',
    ]


def test_a_schema_of_an_odd_shape_does_not_stop_the_check_for_idle_rules():
    spec = ToolSpec("quote-0", "", {"properties": 3, "required": True})
    policy = policy_of("name: a, facts: {q: {tool: quote}}, values: {v: q.last * qty}")

    assert list(idle_parts(policy, [Tool(Server("broker", "x"), "quote", spec, read_only=True)])) == [
        'The rule "a" names the argument "qty", which none of its tools has.'
    ]
