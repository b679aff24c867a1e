"""What people can only look at: the servers' state, and today's use of the model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from collmbo_bot.core.controls import Spending
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.slack.blocks import clip, paragraph, pieces

if TYPE_CHECKING:
    from collmbo_bot.guard.controls import Controls
    from collmbo_bot.guard.policy.policy import Policy
    from collmbo_bot.guard.policy.spec import Budget
    from collmbo_bot.tools.toolbox import ServerStatus

# Never waits. None until the tools have loaded.
Statuses = Callable[[], "Sequence[ServerStatus] | None"]

STARTING = "The bot is starting. Open this tab again in a moment."


def servers(statuses: Sequence[ServerStatus] | None, policy: Policy) -> list[Json]:
    if statuses is None:
        return [paragraph(STARTING)]
    rows = "\n".join(_server(status, policy.mode(status.server.name)) for status in statuses)
    return [paragraph(piece) for piece in pieces(rows or "No MCP server is configured.")]


def usage(controls: Controls, person: Person) -> list[Json]:
    policy = controls.gate.policy
    rows = [f"You: {_against(controls.spending(person.id), policy.budgets.per_person)}"]
    if person.admin:
        rows.append(f"Everyone: {_against(controls.spending(), policy.budgets.total)}")
    return [paragraph("\n".join([*rows, f"Counted since midnight ({policy.timezone})."]))]


def _server(status: ServerStatus, mode: str) -> str:
    count = len(status.tools)
    detail = f"{count:,} tool{'s' * (count != 1)}" if status.state == "up" else clip(status.reason, 200)
    facts = [status.state, "" if mode == "normal" else mode, detail]
    return f"{status.server.name}: {', '.join(filter(None, facts))}"


def _against(spent: Spending, budget: Budget) -> str:
    tokens = "" if budget.tokens is None else f" of {budget.tokens:,}"
    dollars = "" if budget.dollars is None else f" of {_dollars(float(budget.dollars))}"
    return f"{spent.tokens:,}{tokens} tokens, {_dollars(spent.dollars)}{dollars}"


def _dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
