"""The tool with which the model withdraws a card that the asker's new message has left standing."""

import json
from collections.abc import Callable

from collmbo_bot.core.approvals import WITHDRAW_CARD, Approval
from collmbo_bot.core.toolbox import Caller, LocalTool, contained_read
from collmbo_bot.core.tools import Json, Outcome, Result, ToolSpec
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.database import Database

_SPEC = ToolSpec(
    WITHDRAW_CARD,
    "Withdraw the asker's earlier calls that await approval, if they now cancel or change them. Else those still run.",
    {"type": "object", "properties": {"id": {"type": "string", "description": "Only if asked for"}}},
)
_ARGUMENTS_SHOWN = 300


def withdraw_tool(database: Callable[[], Database]) -> LocalTool:
    def run(arguments: Json, caller: Caller) -> Result:
        store, here = ApprovalStore(database()), caller.context.turn_context
        ids = [arguments["id"]] if arguments.get("id") in here.open_cards else here.open_cards
        if not ids:
            return Result(Outcome.FAILED, "The asker has no card waiting here.")
        if len(ids) > 1:
            known = {call.id for call in caller.context.earlier}
            cards = [_described(card, known) for id in ids if (card := store.get(id))]
            return Result(Outcome.FAILED, "\n".join(["None is withdrawn yet. Give the id of one:", *cards]))
        if store.withdraw_unsent(ids[0]):
            return Result(Outcome.OK, "Withdrawn. Nothing on that card is sent.")
        return Result(Outcome.FAILED, "That card is closed already.")

    # It counts as a read, for taking a request back needs nobody's approval.
    # It is offered whether or not a card waits, or each card would change the start of the cached prompt twice.
    return contained_read(_SPEC, run, offered=lambda here: bool(here.requester) and not here.unattended)


def _described(card: Approval, known: set[str]) -> str:
    """Say what the card holds, as far as this conversation knows its calls."""
    if not all(call.id in known for call in card.calls):
        return f"{card.id}: the card of a request that moved into private"
    calls = (f"{c.tool} {json.dumps(c.arguments, ensure_ascii=False)[:_ARGUMENTS_SHOWN]}" for c in card.calls)
    return f"{card.id}: {'; '.join(calls)}"
