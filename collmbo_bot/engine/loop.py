"""The loop: ask the model, run its calls, and go round until it answers or must wait for a person."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.events import Event, Moved, NeedsApproval, Resumable
from collmbo_bot.core.messages import (
    Completion,
    ContextOverflow,
    Interrupted,
    Model,
    Prompt,
    Text,
    completion_of,
)
from collmbo_bot.core.records import RoundRecord
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.toolbox import Catalogue
from collmbo_bot.core.turns import Request, Round
from collmbo_bot.engine import notices
from collmbo_bot.engine.calls import CallPath
from collmbo_bot.engine.compaction import Compactor, token_ratio
from collmbo_bot.engine.early_request import EarlyRequest
from collmbo_bot.engine.history import calls_in
from collmbo_bot.engine.metering import AnswerStream, count_request, metered
from collmbo_bot.engine.private_data import with_sources
from collmbo_bot.engine.prompt_builder import BuiltPrompt
from collmbo_bot.engine.prompt_log import PromptLog
from collmbo_bot.engine.proposals import propose
from collmbo_bot.engine.telemetry import Telemetry
from collmbo_bot.guard.budgets import Budgets
from collmbo_bot.store.journal import Journal

_TRIES_TO_FIT = 3

# How a leg ends. None when the turn is over.
Ending = NeedsApproval | Moved | Resumable | None


@dataclass(frozen=True)
class Loop:
    """Asks the model and runs its calls, round after round, for one leg."""

    model: Model
    telemetry: Telemetry
    early: EarlyRequest
    compactor: Compactor
    calls: CallPath
    journal: Journal
    budgets: Budgets
    make_private: Callable[[], Request]
    max_rounds: int
    prompt_log: PromptLog

    def run(self, decided: Approval | None) -> Generator[Event, None, Ending]:
        """One leg, from the turn's last stored step. Raises Steered or Held if the asker has written again."""
        rounds, turn = self.journal.rounds, self.journal.turn
        if decided and (card := (yield from self.calls.resume(rounds[turn.shown - 1], decided))):
            return NeedsApproval(card)
        number = turn.shown
        while True:
            final = number >= turn.first_round + self.max_rounds
            if number == len(rounds):
                if rounds and (card := self.calls.sign_in_card(rounds[-1])):
                    return NeedsApproval(card)
                self.calls.steering.check()
                yield from self._ask(number, final=final)
            elif rounds[number].message.text:
                yield Text(rounds[number].message.text)
            current = rounds[number]
            if not current.calls:
                return (yield from self._conclude(current, final=final))
            if current.message.text.strip():
                yield Text("\n\n")
            if not self.calls.turn_context.private and any(call.private for call in current.calls):
                self.calls.steering.check()
                return Moved(self.make_private())
            if card := (yield from self.calls.run(current)):
                return NeedsApproval(card)
            number += 1

    def first_prompt(self) -> BuiltPrompt | None:
        """Return what a new turn would ask first, unless that must wait for a summary or be charged to a budget."""
        if self.budgets.are_set:
            return None
        built = self.compactor.prompt(self.calls.catalogue(), self.compactor.usable(self.model.input_tokens))
        return None if built.needs_summary else built

    def _conclude(self, last: Round, *, final: bool) -> Generator[Event, None, Ending]:
        turn = self.journal.turn
        if final or last.cut_short:
            yield notices.at_limit(self.max_rounds) if final else notices.CUT_SHORT
            return Resumable(turn.id, turn.leg, failed=False)
        if not last.message.text.strip():
            raise ModelError(notices.EMPTY.text)
        return None

    def _ask(self, number: int, *, final: bool) -> Iterator[Event]:
        journal, budgets, person = self.journal, self.budgets, self.journal.turn.request.requester
        if budgets.are_set and (refusal := journal.lease.read(lambda store: budgets.refusal(store, person))):
            raise ModelError(refusal)
        catalogue = self.calls.catalogue()
        asked_at, started = self.calls.now(), time.monotonic()
        try:
            prompt, completion = yield from self._complete(catalogue, final=final)
        except ModelError as error:
            journal.count_failure(error.model, error.usage)
            raise
        seconds = time.monotonic() - started
        repeated, parts, texts = self.prompt_log.changes(prompt)
        record = RoundRecord(completion.model, completion.usage, asked_at, seconds, repeated, parts)
        message = replace(completion.message, requests=()) if final else completion.message
        accounts = catalogue.private_servers if catalogue else ()
        summarised = self.compactor.summarised()
        message = with_sources(
            message, prompt, self.calls.history, summarised, journal.rounds, self.calls.turn_context, accounts
        )
        seen = calls_in([*self.calls.history, *journal.rounds])
        sequence = 1 + max((call.sequence for call in seen), default=0)
        with self.calls.files.checking((each.arguments for each in message.requests), journal.lease.lost):
            calls = propose(message.requests, catalogue, self.calls.files, self.calls.now(), sequence)
        new = Round(number, message, calls, completion.cut_short)
        journal.add(new, budgets.charge(person, completion.usage), record, texts)

    def _complete(
        self, catalogue: Catalogue | None, *, final: bool
    ) -> Generator[Event, None, tuple[Prompt, Completion]]:
        compactor = self.compactor
        tokens = window = compactor.usable(self.model.input_tokens)
        for _ in range(_TRIES_TO_FIT):
            if (built := compactor.prompt(catalogue, tokens, final=final)).needs_summary:
                yield from compactor.compact(catalogue, tokens, window, self._request_unseen)
                built = compactor.prompt(catalogue, tokens, final=final)
            try:
                return built.prompt, (yield from self._request(built))
            except ContextOverflow:
                # Our count is an estimate, and a refusal may have named a smaller window.
                window = compactor.usable(self.model.input_tokens)
                tokens = min(built.tokens // 2, window)
        raise ModelError(notices.TOO_LONG.text)

    def _request(self, built: BuiltPrompt) -> AnswerStream:
        lease = self.journal.lease
        prompt = replace(built.prompt, stop=lease.lost)
        answer = self.early.answer_to(self.model, prompt) or self.telemetry.round(self.model, prompt)
        if self.budgets.are_set:
            answer = metered(answer, built.tokens, self.budgets, lease)
        try:
            completion = yield from answer
        except Interrupted:
            raise LeaseLost from None
        ratio = token_ratio(completion.usage, built.tokens)
        return replace(completion, message=replace(completion.message, token_ratio=ratio))

    def _request_unseen(self, built: BuiltPrompt) -> Completion:
        """Make a request that is no round: nobody is shown its answer, but it is paid for like any other."""
        try:
            completion = completion_of(self._request(built))
        except ModelError as error:
            self.journal.count(error.model, error.usage)
            raise
        count_request(self.journal, self.budgets, completion.model, completion.usage)
        return completion
