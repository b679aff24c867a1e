import json

from collmbo_bot.core.turns import Person
from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.guard.policy.rulings import CallSummary

# Wednesday 2027-01-06, 03:00 UTC.
NOW = 1799204400.0
ALICE = Person("U1", "alice", groups=frozenset({"traders", "S0123ABCD"}))
BOB = Person("U2", "bob")


def policy_of(*rules, **sections):
    """Each rule is the inside of a flow mapping, or a dict."""
    texts = [json.dumps(rule) if isinstance(rule, dict) else f"{{{rule}}}" for rule in rules]
    rest = "".join(f"\n{key}: {value}" for key, value in sections.items())
    return load_policy(f"rules: [{', '.join(texts)}]{rest}")


def ruling(policy, arguments=None, *, by=ALICE, tool="place_order", server="broker", channel="C1", now=NOW):
    return policy.rule_on(
        CallSummary(server, tool, tool.startswith("get"), arguments or {}, by, channel), now
    )


def word(policy, arguments=None, **facts):
    verdict = ruling(policy, arguments, **facts).verdict
    return verdict and type(verdict).__name__.lower()
