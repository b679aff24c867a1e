"""The loop: ask the model, run its calls, and go round until it answers or must wait for a person."""

import itertools
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.events import Event
from collmbo_bot.core.messages import Completion, ContextOverflow, Model, Text
from collmbo_bot.core.tools import Catalogue
from collmbo_bot.core.turns import Round
from collmbo_bot.engine import notices
from collmbo_bot.engine.briefing import Briefing
from collmbo_bot.engine.calls import CallPath
from collmbo_bot.engine.proposals import propose
from collmbo_bot.engine.telemetry import Telemetry
from collmbo_bot.guard.budgets import Budgets
from collmbo_bot.store.journal import Journal

_TRIES_TO_FIT = 3


@dataclass(frozen=True)
class Loop:
    model: Model
    telemetry: Telemetry
    briefing: Briefing
    calls: CallPath
    journal: Journal
    budgets: Budgets
    # Gives None where the conversation gets no tools.
    catalogue: Callable[[], Catalogue | None]
    may_stream: Callable[[], bool]
    max_rounds: int

    def run(self, decided: Approval | None) -> Generator[Event, None, Approval | None]:
        """One leg, from the turn's last stored step. Returns the card that it must now wait for, if any."""
        rounds = self.journal.rounds
        shown = self.journal.turn.shown
        if decided:
            yield from self.calls.resume(rounds[shown - 1], decided)
        for number in itertools.count(shown):
            if number == len(rounds):
                yield from self._ask(number)
            elif rounds[number].message.text:
                yield Text(rounds[number].message.text)
            current = rounds[number]
            if not current.calls:
                break
            if current.message.text.strip():
                yield Text("\n\n")
            if card := (yield from self.calls.run(current)):
                return card
        yield from notices.about_answer(current, self.max_rounds)
        return None

    def _ask(self, number: int) -> Iterator[Event]:
        final = number >= self.max_rounds
        journal, person = self.journal, self.journal.turn.request.requester
        if self.budgets.are_set and (
            refusal := journal.lease.read(lambda t: self.budgets.refusal(t, person))
        ):
            raise ModelError(refusal)
        catalogue = self.catalogue()
        completion = yield from self._complete(catalogue, final=final)
        message = replace(completion.message, requests=()) if final else completion.message
        new = Round(number, message, propose(message.requests, catalogue), completion.cut_short)
        journal.add(new, also=lambda transaction: self.budgets.record(transaction, person, completion.usage))

    def _complete(self, catalogue: Catalogue | None, *, final: bool) -> Generator[Event, None, Completion]:
        tokens = self.model.input_tokens
        for _ in range(_TRIES_TO_FIT):
            prompt, size = self.briefing.prompt(self.journal.rounds, catalogue, tokens, final=final)
            try:
                return (
                    yield from self.telemetry.round(self.model, replace(prompt, stream=self.may_stream()))
                )
            except ContextOverflow:
                # Our count is an estimate, and LiteLLM does not know every model's window.
                tokens = size // 2
        raise ModelError(notices.TOO_LONG.text)
