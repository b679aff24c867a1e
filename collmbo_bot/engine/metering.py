"""Counts against the budgets what a provider bills and never reports: a round that breaks or is stopped."""

from collections.abc import Generator
from contextlib import closing

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import Completion, ContextOverflow, Retracted, Text
from collmbo_bot.guard.budgets import Advance, Budgets
from collmbo_bot.store.lease import Lease

Answer = Generator[Text | Retracted, None, Completion]


def metered(answer: Answer, prompt_tokens: int, budgets: Budgets, lease: Lease) -> Answer:
    """Each try is charged beforehand. That is refunded if the try reports its usage, or is turned away."""

    def charge() -> Advance:
        return lease.write(lambda store: budgets.advance(store, lease.turn.request.requester, prompt_tokens))

    advance = charge()
    try:
        with closing(answer):
            while True:
                if isinstance(event := next(answer), Retracted):
                    advance = charge()
                yield event
    except StopIteration as end:
        lease.write(advance.refund)
        completion: Completion = end.value
        return completion
    except (ModelError, ContextOverflow):
        lease.write(advance.refund)
        raise
