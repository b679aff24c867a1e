"""Makes the calls that a running tool asks for, such as those of a model's code. They are judged like any other."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.clearance import Asking, Clearance
from collmbo_bot.engine.dispatch import Dispatcher
from collmbo_bot.engine.live_call import ClearedCall
from collmbo_bot.engine.outcomes import OutcomeRecorder
from collmbo_bot.engine.proposals import propose

# So many are judged together, and then sent side by side.
AT_ONCE = 32

_CUT_OFF = Result(Outcome.FAILED, "The call that made this one ended before it had an answer.")


@dataclass(frozen=True)
class NestedCalls:
    """Only reads that need nobody's approval run, so their parent is safe to run again after a crash."""

    dispatcher: Dispatcher
    outcomes: OutcomeRecorder
    clearance: Clearance
    # Gives the conversation's calls so far, nested ones too.
    earlier: Callable[[], Sequence[Call]]

    def make(
        self, parent: Call, requests: Sequence[ToolRequest], given_up: threading.Event
    ) -> Generator[tuple[int, Result], None, None]:
        """Yield each request's position and whole result, as it comes."""
        earlier, files = self.earlier(), self.clearance.files
        # The parent may have read any result by now, so these calls follow them all.
        sequence = 1 + max(call.sequence for call in earlier)
        for start in range(0, len(requests), AT_ONCE):
            batch = tuple(requests[start : start + AT_ONCE])
            with files.checking((each.arguments for each in batch), given_up):
                now = self.outcomes.gate.clock.now()
                calls = propose(batch, self.clearance.catalogue, files, now, sequence, parent.id)
            positions = {call.id: position for position, call in enumerate(calls, start)}
            with closing(self._settle(calls, earlier, given_up)) as results:
                yield from ((positions[call.id], result) for call, result in results)

    def _settle(
        self, calls: Sequence[Call], earlier: Sequence[Call], given_up: threading.Event
    ) -> Generator[tuple[Call, Result], None, None]:
        unfit = {call.id: result for call in calls if (result := call.result or self._unfit(call))}
        yield from ((call, unfit[call.id]) for call in calls if call.id in unfit)
        fit = {call.id: call for call in calls if call.id not in unfit}
        with self.clearance.files.sending([call.arguments for call in fit.values()], given_up) as files:
            fates, assessments = replace(self.clearance, files=files).decide(
                list(fit.values()), earlier, None
            )
            cleared = [fate for fate in fates.values() if isinstance(fate, ClearedCall)]
            ended = {id: fate for id, fate in fates.items() if isinstance(fate, Result)}
            unsent = ended | {
                id: _directly(fit[id], "needs a person's approval")
                for id, fate in fates.items()
                if isinstance(fate, Asking)
            }
            ended |= {each.call.id: _CUT_OFF for each in cleared}
            try:
                with closing(
                    self.dispatcher.send_nested(self.outcomes.journal.lease, cleared, given_up)
                ) as sent:
                    for id, result in sent:
                        ended[id] = self.outcomes.limits.fit_nested(result)
                        yield fit[id], _for_parent(fit[id], result)
            finally:
                self.outcomes.record_nested(
                    [
                        replace(fit[id], result=each, assessment=assessments.get(id))
                        for id, each in ended.items()
                    ]
                )
        yield from ((fit[id], result) for id, result in unsent.items())

    def _unfit(self, call: Call) -> Result | None:
        if call.private and not self.clearance.turn_context.private:
            return _directly(call, "uses the person's own account")
        if not call.read_only:
            return _directly(call, "is not read-only")
        # These act on the conversation itself, as by attaching a file to the answer.
        return _directly(call, "is one of the host's own") if call.contained else None


def _for_parent(call: Call, result: Result) -> Result:
    """Return the result with all its sources, since the parent sees no more of the call than this."""
    if result.sign_in:
        return _directly(call, "needs a sign-in")
    return replace(result, sources=(*result.sources, call.server)) if call.private and call.server else result


def _directly(call: Call, why: str) -> Result:
    return Result(Outcome.REFUSED, f"{call.tool} {why}, so code cannot call it. Make that call directly.")
