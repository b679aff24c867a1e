"""What people can only look at: the servers' state, and today's use of the model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from collmbo_bot.core.controls import Spending
from collmbo_bot.core.toolbox import ServerStatus
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.views.blocks import clip, paragraph, pieces

if TYPE_CHECKING:
    from collmbo_bot.guard.controls import Controls
    from collmbo_bot.guard.policy.policy import Policy
    from collmbo_bot.guard.policy.spec import Budget

# Never waits. None until the tools have loaded.
Statuses = Callable[[], Sequence[ServerStatus] | None]

STARTING = phrase("The bot is starting. Open this tab again in a moment.")


_STATES = {
    "connecting": phrase("connecting"),
    "up": phrase("up"),
    "down": phrase("down"),
    "personal": phrase("personal"),
}
_MODES = {"normal": "", "read-only": phrase("read-only"), "dry-run": phrase("dry-run")}


def servers(statuses: Sequence[ServerStatus] | None, policy: Policy) -> list[Json]:
    if statuses is None:
        return [paragraph(STARTING)]
    rows = "\n".join(_server(status, policy.mode(status.server.name)) for status in statuses)
    return [paragraph(piece) for piece in pieces(rows or translate(phrase("No MCP server is configured.")))]


def usage(controls: Controls, person: Person) -> list[Json]:
    policy = controls.gate.policy
    rows = [phrase("You: {usage}", usage=_against(controls.spending(person.id), policy.budgets.per_person))]
    if person.admin:
        rows.append(phrase("Everyone: {usage}", usage=_against(controls.spending(), policy.budgets.total)))
    return [
        paragraph(
            joined("\n", [*rows, phrase("Counted since midnight ({timezone}).", timezone=policy.timezone)])
        )
    ]


def _server(status: ServerStatus, mode: str) -> str:
    count = len(status.tools)
    tools = phrase("1 tool") if count == 1 else phrase("{count} tools", count=f"{count:,}")
    detail = tools if status.state == "up" else clip(status.reason, 200)
    facts = [_STATES[status.state], _MODES[mode], detail]
    return f"{status.server.name}: {', '.join(map(translate, filter(None, facts)))}"


def _against(spent: Spending, budget: Budget) -> str:
    tokens = _out_of(f"{spent.tokens:,}", "" if budget.tokens is None else f"{budget.tokens:,}")
    dollars = _out_of(
        _dollars(spent.dollars), "" if budget.dollars is None else _dollars(float(budget.dollars))
    )
    return phrase("{tokens} tokens, {dollars}", tokens=tokens, dollars=dollars)


def _out_of(used: str, limit: str) -> str:
    return phrase("{used} of {limit}", used=used, limit=limit) if limit else used


def _dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
