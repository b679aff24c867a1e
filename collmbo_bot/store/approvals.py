"""Approval cards and the votes on them. Each change first locks the card's turn, so changes take turns."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.approvals import Approval, Decision, Vote
from collmbo_bot.core.turns import Edit, Person, Request
from collmbo_bot.store.database import Database
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.tables import approvals, calls, turns, value_of, votes
from collmbo_bot.store.turns import at_once


class ApprovalStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, approval_id: str) -> Approval | None:
        with self._database.read() as connection:
            row = connection.execute(_card(approval_id)).first()
            return _approval(connection, row) if row else None

    def open(self, lease: Lease, approval: Approval) -> None:
        kept = ("id", "calls", "quorums", "reasons", "expires_at", "grantable", "sign_in", "decision")
        row = {name: getattr(approval, name) for name in kept}
        row |= {"turn_id": lease.turn.id, "conversation": lease.turn.request.conversation}
        lease.write(lambda connection: self._database.insert_new(connection, approvals, row))

    def of_turn(self, lease: Lease) -> list[Approval]:
        return lease.read(lambda connection: cards_of(connection, lease.turn.id))

    def close(self, lease: Lease, approval_id: str, decision: Decision) -> Approval:
        """The card as it now stands: with this decision, unless it has one.

        An approved card expires too, if its time runs out while a message of its asker still has no answer.
        """
        card = approvals.c.id == approval_id

        def work(connection: sa.Connection) -> Approval:
            pending = approvals.update().where(card, approvals.c.decision == Decision.PENDING)
            connection.execute(pending.values(decision=decision))
            row = connection.execute(_card(approval_id)).one()
            lapsed = lease.later_messages and row.expires_at <= self._database.clock.now()
            if lapsed and _is_open(connection, row):
                expire = approvals.update().where(card).values(decision=Decision.EXPIRED)
                row = connection.execute(expire.returning(approvals)).one()
            return _approval(connection, row)

        return lease.write(work)

    def awaiting_sign_in(self, surface: str, person: str, identity: str) -> list[str]:
        """The ids of those cards."""
        unfinished = (
            (turns.c.surface == surface) & turns.c.due_at.is_not(None) & (turns.c.requester == person)
        )
        query = sa.select(approvals.c.id, approvals.c.sign_in).join(turns).where(unfinished)
        with self._database.read() as connection:
            rows = connection.execute(query.where(approvals.c.decision == Decision.PENDING))
            return [card_id for card_id, server in rows if server and server.identity == identity]

    def awaiting(self, surface: str, person: Person) -> list[Approval]:
        """The pending cards that this person asked for or may approve."""
        parked = (turns.c.surface == surface) & (turns.c.due_at > self._database.clock.now())
        query = (
            sa.select(approvals, turns.c.requester).join(turns, turns.c.card == approvals.c.id).where(parked)
        )
        with self._database.read() as connection:
            rows = connection.execute(query.where(approvals.c.decision == Decision.PENDING)).all()
            return [
                _approval(connection, row)
                for row in rows
                if row.requester == person.id or any(quorum.admits(person) for quorum in row.quorums)
            ]

    def vote(
        self, approval_id: str, person: Person, *, approve: bool, reason: str = ""
    ) -> tuple[Vote, Approval | None]:
        with self._database.write() as connection:
            if (turn := _locked_turn(connection, approval_id)) is None:
                return Vote.TOO_LATE, None
            before = _approval(connection, connection.execute(_card(approval_id)).one())
            now = self._database.clock.now()
            vote, after = before.voted(person, approve=approve, requester=turn.requester, now=now)
            if vote is Vote.COUNTED:
                cast = {"approval_id": approval_id, "person_id": person.id, "person": person, "at": now}
                connection.execute(votes.insert(), cast | {"approve": approve, "reason": reason or None})
                connection.execute(turns.update().where(turns.c.id == turn.id).values(attended_at=now))
                if after.decision is not Decision.PENDING:
                    _decide(connection, turn.id, approval_id, after.decision, now)
            return vote, after

    def edit(self, approval_id: str, person: Person, call_id: str, edit: Edit) -> Vote:
        """Change one of a pending card's calls, and close the card. Its turn then judges them all afresh."""
        now = self._database.clock.now()
        with self._database.write() as connection:
            if (turn := _locked_turn(connection, approval_id)) is None:
                return Vote.TOO_LATE
            approval = _approval(connection, connection.execute(_card(approval_id)).one())
            if approval.decision is not Decision.PENDING or now >= approval.expires_at:
                return Vote.TOO_LATE
            if not (approval.may_edit(person) and any(call.id == call_id for call in approval.calls)):
                return Vote.NOT_ENTITLED
            call = connection.execute(sa.select(calls.c.call).where(calls.c.id == call_id)).scalar_one()
            kept = {k: v for k, v in call.arguments.items() if k in edit.after or k not in edit.before}
            # Its label told of the old arguments.
            edited = replace(call, arguments=kept | edit.after, edits=(*call.edits, edit), label="")
            connection.execute(calls.update().where(calls.c.id == call_id).values(call=edited))
            connection.execute(turns.update().where(turns.c.id == turn.id).values(attended_at=now))
            _decide(connection, turn.id, approval_id, Decision.EDITED, now)
            return Vote.COUNTED

    def withdraw(self, lease: Lease, turn_ids: Collection[str], due: Callable[[Approval], bool]) -> list[str]:
        """Withdraw those of these turns' pending cards that are `due`. Returns the ids of the cards left open."""

        def work(connection: sa.Connection) -> list[str]:
            for row in connection.execute(_cards(turn_ids, Decision.PENDING)).all():
                if due(_approval(connection, row)):
                    _decide(connection, row.turn_id, row.id, Decision.WITHDRAWN, self._database.clock.now())
            # A card is on show a moment before its turn has parked.
            shown = (turns.c.card == approvals.c.id) | (approvals.c.decision == Decision.PENDING)
            current = approvals.select().join(turns).where(shown)
            rows = connection.execute(current.where(turns.c.id.in_(turn_ids)).order_by(turns.c.at)).all()
            return [row.id for row in rows if _is_open(connection, row)]

        return lease.write(work, others=turn_ids)

    def withdraw_unsent(self, approval_id: str) -> bool:
        """Withdraw a card, even an approved one. Returns False if it is closed, or its calls have been acted on."""
        with self._database.write() as connection:
            _locked_turn(connection, approval_id)
            row = connection.execute(_card(approval_id)).first()
            if row is None or not _is_open(connection, row):
                return False
            # A claim that has read the approval loses its lease, so that it cannot go on to send.
            running = turns.update().where(turns.c.id == row.turn_id, turns.c.state == "running")
            connection.execute(
                running.values(state="parked", conversation_lock=None, lease=turns.c.lease + 1)
            )
            _decide(connection, row.turn_id, row.id, Decision.WITHDRAWN, self._database.clock.now())
            return True

    def withdrawn_calls(self, lease: Lease, turn_ids: Collection[str]) -> set[str]:
        """The ids of the calls on these turns' withdrawn cards."""
        cards = lease.read(lambda connection: connection.execute(_cards(turn_ids, Decision.WITHDRAWN)).all())
        return {call.id for card in cards for call in card.calls}


def cards_of(connection: sa.Connection, turn_id: str) -> list[Approval]:
    rows = connection.execute(approvals.select().where(approvals.c.turn_id == turn_id)).all()
    return [_approval(connection, row) for row in rows]


def approved_in(connection: sa.Connection, request: Request, since: float) -> list[sa.Row[*tuple[Any, ...]]]:
    """Return the calls and reasons of the requester's approved cards in this conversation, from that time on."""
    query = sa.select(approvals.c.calls, approvals.c.reasons).join(turns)
    theirs = (turns.c.conversation == request.conversation) & (turns.c.requester == request.requester)
    approved = query.where(theirs, turns.c.at >= since, approvals.c.decision == Decision.APPROVED)
    return list(connection.execute(approved))


def _locked_turn(connection: sa.Connection, approval_id: str) -> sa.Row[Any] | None:
    owner = sa.select(approvals.c.turn_id).where(approvals.c.id == approval_id).scalar_subquery()
    return connection.execute(turns.select().where(turns.c.id == owner).with_for_update()).first()


def _card(approval_id: str) -> sa.Select[*tuple[Any, ...]]:
    return approvals.select().where(approvals.c.id == approval_id)


def _cards(turn_ids: Collection[str], decision: Decision) -> sa.Select[*tuple[Any, ...]]:
    return approvals.select().where(approvals.c.turn_id.in_(turn_ids), approvals.c.decision == decision)


def _is_open(connection: sa.Connection, card: sa.Row[Any]) -> bool:
    """Whether the card is pending, or is approved and none of its calls has been sent or ended."""
    if card.decision != Decision.APPROVED:
        return bool(card.decision == Decision.PENDING)
    begun = calls.c.id.in_([call.id for call in card.calls]) & (calls.c.sent | calls.c.result.is_not(None))
    return not connection.scalar(sa.select(sa.exists().where(begun)))


def _decide(
    connection: sa.Connection, turn_id: str, approval_id: str, decision: Decision, now: float
) -> None:
    connection.execute(approvals.update().where(approvals.c.id == approval_id).values(decision=decision))
    connection.execute(
        turns.update().where(turns.c.id == turn_id, turns.c.state == "parked").values(at_once(now))
    )


def _approval(connection: sa.Connection, row: sa.Row[Any]) -> Approval:
    cast = connection.execute(votes.select().where(votes.c.approval_id == row.id).order_by(votes.c.at)).all()
    return value_of(
        Approval,
        row,
        decision=Decision(row.decision),
        approvers=tuple(vote.person for vote in cast if vote.approve),
        denier=next((vote.person for vote in cast if not vote.approve), None),
        denial_reason=next((vote.reason for vote in cast if vote.reason), ""),
    )
