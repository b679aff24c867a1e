"""Counts what a provider bills beyond the rounds: requests that break, are stopped or make no round."""

from collections.abc import Generator

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import Completion, ContextOverflow, Retracted, Text, Usage
from collmbo_bot.guard.budgets import Budgets
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.lease import Lease

AnswerStream = Generator[Text | Retracted, None, Completion]


def count_request(journal: Journal, budgets: Budgets, model: str, used: Usage) -> None:
    """Add a request that made no round to the totals and to the day's spending."""
    journal.count(model, used, budgets.charge(journal.turn.request.requester, used))


def metered(answer: AnswerStream, prompt_tokens: int, budgets: Budgets, lease: Lease) -> AnswerStream:
    """The round is charged beforehand. Unless it is stopped, that is refunded, and each try that broke is charged."""
    person = lease.turn.request.requester
    refund = lease.write(lambda store: budgets.advance(store, person, prompt_tokens))

    def settle(usage: Usage, *, failed: bool) -> None:
        def write(store: Transaction) -> None:
            refund.run(store)
            # An answer's own usage is recorded with the answer.
            if failed:
                budgets.charge(person, usage).run(store)
            if usage.unreported_tries:
                budgets.advance(store, person, prompt_tokens * usage.unreported_tries)

        lease.write(write)

    try:
        completion = yield from answer
    except (ModelError, ContextOverflow) as error:
        settle(error.usage if isinstance(error, ModelError) else Usage(), failed=True)
        raise
    settle(completion.usage, failed=False)
    return completion
