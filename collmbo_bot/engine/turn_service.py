"""Where surfaces hand in messages and decisions."""

from collections.abc import Callable, Sequence
from functools import partial

from collmbo_bot.core.approvals import MAX_REASON, Approval, Vote
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Call, Person, Request
from collmbo_bot.engine.runner import Runner
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.database import Database
from collmbo_bot.store.private_turns import moved_answer
from collmbo_bot.store.questions import QuestionStore


class StoredTurnService:
    """The `TurnService` that hands messages to the runner, and writes decisions to the store."""

    def __init__(self, database: Database, runner: Runner, mask: Callable[[str], str] = str) -> None:
        """`mask` hides the bot's secrets in a text."""
        self._runner, self._mask = runner, mask
        self._approvals = ApprovalStore(database)
        questions = QuestionStore(database)
        # The runner or a store does all that these need.
        self.submit, self.dismiss = runner.submit, runner.dismiss
        self.knows, self.requests_since = runner.queue.knows, runner.queue.requests_since
        self.moved_answer = partial(moved_answer, database)
        self.approval = self._approvals.get
        self.question, self.answer = questions.get, questions.answer

    def edit(self, approval_id: str, person: Person, call: Call, arguments: Json) -> Vote:
        # Checking a schema takes a library that start-up need not wait for.
        from collmbo_bot.engine.edits import checked_edit

        edit = checked_edit(call, arguments, person.id, self._mask)
        taken = self._approvals.edit(approval_id, person, call.id, edit)
        self._runner.wake()
        return taken

    def vote(
        self, approval_id: str, person: Person, *, approve: bool, reason: str = ""
    ) -> tuple[Vote, Approval | None]:
        reason = " ".join(self._mask(reason).split())[:MAX_REASON]
        outcome = self._approvals.vote(approval_id, person, approve=approve, reason=reason)
        self._runner.wake()
        return outcome

    def signed_in(self, person: Person, identity: str) -> None:
        for card_id in self._approvals.awaiting_sign_in(self._runner.surface.name, person.id, identity):
            self.vote(card_id, person, approve=True)

    def awaiting(self, person: Person) -> list[Approval]:
        return self._approvals.awaiting(self._runner.surface.name, person)

    def stop(self, conversation: str, person: Person) -> int:
        count = self._runner.queue.stop(conversation, person)
        self._runner.apply_stops()
        self._runner.wake()
        return count

    def stop_once(self, request: Request, conversations: Sequence[str], person: Person) -> bool:
        handled = self._runner.queue.stop_once(request, conversations, person)
        self._runner.apply_stops()
        self._runner.wake()
        return handled

    def resume(self, turn_id: str, leg: int, person: Person) -> Vote:
        vote = self._runner.queue.resume(turn_id, leg, person)
        self._runner.wake()
        return vote
