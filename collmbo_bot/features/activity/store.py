"""Reads turns back, whole or as a list, and stores feedback on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.messages import Usage
from collmbo_bot.core.records import PromptPart, RoundRecord, digest_of, message_digest
from collmbo_bot.core.turns import Round
from collmbo_bot.features.memory.store import NoteStore
from collmbo_bot.store import prompt_texts, usage
from collmbo_bot.store.approvals import cards_of
from collmbo_bot.store.database import Database
from collmbo_bot.store.journal import FORGOTTEN_AT_ONCE, REMEMBERED_TURNS, last_model, load_rounds
from collmbo_bot.store.tables import calls, feedback, rounds, summaries, turns

_AT_ONCE = 500
_ABOUT = sa.select(
    *turns.c["id", "at", "surface", "conversation", "moved_from", "channel", "requester", "state", "stopped"]
)
# A message that was not for the bot, or a plain post, leaves a turn with nothing to tell.
_HAS_WORKED = (turns.c.state != "done") | turns.c.stopped | sa.exists().where(rounds.c.turn_id == turns.c.id)


@dataclass(frozen=True)
class Feedback:
    person: str
    good: bool
    comment: str | None


@dataclass(frozen=True)
class TurnOverview:
    id: str
    at: float
    person: str | None
    channel: str
    state: str
    # One for each round. None for a round that was stored before there were records.
    records: Sequence[RoundRecord | None]
    calls: int
    failed_calls: int
    feedback: Sequence[Feedback]

    @property
    def usage(self) -> Usage | None:
        known = [each.usage for each in self.records if each]
        return sum(known, Usage()) if known else None

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(each.model for each in self.records if each and each.model))

    @property
    def seconds(self) -> float | None:
        """From the message to the model's last word, with any wait for a person."""
        last = self.records[-1] if self.records else None
        return max(0, last.at + last.seconds - self.at) if last else None


@dataclass(frozen=True)
class TurnDetails:
    overview: TurnOverview
    rounds: Sequence[Round]
    cards: Sequence[Approval]
    # What the parts of its prompts name, by digest, as far as that is still stored.
    texts: dict[str, str]
    quoted_rounds: dict[str, Round]


@dataclass(frozen=True)
class TurnFilter:
    since: float | None = None
    until: float | None = None
    person: str | None = None
    channel: str | None = None
    # "good", "bad" or "any".
    feedback: str | None = None


def latest(database: Database, count: int, wanted: TurnFilter) -> list[TurnOverview]:
    """Return the newest turns that match, newest first."""
    rated = sa.select(feedback.c.turn_id)
    rated = rated if wanted.feedback == "any" else rated.where(feedback.c.good == (wanted.feedback == "good"))
    conditions = [
        (wanted.since, turns.c.at >= (wanted.since or 0)),
        (wanted.until, turns.c.at < (wanted.until or 0)),
        (wanted.person, turns.c.requester == wanted.person),
        (wanted.channel, turns.c.channel == wanted.channel),
        (wanted.feedback, turns.c.id.in_(rated)),
    ]
    query = _ABOUT.where(*(condition for given, condition in conditions if given is not None), _HAS_WORKED)
    with database.read() as connection:
        rows = connection.execute(query.order_by(turns.c.at.desc()).limit(count)).all()
        batches = (rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE))
        return [each for batch in batches for each in _overviews(connection, batch)]


def overview(database: Database, turn_id: str) -> TurnOverview | None:
    with database.read() as connection:
        return _overviews(connection, [row])[0] if (row := _turn(connection, turn_id)) else None


def details(database: Database, turn_id: str) -> TurnDetails | None:
    # Not at the top, since the bot connects to Slack before it loads the engine.
    from collmbo_bot.features.memory.prompt import with_notes

    with database.read() as connection:
        if not (row := _turn(connection, turn_id)):
            return None
        (about,) = _overviews(connection, [row])
        parts = [part for record in about.records if record for part in record.parts]
        made = load_rounds(connection, [turn_id, *_quoted_turns(connection, row, parts)], with_media=False)
        cards, texts = cards_of(connection, turn_id), _texts(connection, row, parts)
    notes = NoteStore(lambda: database)
    return TurnDetails(
        about,
        # A turn that is at work may have gained a round since its overview was read.
        made[turn_id][: len(about.records)],
        cards,
        {digest: with_notes(text, notes) for digest, text in texts.items()},
        {message_digest(each.message): each for some in made.values() for each in some},
    )


def rate(database: Database, turn_id: str, person: str, good: bool, zone: tzinfo) -> None:
    """Store a rating, in place of the person's last one. It counts towards the turn's own day and asker."""
    theirs = (feedback.c.turn_id == turn_id) & (feedback.c.person == person)
    with database.write() as transaction:
        if not (turn := transaction.execute(_ABOUT.where(turns.c.id == turn_id).with_for_update()).first()):
            return
        before = transaction.scalar(sa.select(feedback.c.good).where(theirs))
        if before != good:
            transaction.execute(feedback.delete().where(theirs))
            transaction.execute(feedback.insert(), {"turn_id": turn_id, "person": person, "good": good})
            change = usage.Totals(good=good - (before is True), bad=(not good) - (before is False))
            bucket = usage.Bucket.of(
                turn.at, zone, turn.requester, turn.channel, last_model(transaction, turn_id)
            )
            usage.add([(bucket, change)]).run(transaction)


def comment(database: Database, turn_id: str, person: str, text: str) -> bool:
    """Add words to the person's rating. Returns False if that is gone."""
    update = feedback.update().where(feedback.c.turn_id == turn_id, feedback.c.person == person)
    with database.write() as transaction:
        return bool(transaction.execute(update.values(comment=text)).rowcount)


def _turn(connection: sa.Connection, turn_id: str) -> sa.Row[Any] | None:
    return connection.execute(_ABOUT.where(turns.c.id == turn_id)).first() if turn_id.isprintable() else None


def _texts(connection: sa.Connection, turn: sa.Row[Any], parts: Sequence[PromptPart]) -> dict[str, str]:
    """Return the stored texts and summaries that these parts name, by digest."""
    wanted = {part.digest for part in parts if part.role != "assistant"} - {""}
    texts = prompt_texts.find(connection, wanted)
    if wanted - texts.keys():
        here = summaries.c.conversation.in_([turn.conversation, turn.moved_from or ""])
        stored = connection.scalars(sa.select(summaries.c.summary).where(here))
        texts |= {digest_of(each.message): each.message for each in stored}
    return texts


def _quoted_turns(connection: sa.Connection, turn: sa.Row[Any], parts: Sequence[PromptPart]) -> list[str]:
    """Return the ids of the turns whose rounds its prompts may have held."""
    if not any(part.role == "assistant" for part in parts):
        return []
    here = sa.select(turns.c.id).where(
        turns.c.surface == turn.surface, turns.c.conversation.in_([turn.conversation, turn.moved_from or ""])
    )
    before = (
        here.where(turns.c.at < turn.at)
        .order_by(turns.c.at.desc())
        .limit(REMEMBERED_TURNS + FORGOTTEN_AT_ONCE)
    )
    # Those that were answered while it waited for a card.
    after = here.where(turns.c.at > turn.at).order_by(turns.c.at).limit(20)
    # The message that heads a thread in a DM is a turn of the DM itself.
    head = sa.select(turns.c.id).where(turns.c.surface == turn.surface, turns.c.key == turn.conversation)
    return [each for query in (before, after, head) for each in connection.scalars(query) if each != turn.id]


def _overviews(connection: sa.Connection, rows: Sequence[sa.Row[Any]]) -> list[TurnOverview]:
    def by_turn(query: sa.Select[*tuple[Any, ...]], table: sa.Table) -> dict[str, list[sa.Row[Any]]]:
        found, ids = defaultdict(list), [row.id for row in rows]
        for each in connection.execute(query.add_columns(table.c.turn_id).where(table.c.turn_id.in_(ids))):
            found[each.turn_id].append(each)
        return found

    records = by_turn(sa.select(rounds.c.record).order_by(rounds.c.number), rounds)
    made = by_turn(sa.select(calls.c.call, calls.c.result), calls)
    ratings = by_turn(sa.select(*feedback.c["person", "good", "comment"]), feedback)
    return [
        TurnOverview(
            row.id,
            row.at,
            row.requester,
            row.channel,
            "stopped" if row.stopped else row.state,
            [each.record for each in records[row.id]],
            len(made[row.id]),
            sum(usage.has_failed(replace(each.call, result=each.result)) for each in made[row.id]),
            [Feedback(each.person, each.good, each.comment) for each in ratings[row.id]],
        )
        for row in rows
    ]
