"""Reads the facts that rules ask for: side by side, as the person who asked, and unseen by the model."""

import json
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace

from collmbo_bot.core.ram_budget import PROCESSING, Reservation, call_memory
from collmbo_bot.core.threads import run_in_thread
from collmbo_bot.core.toolbox import CallContext, Caller, Catalogue, Tool, Toolbox
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.telemetry import Telemetry
from collmbo_bot.guard.policy.facts import MAX_CHARACTERS, FactAnswer, FactRequest
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.tables import new_id

_LATE = FactAnswer(problem=phrase("did not come in time"))
_UNAVAILABLE = FactAnswer(problem=phrase("needs a tool that is not available here"))
_NOT_READ_ONLY = FactAnswer(problem=phrase("needs a tool that is not read-only"))
_PERSONAL = FactAnswer(problem=phrase("is from a personal account, which is read only in a DM"))
_SIGN_IN = FactAnswer(problem=phrase("needs the person to sign in to its server"))
_FAILED = FactAnswer(problem=phrase("could not be read from its server"))
_TOO_LONG = FactAnswer(problem=phrase("is not JSON, or is too long"))


@dataclass(frozen=True)
class FactReader:
    """Calls the read-only tools whose results the policy's rules ask for."""

    toolbox: Toolbox
    telemetry: Telemetry

    def read(
        self, requests: Mapping[FactRequest, CallContext], catalogue: Catalogue
    ) -> dict[FactRequest, FactAnswer]:
        """Return an answer to each request, which comes with the call that needs it, by its time limit."""
        started = time.monotonic()
        answers: dict[FactRequest, FactAnswer] = {}
        running: dict[FactRequest, tuple[Caller, Future[FactAnswer]]] = {}
        for request, context in requests.items():
            if isinstance(tool := _tool_for(request, catalogue, context), FactAnswer):
                answers[request] = tool
                continue
            call = Call(new_id(), tool.server, tool.name, json.loads(request.arguments), private=tool.private)
            running[request] = Caller(replace(context, call=call, tool=tool)), Future()
            run_in_thread("fact", self._send, *running[request])
        for request in sorted(running, key=lambda request: request.seconds):
            caller, future = running[request]
            answers[request] = _LATE
            with suppress(TimeoutError):
                answers[request] = future.result(max(0, started + request.seconds - time.monotonic()))
            caller.given_up.set()
        return answers

    def _send(self, caller: Caller, future: Future[FactAnswer]) -> None:
        tool, arguments = caller.context.tool, caller.context.call.arguments
        with Reservation(PROCESSING) as memory:
            call_memory.set(memory)
            result = self.telemetry.call(tool, lambda: self.toolbox.send(tool, arguments, caller))
            future.set_result(_answer(result, tool, caller.context))


def _tool_for(request: FactRequest, catalogue: Catalogue, context: CallContext) -> Tool | FactAnswer:
    """Return the tool that gives the fact, or why it may not be asked."""
    tools = [tool for tool in catalogue.tools if tool.server.name.lower() == request.server]
    personal = any(tool.private for tool in tools)
    if personal and not context.turn_context.private:
        return _PERSONAL
    if (tool := next((tool for tool in tools if tool.name == request.tool), None)) is None:
        signed_out = personal and tools[0].server not in catalogue.private_servers
        return _SIGN_IN if signed_out else _UNAVAILABLE
    return tool if tool.read_only else _NOT_READ_ONLY


def _answer(result: Result, tool: Tool, context: CallContext) -> FactAnswer:
    """A server's own words about an error are left out, since a refusal is shown to the model and the channel."""
    if result.outcome is not Outcome.OK:
        return _SIGN_IN if result.sign_in else _FAILED
    private = tool.private or bool(result.sources)
    if private and not context.turn_context.private:
        return _PERSONAL
    return FactAnswer(result.text, private=private) if len(result.text) <= MAX_CHARACTERS else _TOO_LONG
