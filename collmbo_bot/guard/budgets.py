"""Daily budgets for the model."""

import time
from dataclasses import dataclass

from collmbo_bot.core.controls import Spending
from collmbo_bot.core.messages import Usage
from collmbo_bot.guard.policy.policy import Policy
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
            ("Your", budgets.per_person, person or ""),
            ("The team's", budgets.total, None),
        ):
            spent = self.today(transaction, who)
            if budget.tokens is not None and spent.tokens >= budget.tokens:
                size = f"{budget.tokens:,} tokens"
            elif budget.dollars is not None and spent.dollars >= budget.dollars:
                size = f"{budget.dollars:,} dollars"
            else:
                continue
            return f"{whose} daily budget of {size} is used up. It starts again at midnight ({self.policy.timezone})."
        return None
