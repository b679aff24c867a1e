"""Conditions on `turns` that relate a turn to the messages which its asker has written since."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.turns import Turn
from collmbo_bot.store.tables import approvals, rounds, turns

later, _earlier, _newest = turns.alias("later"), turns.alias("earlier"), turns.alias("newest")


@dataclass(frozen=True)
class LaterMessage:
    """A message of a turn's asker that is newer than that turn, and has no answer yet."""

    turn: Turn
    # It waits for that turn to end, so it can go on with its work.
    waits: bool


def _is_message(turn: sa.FromClause) -> sa.ColumnElement[Any]:
    kind: sa.ColumnElement[str] = sa.type_coerce(turn.c.cause, sa.JSON)["kind"].as_string()
    return kind == "message"


def _is_askers_next(first: sa.FromClause, second: sa.FromClause) -> sa.ColumnElement[bool]:
    return sa.and_(
        first.c.surface == second.c.surface, first.c.requester == second.c.requester, first.c.at < second.c.at
    )


def _ways_to_follow(first: sa.FromClause, second: sa.FromClause) -> list[sa.ColumnElement[bool]]:
    """The second is in the first's conversation, or in the thread under its message, as in a DM."""
    under = (second.c.conversation == first.c.key) & first.c.moved_from.is_(None)
    return [second.c.conversation == first.c.conversation, under]


def running_before(message: sa.FromClause) -> list[sa.Select[*tuple[Any, ...]]]:
    """Select the cause of the asker's running turn that a message must wait for. Each query has an index."""
    running = sa.select(_earlier.c.cause).where(
        _is_askers_next(_earlier, message), _earlier.c.state == "running", _is_message(_earlier)
    )
    return [running.where(way, _is_message(message)) for way in _ways_to_follow(_earlier, message)]


LATER_WAITS = sa.and_(
    _is_askers_next(turns, later),
    later.c.state == "queued",
    _is_message(later),
    # Redundant, but it has an index.
    later.c.conversation.in_([turns.c.conversation, turns.c.key]),
    sa.or_(*_ways_to_follow(turns, later)),
)
# People answer a card where they asked, or one level above or below. A conversation's threads are "NAME:thread".
_NEAR_CARD = sa.or_(
    later.c.conversation == turns.c.conversation,
    later.c.conversation == turns.c.moved_from,
    later.c.moved_from == turns.c.conversation,
    later.c.moved_from == turns.c.moved_from,
    later.c.conversation.startswith(turns.c.conversation + ":"),
    turns.c.conversation.startswith(later.c.conversation + ":"),
)
# A message whose turn has failed, or was turned away, is dealt with by the answer to a newer one.
_ANSWERED_SINCE = (
    sa.exists()
    .where(
        _is_askers_next(later, _newest),
        _newest.c.conversation == later.c.conversation,
        _newest.c.state == "done",
        rounds.c.turn_id == _newest.c.id,
    )
    .correlate(later)
)
LATER_IS_UNANSWERED = sa.and_(
    # Compared as an expression, or SQLite would search all of the surface's turns, and not just the newer ones.
    later.c.surface + "" == turns.c.surface,
    later.c.requester == turns.c.requester,
    later.c.at > turns.c.at,
    (later.c.state != "done") | sa.type_coerce(later.c.cause, sa.JSON)["unanswered"].as_boolean(),
    # A card of its own is an answer.
    later.c.card.is_(None),
    _is_message(later),
    _NEAR_CARD,
    ((later.c.state != "paused") & (later.c.state != "done")) | ~_ANSWERED_SINCE,
)

_WAITS_FOR_ASKERS_TURN = sa.or_(*(query.correlate(turns).exists() for query in running_before(turns)))
_CARD_IS_APPROVED = sa.exists().where(
    approvals.c.id == turns.c.card,
    approvals.c.decision == "approved",
    approvals.c.expires_at > sa.bindparam("now"),
)
# A message waits for its author's running turn, and an approved card for the answer to its asker's message.
# Unlike AND, CASE is sure to skip the searches that do not apply.
ASKER_IS_FREE = sa.case(
    (turns.c.state == "queued", ~_WAITS_FOR_ASKERS_TURN),
    ((turns.c.state != "parked") | turns.c.stopped, sa.true()),
    (_CARD_IS_APPROVED, ~sa.exists().where(LATER_IS_UNANSWERED).correlate(turns)),
    else_=sa.true(),
)
