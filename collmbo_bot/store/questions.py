"""Servers' open questions. Any process may take the answer; the one with the live call collects it."""

import sqlalchemy as sa

from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.surface import OpenQuestion
from collmbo_bot.store.database import Database
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.tables import new_id, questions, turns


class QuestionStore:
    """The questions that servers ask people during a call, and their answers."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, lease: Lease, server: str, question: Question) -> str:
        question_id = new_id()
        row = {"id": question_id, "turn_id": lease.turn.id, "server": server, "question": question}
        lease.write(lambda connection: self._database.insert_new(connection, questions, row))
        return question_id

    def get(self, question_id: str) -> OpenQuestion | None:
        query = sa.select(questions.c.question, questions.c.server, turns.c.requester).join(turns)
        with self._database.read() as connection:
            row = connection.execute(query.where(_is_open(question_id))).first()
        return OpenQuestion(*row) if row else None

    def answer(self, question_id: str, person: str, answer: Answer) -> bool:
        theirs = sa.exists().where(turns.c.id == questions.c.turn_id, turns.c.requester == person)
        update = questions.update().where(_is_open(question_id), theirs).values(answer=answer)
        with self._database.write() as connection:
            return bool(connection.execute(update).rowcount)

    def collect(self, lease: Lease, question_id: str) -> Answer | None:
        query = sa.select(questions.c.answer).where(questions.c.id == question_id)
        answer: Answer | None = lease.read(lambda connection: connection.scalar(query))
        return answer

    def close(self, lease: Lease, question_id: str) -> None:
        """Forget it, answer and all: what was typed is for the server alone."""
        lease.write(
            lambda connection: connection.execute(questions.delete().where(questions.c.id == question_id))
        )

    def close_all(self, lease: Lease) -> list[str]:
        """Forget the questions of calls that died with their process. Returns their ids."""
        delete = questions.delete().where(questions.c.turn_id == lease.turn.id).returning(questions.c.id)
        return lease.write(lambda connection: list(connection.scalars(delete)))


def _is_open(question_id: str) -> sa.ColumnElement[bool]:
    return (questions.c.id == question_id) & questions.c.answer.is_(None)
