"""Finds the other turns that a turn should know of, and withdraws the cards that its message overtakes."""

import math
from dataclasses import replace

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.turns import PastTurn, TurnContext
from collmbo_bot.engine.history import with_result
from collmbo_bot.engine.outcomes import REFUSALS
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.private_turns import waiting_nearby


def past_turns(journal: Journal, surface: str, turn_context: TurnContext) -> list[PastTurn]:
    """Return the other turns of the conversation, and of the one that it branched from. Oldest first."""
    request = journal.turn.request
    # A conversation that is only remembered so far back has no head.
    root = "" if turn_context.since else turn_context.posts[0].key
    span = (turn_context.since, math.inf)
    found = journal.neighbours(surface, request.conversation, root, span, private=turn_context.private)
    if turn_context.private and _just_asked(journal, turn_context):
        # In private, people answer a card in its thread or outside it, as it comes.
        for conversation, at in waiting_nearby(journal.lease, surface, request):
            found += [t for t in journal.neighbours(surface, conversation, root, (at, at)) if t.at == at]
    if turn_context.branched_from:
        trunk, until = turn_context.branched_from
        before = journal.neighbours(surface, trunk, root, (0, until), private=turn_context.private)
        found += [replace(turn, in_trunk=True) for turn in before if turn.at <= until]
    return sorted({turn.id: turn for turn in reversed(found)}.values(), key=lambda turn: turn.at)


def withdraw_cards(
    journal: Journal, turn_context: TurnContext, past: list[PastTurn]
) -> tuple[list[PastTurn], list[str]]:
    """Withdraw the cards that wait only for a person who has written again.

    Returns `past`, with withdrawn calls refused, and the ids of that person's cards that still stand.
    """
    lease, request = journal.lease, journal.turn.request
    if not (under_way := [turn for turn in past if turn.under_way]):
        return past, []
    approvals = ApprovalStore(lease.database)
    # A turn that has moved into private may still have to withdraw a card in the thread that it came from.
    near = [t for t in under_way if not (t.in_trunk and _just_asked(journal, turn_context))]
    theirs = [t.id for t in near if t.requester == request.requester and t.at < request.at]

    def is_overtaken(card: Approval) -> bool:
        return _just_asked(journal, turn_context) and card.waits_only_for(request.requester or "")

    asked = theirs and request.requester and not turn_context.unattended
    standing = approvals.withdraw(lease, theirs, is_overtaken) if asked else []
    if not turn_context.tools_allowed:
        # The model could not act on "cancel that", so even a card that has been approved meanwhile goes.
        while standing:
            approvals.withdraw_unsent(standing.pop())
    # A turn records the withdrawal of its card itself, but may not have got to that yet.
    withdrawn = approvals.withdrawn_calls(lease, [turn.id for turn in under_way])
    return [with_result(turn, withdrawn, REFUSALS[Decision.WITHDRAWN]) for turn in past], standing


def _just_asked(journal: Journal, turn_context: TurnContext) -> bool:
    return not (journal.rounds or turn_context.unattended)
