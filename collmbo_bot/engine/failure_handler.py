"""What becomes of a turn whose leg could not be brought to an end."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from collmbo_bot.core.events import Notice
from collmbo_bot.core.surface import LeaseLost, Undelivered
from collmbo_bot.engine import notices
from collmbo_bot.engine.router import Postponed, TurnRouter
from collmbo_bot.engine.ticker import logging_errors
from collmbo_bot.store.lease import Lease

logger = logging.getLogger(__name__)

# Past the attempts that a leg allows itself: even its ending fails, and it must not hold its thread for ever.
_HOPELESS_ATTEMPT = 8


@dataclass(frozen=True)
class FailureHandler:
    router: TurnRouter
    redeliver_seconds: float
    stale_seconds: float

    def undelivered(self, lease: Lease, error: Undelivered) -> None:
        turn = lease.turn
        # A Retry can come days after its message, and still deserves a second try.
        if turn.interrupted and lease.database.clock.now() - turn.request.at > self.stale_seconds:
            logger.error("The answer is given up: %s", error)
            self._give_up(lease, notices.UNDELIVERED)
        else:
            logger.warning("The answer is kept, to be sent later: %s", error)
            with suppress(LeaseLost):
                lease.postpone(self.redeliver_seconds)

    def postponed(self, lease: Lease, error: Postponed) -> None:
        logger.warning("%s. The run is tried again in %.0f s.", error, error.seconds)
        with suppress(LeaseLost):
            lease.postpone(error.seconds)

    def failed(self, lease: Lease, error: Exception) -> None:
        turn = lease.turn
        if turn.attempt < _HOPELESS_ATTEMPT:
            logger.error(
                "Turn %s was interrupted. It resumes when its lease runs out.", turn.id, exc_info=error
            )
        else:
            logger.error("Turn %s fails every time, and is given up.", turn.id, exc_info=error)
            self._give_up(lease, notices.FAILED)

    def _give_up(self, lease: Lease, notice: Notice) -> None:
        with logging_errors():
            reply = self.router.reply(lease.turn, lease.remember)
            reply.show(notice)
            reply.finish()
        with suppress(LeaseLost):
            lease.finish(unanswered=True)
