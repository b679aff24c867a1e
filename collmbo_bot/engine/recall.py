"""Finds the other turns that a turn should know of."""

import math

from collmbo_bot.core.approvals import Decision
from collmbo_bot.core.turns import PastTurn, TurnContext
from collmbo_bot.engine.history import with_result
from collmbo_bot.engine.outcomes import REFUSALS
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.private_turns import waiting_nearby


def recall(journal: Journal, surface: str, turn_context: TurnContext) -> list[PastTurn]:
    """Oldest first. A person's new message also withdraws their pending cards."""
    lease, request = journal.lease, journal.turn.request
    # A conversation that is only remembered so far back has no head.
    root = "" if turn_context.since else turn_context.posts[0].key
    approvals = ApprovalStore(lease.database)
    just_asked = not (journal.rounds or turn_context.unattended)
    span = (turn_context.since, math.inf)
    found = journal.neighbours(surface, request.conversation, root, span, private=turn_context.private)
    if turn_context.private and just_asked:
        # In private, people answer a card in its thread or outside it, as it comes.
        for conversation, at in waiting_nearby(lease, surface, request):
            found += [t for t in journal.neighbours(surface, conversation, root, (at, at)) if t.at == at]
    theirs = [t.id for t in found if t.under_way and t.requester == request.requester and t.at < request.at]
    if theirs and request.requester and just_asked:
        approvals.withdraw(lease, theirs)
    if turn_context.branched_from:
        trunk, until = turn_context.branched_from
        before = journal.neighbours(surface, trunk, root, (0, until), private=turn_context.private)
        found += [turn for turn in before if turn.at <= until]
    past = sorted({turn.id: turn for turn in found}.values(), key=lambda turn: turn.at)
    if under_way := [turn.id for turn in past if turn.under_way]:
        # A turn records the withdrawal of its card itself, but may not have got to that yet.
        withdrawn = approvals.withdrawn_calls(lease, under_way)
        past = [with_result(turn, withdrawn, REFUSALS[Decision.WITHDRAWN]) for turn in past]
    return past
