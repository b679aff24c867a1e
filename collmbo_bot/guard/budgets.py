"""Daily budgets for the model."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from collmbo_bot.core.clock import SYSTEM_CLOCK, Clock
from collmbo_bot.core.controls import Spending
from collmbo_bot.core.messages import Usage
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.guard.policy.spec import Budget
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.settings import SetupError
from collmbo_bot.store import totals
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.writes import Write

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budgets:
    """Counts what the model has cost today, and refuses a request once a budget is used up."""

    policy: Policy
    clock: Clock = SYSTEM_CLOCK

    @property
    def _both(self) -> tuple[Budget, Budget]:
        return self.policy.budgets.per_person, self.policy.budgets.total

    @property
    def are_set(self) -> bool:
        return any(budget.tokens is not None or budget.dollars is not None for budget in self._both)

    def require_prices(self, unpriced: Callable[[], Iterable[str]]) -> None:
        """A model without a price would never use up a budget in dollars."""
        in_dollars = [budget for budget in self._both if budget.dollars is not None]
        for model in unpriced() if in_dollars else ():
            problem = phrase(
                "POLICY: a budget is in dollars, and LiteLLM knows no price for {model}.", model=model
            )
            if any(budget.tokens is None for budget in in_dollars):
                raise SetupError(
                    phrase(
                        "{problem} Add `tokens` to it, or name the real model in LITELLM_MODEL_TYPE.",
                        problem=problem,
                    )
                )
            logger.warning("%s Only its tokens count.", problem)

    def advance(self, transaction: Transaction, person: str | None, tokens: int) -> Write:
        """Charges an estimate, at the day's average price, for a request that may never report its usage.

        Returns the write that refunds it.
        """
        day = self.policy.day_start(self.clock.now())
        so_far = totals.spent(transaction, day)
        dollars = tokens * so_far.dollars / max(so_far.tokens, 1)
        totals.spend(day, person, Spending(tokens, dollars)).run(transaction)
        return totals.spend(day, person, Spending(-tokens, -dollars))

    def charge(self, person: str | None, usage: Usage) -> Write:
        amount = Spending(usage.input_tokens + usage.output_tokens, usage.dollars)
        return totals.spend(self.policy.day_start(self.clock.now()), person, amount)

    def today(self, transaction: Transaction, person: str | None = None) -> Spending:
        return totals.spent(transaction, self.policy.day_start(self.clock.now()), person)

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
