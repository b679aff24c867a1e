"""Finds the other turns that a turn should know of."""

import math

from collmbo_bot.core.approvals import Decision
from collmbo_bot.core.turns import PastTurn, Scene
from collmbo_bot.engine.history import with_result
from collmbo_bot.engine.outcomes import REFUSALS
from collmbo_bot.store.approvals import Approvals
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.private_turns import waiting_nearby


def recall(journal: Journal, surface: str, scene: Scene) -> list[PastTurn]:
    """Oldest first. A person's new message also withdraws their pending cards."""
    request, root = journal.turn.request, scene.posts[0].key
    past = journal.neighbours(surface, request.conversation, root, (scene.since, math.inf))
    if scene.private and not (journal.rounds or scene.unattended):
        # In private, people answer a card in its thread or outside it, as it comes.
        for conversation, at in waiting_nearby(journal.lease, surface, request):
            nearby = [t for t in journal.neighbours(surface, conversation, root, (at, at)) if t.at == at]
            past = sorted({turn.id: turn for turn in (*past, *nearby)}.values(), key=lambda turn: turn.at)
    theirs = [t.id for t in past if t.under_way and t.requester == request.requester and t.at < request.at]
    if theirs and request.requester and not journal.rounds and not scene.unattended:
        # Each of those turns will record this itself, but not before this one has spoken.
        withdrawn = Approvals(journal.lease.database).withdraw(journal.lease, theirs)
        past = [with_result(turn, withdrawn, REFUSALS[Decision.WITHDRAWN]) for turn in past]
    if scene.branched_from:
        trunk, until = scene.branched_from
        before = [
            t
            for t in journal.neighbours(surface, trunk, root, (0, until), private=scene.private)
            if t.at <= until
        ]
        past = sorted({turn.id: turn for turn in (*past, *before)}.values(), key=lambda turn: turn.at)
    return past
