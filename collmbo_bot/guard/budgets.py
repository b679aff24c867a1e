"""Daily budgets for the model."""

import time
from dataclasses import dataclass

from collmbo_bot.core.controls import Spending
from collmbo_bot.core.messages import Usage
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store import ledger
from collmbo_bot.store.database import Transaction


@dataclass(frozen=True)
class Budgets:
    policy: Policy

    @property
    def are_set(self) -> bool:
        both = (self.policy.budgets.per_person, self.policy.budgets.total)
        return any(budget.tokens is not None or budget.dollars is not None for budget in both)

    def record(self, transaction: Transaction, person: str | None, usage: Usage) -> None:
        amount = Spending(usage.input_tokens + usage.output_tokens, usage.dollars)
        ledger.spend(transaction, self.policy.day_start(time.time()), person, amount)

    def today(self, transaction: Transaction, person: str | None = None) -> Spending:
        return ledger.spent(transaction, self.policy.day_start(time.time()), person)

    def refusal(self, transaction: Transaction, person: str | None) -> str | None:
        """Apps count together as one person."""
        budgets = self.policy.budgets
        for whose, budget, who in (
            (phrase("Your"), budgets.per_person, person or ""),
            (phrase("The team's"), budgets.total, None),
        ):
            spent = self.today(transaction, who)
            if budget.tokens is not None and spent.tokens >= budget.tokens:
                size = phrase("{tokens} tokens", tokens=f"{budget.tokens:,}")
            elif budget.dollars is not None and spent.dollars >= budget.dollars:
                size = phrase("{dollars} dollars", dollars=f"{budget.dollars:,}")
            else:
                continue
            return phrase(
                "{whose} daily budget of {size} is used up. It starts again at midnight ({timezone}).",
                whose=whose,
                size=size,
                timezone=self.policy.timezone,
            )
        return None
