"""The steps of a turn: its rounds, its calls and their results."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import TypeVar

import sqlalchemy as sa

from collmbo_bot.core.messages import AssistantMessage, Usage
from collmbo_bot.core.ram_budget import LARGE_BYTES
from collmbo_bot.core.records import QuotedText, RoundRecord
from collmbo_bot.core.tools import BUILT_IN, CONVERSATION, READER, Outcome, Result
from collmbo_bot.core.turns import Call, PastTurn, Person, Round
from collmbo_bot.store import prompt_texts, usage
from collmbo_bot.store.database import Database, Transaction, close_if_bulky
from collmbo_bot.store.lease import Lease, Stopped
from collmbo_bot.store.tables import ID_PATTERN, calls, rounds, turns
from collmbo_bot.store.writes import WHERE_MARKER, Write, insert_sql

T = TypeVar("T")

REMEMBERED_TURNS = 300
# Older turns are forgotten this many at a time, since each change to a prompt's start voids its cache and summary.
FORGOTTEN_AT_ONCE = 50
REMEMBERED_WRITES = 300
_UNDER_WAY = ("parked", "running")
_IN_PRIVATE = Round(0, AssistantMessage("[Answered in private. Nothing of that is known here.]"))
_READ_AGAIN = "Left out, since messages may have changed. Read it again if you need it."

_about = sa.select(
    turns.c.id,
    turns.c.key,
    turns.c.at,
    turns.c.requester,
    turns.c.state,
    turns.c.conversation,
    turns.c.moved_from,
).where(turns.c.surface == sa.bindparam("surface"))
_conversation = sa.bindparam("conversation", type_=sa.Text)
_in_span = _about.where(turns.c.at.between(sa.bindparam("since"), sa.bindparam("until")))
_in_conversation = _in_span.where(turns.c.conversation == _conversation)
_COUNT = sa.select(sa.func.count()).select_from(_in_conversation.subquery())
_NEIGHBOURS = sa.union(
    _in_conversation.order_by(turns.c.at.desc()).limit(sa.bindparam("most")).subquery().select(),
    _in_span.where(turns.c.moved_from == _conversation),
    _about.where(turns.c.key == sa.bindparam("root")),
    _about.where(turns.c.id == sa.bindparam("root")),
)
_ids = sa.bindparam("ids", expanding=True, type_=sa.Text)
_ROUNDS = (
    sa.select(*rounds.c["turn_id", "number", "message", "cut_short"])
    .where(rounds.c.turn_id.in_(_ids))
    .order_by(rounds.c.number)
)
_CALLS = (
    sa.select(calls.c.turn_id, calls.c.round, calls.c.call, calls.c.sent, calls.c.result)
    .where(calls.c.turn_id.in_(_ids))
    .order_by(calls.c.position)
)
_own, _here = turns.alias("own"), turns.alias("here")
_IN_CONVERSATION = sa.select(_here.c.id).where(
    _here.c.surface == sa.select(_own.c.surface).where(_own.c.id == sa.bindparam("turn")).scalar_subquery(),
    _here.c.conversation == _conversation,
)
_SENT = (
    sa.select(calls.c.call, calls.c.result)
    .join_from(calls, turns)
    .where(
        calls.c.sent, turns.c.id.in_(_IN_CONVERSATION.union(sa.select(_own.c.id).where(_own.c.id.in_(_ids))))
    )
    .order_by(turns.c.at.desc())
    .limit(REMEMBERED_WRITES)
)
_INSERT_ROUND = insert_sql(rounds, rounds.c.keys(), "ON CONFLICT DO NOTHING")
_INSERT_CALL = insert_sql(calls, (c.name for c in calls.c if c.name not in ("media", "whole_text")))
# Without the turn, PostgreSQL may scan all calls for those of a joined write.
_END_CALL = (
    "UPDATE calls SET result = :result, media = :media, whole_text = :whole_text "
    f"{WHERE_MARKER} AND turn_id = :turn AND id = :call_id"
)
_UPDATE_CALL = calls.update().where(calls.c.id == sa.bindparam("call_id"))


class Journal:
    """Stores and reads one turn's rounds and calls. `rounds` mirrors what is stored."""

    def __init__(self, lease: Lease, zone: tzinfo = UTC) -> None:
        """`zone` is the one whose days the totals of usage go by."""
        self.lease = lease
        # The model that made the last round. Its calls count towards that model's totals.
        self._zone, self._model = zone, ""
        self.turn = lease.turn
        self.rounds: list[Round] = []
        # Nested calls are added by the threads of the calls that make them.
        self._changing = threading.Lock()
        self._unstored: list[dict[str, object]] = []
        self._unstored_size = 0
        # Of other turns. A leg that asks the model early reads its conversation twice.
        self._rounds_of_ended: dict[str, list[Round]] = {}
        # Who asked, for receipts. A leg that reads its context sets this afresh.
        self.requester: Person | None = None
        if self.turn.lease > 1:
            asker = sa.select(calls.c.requester).where(calls.c.turn_id == self.turn.id).limit(1)
            self.requester = lease.read(lambda connection: connection.scalar(asker))
            stored = lease.read(lambda connection: load_rounds(connection, [self.turn.id], with_media=True))
            self.rounds = stored[self.turn.id]
            self._model = lease.read(lambda connection: last_model(connection, self.turn.id))

    def neighbours(
        self, surface: str, conversation: str, root: str, span: tuple[float, float], *, private: bool = False
    ) -> list[PastTurn]:
        """A conversation's other turns, oldest first. The turn with `root` as its key or id counts wherever it ran.

        Of a turn that has moved away into private, only that fact is given, unless it is this person's
        own and what is recalled is for their `private` use.
        """
        where = {
            "surface": surface,
            "conversation": conversation,
            "root": root,
            "since": span[0],
            "until": span[1],
        }

        asker = self.turn.request.requester

        def work(connection: sa.Connection) -> list[PastTurn]:
            found = connection.execute(_NEIGHBOURS, where | {"most": REMEMBERED_TURNS}).all()
            if len(found) >= REMEMBERED_TURNS:
                beyond = max(connection.execute(_COUNT, where).scalar_one() - REMEMBERED_TURNS, 0)
                most = REMEMBERED_TURNS + beyond % FORGOTTEN_AT_ONCE
                found = connection.execute(_NEIGHBOURS, where | {"most": most}).all()
            rows = [row for row in found if row.id != self.turn.id]
            open_ids = {
                row.id
                for row in rows
                if not row.moved_from
                or row.conversation == conversation
                or (private and row.requester == asker)
            }
            done = dict(self._rounds_of_ended)
            if wanted := [*open_ids - done.keys()]:
                loaded = load_rounds(connection, wanted, with_media=False)
                done |= {id: loaded[id] for id in wanted}
            self._rounds_of_ended = {r.id: done[r.id] for r in rows if r.state == "done" and r.id in done}
            return [
                PastTurn(row.id, row.key, row.at, row.requester, row.state in _UNDER_WAY, tuple(done[row.id]))
                if row.id in open_ids
                else PastTurn(row.id, row.key, row.at, row.requester, row.state in _UNDER_WAY, (_IN_PRIVATE,))
                for row in sorted(rows, key=lambda row: row.at)
            ]

        return self.lease.read(work)

    def sent_writes(self, other_turns: Sequence[str]) -> list[Call]:
        """Return the latest writes that were sent in this conversation or by those turns, as they stand now."""
        where = {"turn": self.turn.id, "conversation": self.turn.request.conversation, "ids": other_turns}
        rows = self.lease.read(lambda connection: connection.execute(_SENT, where).all())
        return [replace(row.call, sent=True, result=row.result) for row in rows]

    def add(
        self, new: Round, charge: Write, record: RoundRecord | None = None, texts: Sequence[QuotedText] = ()
    ) -> None:
        """Store a round. Its `charge` to the day's spending is stored with it, and only once."""
        turn_id = self.turn.id
        row = {"turn_id": turn_id, "number": new.number, "message": new.message, "cut_short": new.cut_short}
        row["record"] = record
        self._model = record.model if record else ""
        bucket = self._bucket(self._model)
        amounts = usage.of_request(bucket, record.usage if record else Usage(), new.calls)
        amounts += self._first_request(bucket)
        call_rows = [
            self._call_row(call, new.number, position, valid=call.result is None)
            for position, call in enumerate(new.calls)
        ]
        own = Write(rounds, _INSERT_ROUND, [row]), Write(calls, _INSERT_CALL, call_rows)
        self.lease.write_all([*own, charge, prompt_texts.keep(turn_id, texts), usage.add(amounts)])
        self.rounds.append(new)

    def count(self, model: str, used: Usage, *charges: Write) -> None:
        """Add a model request that made no round to the totals: by default, to those of the last round's model.

        Its `charges` to the day's spending are stored in the same transaction.
        """
        counted = usage.add(usage.of_request(self._bucket(model or self._model), used))

        def work(transaction: Transaction) -> None:
            for each in (*charges, counted):
                each.run(transaction)

        self.lease.write(work)

    def count_failure(self, model: str, used: Usage) -> None:
        """Add a request that failed to the totals, and its turn too if that ends without a round."""
        bucket = self._bucket(model)
        amounts = [*usage.of_request(bucket, used), *self._first_request(bucket)]
        self.lease.write(usage.add(amounts).run)

    def add_nested(self, ended: Sequence[Call], also: Callable[[Transaction], None]) -> None:
        """Store calls that a call of the last round has made. `also` runs in the same transaction, and only once."""
        last = self.rounds[-1]
        first, *others = (
            self._call_row(call, last.number, position, valid=True)
            for position, call in enumerate(ended, len(last.calls) + len(last.nested))
        )

        def work(transaction: Transaction) -> None:
            if self.lease.database.insert_new(transaction, calls, first):
                Write(calls, _INSERT_CALL, others).run(transaction)
                also(transaction)
                usage.add(usage.of_request(self._bucket(self._model), Usage(), ended)).run(transaction)

        self.lease.write(work)
        with self._changing:
            self.rounds[-1] = replace(self.rounds[-1], nested=(*self.rounds[-1].nested, *ended))

    def intend(self, batch: Sequence[Call], objection: Callable[[Transaction], T | None]) -> T | None:
        """Record that these calls are about to be sent, unless there is an objection, which is returned.

        After a crash, this is all that says that a write may have run.
        """

        def work(transaction: Transaction) -> T | None:
            if self.lease.is_stopped(transaction):
                raise Stopped
            found = objection(transaction)
            rows = [{"call_id": call.id, "sent": True, "call": call} for call in batch if not call.read_only]
            if found is None and rows:
                transaction.execute(_UPDATE_CALL, rows)
            return found

        if (found := self.lease.write(work)) is None:
            for call in batch:
                self._mirror(replace(call, sent=not call.read_only))
        return found

    def finish(self, call: Call, ending: Callable[[Transaction], Result], whole_text: str | None) -> Call:
        """Store the result that `ending` gives, and return the call with it.

        `whole_text` is for a result whose text has been cut.
        """

        def work(transaction: Transaction) -> Result:
            result = ending(transaction)
            close_if_bulky(transaction, _size_of_bulk(result, whole_text))
            # The facts of a call that was not sent are stored here, for `collmbo policy replay`.
            facts = {"call": replace(call, result=None)} if call.assessment and call.assessment.facts else {}
            usage.add_failure(transaction, self._bucket(self._model), replace(call, result=result))
            transaction.execute(_UPDATE_CALL, _result_row(call, result, whole_text) | facts)
            prompt_texts.link_result(transaction, self.turn.id, call.id, _quoted(call, result))
            return result

        return self._mirror(replace(call, result=self.lease.write(work)))

    def finish_later(self, call: Call, result: Result, whole_text: str | None) -> Call:
        """Like `finish`, but `flush` stores it, with the round's others.

        Only for a read that has succeeded, which a crash may simply repeat.
        """
        bulk = _size_of_bulk(result, whole_text)
        # A large one has room in memory only until this returns. One that quotes others is linked to them.
        if _quoted(call, result) or bulk > LARGE_BYTES:
            return self.finish(call, lambda _: result, whole_text)
        self._unstored.append(_result_row(call, result, whole_text) | {"turn": self.turn.id})
        self._unstored_size += len(result.text) + bulk
        # They go in one statement, which takes several times their size in memory.
        if self._unstored_size > LARGE_BYTES:
            self.flush()
        return self._mirror(replace(call, result=result))

    def bulk_size(self) -> int:
        """Return how many bytes the turn's whole texts and media take in the store."""
        sizes = [
            sa.func.sum(sa.func.length(sa.cast(c, sa.Text))) for c in (calls.c.whole_text, calls.c.media)
        ]
        query = sa.select(*sizes).where(calls.c.turn_id == self.turn.id)
        return sum(size or 0 for size in self.lease.read(lambda connection: connection.execute(query).one()))

    def flush(self) -> None:
        if rows := self._unstored:
            self.lease.write_all([Write(calls, _END_CALL, rows)])
            self._unstored, self._unstored_size = [], 0

    def _bucket(self, model: str) -> usage.Bucket:
        request, now = self.turn.request, self.lease.database.clock.now()
        return usage.Bucket.of(now, self._zone, request.requester, request.channel, model)

    def _first_request(self, bucket: usage.Bucket) -> list[tuple[usage.Bucket, usage.Totals]]:
        """A turn counts once, with its first request to the model."""
        return [] if self.rounds or self.turn.leg else [(bucket, usage.Totals(turns=1))]

    def _mirror(self, changed: Call) -> Call:
        with self._changing:
            last = self.rounds[-1]
            self.rounds[-1] = replace(
                last, calls=tuple(changed if c.id == changed.id else c for c in last.calls)
            )
        return changed

    def _call_row(self, call: Call, number: int, position: int, *, valid: bool) -> dict[str, object]:
        return {
            "id": call.id,
            "turn_id": self.turn.id,
            "round": number,
            "position": position,
            "requester": self.requester,
            "valid": valid,
            "call": replace(call, result=None) if call.result else call,
            "sent": False,
            "result": call.result and _kept(call, call.result),
        }


def _kept(call: Call, result: Result) -> Result:
    """Return the result without its text if that is a copy of the conversation, whose messages can be deleted.

    Results pass through here as they are read, too, since an earlier release stored such copies.
    """
    is_copy = call.tool == READER and call.server == BUILT_IN and call.arguments.get("id") == CONVERSATION
    return replace(result, text=_READ_AGAIN) if is_copy and result.outcome is Outcome.OK else result


def _quoted(call: Call, result: Result) -> list[tuple[str, str | None]]:
    """Return the posts that a result quotes, and the ids of the results that a built-in read made it from."""
    reads_by_id = call.server == BUILT_IN and call.read_only and result.is_answer
    ids = set(ID_PATTERN.findall(json.dumps(call.arguments))) if reads_by_id else ()
    return [*result.posts, *((id, None) for id in ids)]


def _size_of_bulk(result: Result, whole_text: str | None) -> int:
    return len(whole_text or "") + sum(len(media.base64) for media in result.media)


def _result_row(call: Call, result: Result, whole_text: str | None) -> dict[str, object]:
    bulk = {"media": result.media or None, "whole_text": whole_text}
    return {"call_id": call.id, "result": replace(_kept(call, result), media=(), posts=()), **bulk}


def result_text(database: Database, call_id: str) -> str | None:
    """All of a result's text, whosever it is."""
    if not call_id.isprintable():
        return None
    with database.read() as connection:
        row = connection.execute(
            sa.select(calls.c.call, calls.c.whole_text, calls.c.result).where(calls.c.id == call_id)
        ).first()
        close_if_bulky(connection, len(row.whole_text or "") if row else 0)
    return str(row.whole_text or _kept(row.call, row.result).text) if row and row.result else None


def last_model(connection: sa.Connection, turn_id: str) -> str:
    query = sa.select(rounds.c.record).where(rounds.c.turn_id == turn_id).order_by(rounds.c.number.desc())
    record = connection.scalar(query.limit(1))
    return record.model if record else ""


def load_rounds(
    connection: sa.Connection, turn_ids: Sequence[str], *, with_media: bool
) -> dict[str, list[Round]]:
    made: dict[tuple[str, int], list[Call]] = defaultdict(list)
    for row in connection.execute(
        _CALLS.add_columns(calls.c.media) if with_media else _CALLS, {"ids": turn_ids}
    ):
        result = row.result and _kept(row.call, row.result)
        if with_media and row.media:
            result = replace(result, media=row.media)
        made[row.turn_id, row.round].append(replace(row.call, sent=row.sent, result=result))
    found: dict[str, list[Round]] = defaultdict(list)
    for turn_id, number, message, cut_short in connection.execute(_ROUNDS, {"ids": turn_ids}):
        own = tuple(call for call in made[turn_id, number] if not call.parent)
        nested = tuple(call for call in made[turn_id, number] if call.parent)
        found[turn_id].append(Round(number, message, own, cut_short, nested))
    return found
