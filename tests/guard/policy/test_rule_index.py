import json
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from collmbo_bot.guard.policy.arguments import Arguments
from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.guard.policy.rule_index import RuleIndex
from collmbo_bot.guard.policy.rulings import CallSummary

WHEN = [
    *(
        {"symbol": wanted}
        for wanted in ("BTC", ["ETH", "btc"], "7203", 5, True, ["BTC", 5], {"pattern": "^B"})
    ),
    {"symbol": {"enum": ["BTC"], "minLength": 2}},
    {"symbol": {"not": {"const": "BTC"}}},
    {"order.symbol": "BTC"},
    {"side": "buy", "symbol": "ETH"},
]
RULES = load_policy(
    json.dumps({"rules": [{"name": f"R{n}", "when": when, "then": "deny"} for n, when in enumerate(WHEN)]})
).rules
SHORTLIST = RuleIndex(RULES, "broker", "order", read_only=False)

names = st.sampled_from(["symbol", "Symbol", "side", "order", "order.symbol"])
scalars = st.sampled_from(
    ["BTC", " btc", "ＢＴＣ", "ETH", "buy", "SOL", "", "-", "7203", "7203.0", 7203, 5, True, None]
)
values = scalars | st.lists(scalars, max_size=1) | st.dictionaries(names, scalars, max_size=2)


@settings(max_examples=500)
@given(st.dictionaries(names, values, max_size=3))
def test_no_rule_that_may_apply_is_passed_over(raw):
    arguments, facts = Arguments(raw), CallSummary("broker", "order", False, raw, None, "C1")

    kept = [rule for rule, _ in SHORTLIST.for_call(arguments)]

    assert all(
        rule in kept or rule.applies(facts, arguments, [], datetime.now(UTC)) is False for rule in RULES
    )


def test_the_rules_for_other_symbols_are_not_looked_at():
    kept = {rule.spec.name for rule, _ in SHORTLIST.for_call(Arguments({"symbol": "SOL"}))}

    assert not kept & {"R0", "R1"}
