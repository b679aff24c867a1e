"""Polls watches: one guarded, read-only call and one sandboxed test each time, with no model."""

import ast
import builtins
import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from cachetools import TTLCache, cached

from collmbo_bot import sandbox
from collmbo_bot.core.accounts import Accounts
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.surface import Allowed, Authorization, LeaseLost, Unavailable
from collmbo_bot.core.threads import run_in_thread
from collmbo_bot.core.toolbox import CallContext, Catalogue, Tool, Toolbox
from collmbo_bot.core.tools import BUILT_IN, Json, Outcome, Result, Server
from collmbo_bot.core.turns import Call, Request, TurnContext
from collmbo_bot.engine.arguments import mended, schema_problems
from collmbo_bot.engine.facts import FactReader
from collmbo_bot.engine.ticker import logging_errors
from collmbo_bot.features.feeds.sources import may_use
from collmbo_bot.features.feeds.store import Claim
from collmbo_bot.features.triggers.firing import FEATURE, run_request
from collmbo_bot.features.triggers.store import Triggers
from collmbo_bot.features.triggers.trigger import Trigger, Watch
from collmbo_bot.guard.gate import Gate
from collmbo_bot.guard.policy.facts import FactAnswer, FactRequest
from collmbo_bot.guard.verdicts import Ask, Deny
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.tables import new_id

POLLS_AT_ONCE = 16
CALL_SECONDS = 20
# A poll that a crash cut short is made again after this long.
CLAIM_SECONDS = 90
# So many polls in a row without an answer pause a watch. If waiting may help, they must also span the outage.
MISSES_TO_PAUSE = 3
OUTAGE_SECONDS = 3600
# How long a check of the owner serves the polls. It takes calls to Slack, and each run checks again.
RECHECK_SECONDS = 300

_LIMITS = sandbox.Limits(memory_bytes=32_000_000, work_seconds=2, total_seconds=20, output_characters=10_000)
_MODULES = ("datetime", "json", "math", "re")
_NO_RIGHTS = phrase("I could not confirm that you may still use its server there.")
_UNREACHABLE = phrase("Its server has long been out of reach.")
_MOVED = phrase("Its server is gone, or has a new key or address. Set the watch up again.")
_PERSONAL = phrase("A personal server can be watched only from a direct message.")
_NOT_READ_ONLY = phrase("Only a server's read-only tool can be watched.")
_NEEDS_APPROVAL = phrase("A rule asks for approval of its call, and a watch cannot ask each time.")


class NoAnswer(Exception):
    """A poll came to nothing, for a reason that may pass. Its argument is what to say if that lasts."""


@dataclass(frozen=True)
class Reading:
    text: str
    is_true: bool
    # The text is the owner's private data.
    private: bool


@dataclass(frozen=True)
class WatchReader:
    """Makes a watch's call as its owner, and tests the result."""

    toolbox: Toolbox
    gate: Gate
    fact_reader: FactReader
    accounts: Accounts
    configured: Callable[[], Sequence[Server]]

    def watch_for(self, context: CallContext, name: str, arguments: Json, test: str, seconds: int) -> Watch:
        """Return the watch of the tool that the model knows by this name. Raises NotAllowed."""
        if not (tool := self._catalogue(context.request, context.turn_context).find(name)):
            raise NotAllowed(f"There is no tool named {name!r} here. {_PERSONAL}")
        if not tool.read_only or tool.server == BUILT_IN:
            raise NotAllowed(_NOT_READ_ONLY)
        if tool.private and not context.turn_context.private:
            raise NotAllowed(_PERSONAL)
        arguments = mended(tool, arguments)
        if problems := schema_problems(tool.spec, arguments):
            raise NotAllowed(f"The arguments do not fit {name}: {' '.join(problems)}")
        _check_test(test)
        return Watch(server=tool.server, tool=tool.name, arguments=arguments, test=test, seconds=seconds)

    def read(self, watch: Watch, request: Request, turn_context: TurnContext, timezone: str) -> Reading:
        """Raises NotAllowed, or NoAnswer."""
        if not may_use(turn_context, watch.server.name):
            raise NotAllowed(_NO_RIGHTS)
        catalogue = self._catalogue(request, turn_context)
        tool = self._tool(watch, catalogue, request.requester or "", private=turn_context.private)
        call = Call(
            new_id(), tool.server, tool.name, watch.arguments, at=self.gate.clock.now(), private=tool.private
        )
        alone = replace(turn_context, posts=(), additions=(), unattended=True)
        context = CallContext(call, tool, request, alone, ())
        self._clear(context, catalogue)
        wanted = FactRequest(
            "", tool.server.name.lower(), tool.name, json.dumps(call.arguments), CALL_SECONDS
        )
        answer = self.fact_reader.read({wanted: context}, catalogue)[wanted]
        if answer.problem:
            raise NoAnswer(phrase("The result of {tool} {problem}.", tool=tool.name, problem=answer.problem))
        return Reading(answer.text, _passes(watch.test, answer, timezone), answer.private)

    def _catalogue(self, request: Request, turn_context: TurnContext) -> Catalogue:
        return self.toolbox.catalogue(
            request.requester, turn_context.servers, public=not turn_context.private
        )

    def _tool(self, watch: Watch, catalogue: Catalogue, owner: str, *, private: bool) -> Tool:
        account = next((each for each in self.accounts.of(owner) if each.server == watch.server), None)
        if account and not account.connected:
            raise NotAllowed(phrase("You need to connect to {server} again.", server=watch.server.name))
        if not (tool := catalogue.locate(watch.server.identity, watch.tool)):
            if watch.server not in self.configured():
                raise NotAllowed(_MOVED)
            raise NotAllowed(_PERSONAL) if account and not private else NoAnswer(_UNREACHABLE)
        if not tool.read_only:
            raise NotAllowed(_NOT_READ_ONLY)
        return tool

    def _clear(self, context: CallContext, catalogue: Catalogue) -> None:
        """Have the gate judge the call, and charge it to any running limit. Raises NotAllowed."""
        gate, call = self.gate, context.call
        facts = self.fact_reader.read(gate.facts_needed([context]), catalogue)
        with gate.database.read() as transaction:
            (judged,) = gate.judge_round(transaction, [context], facts)
        refusal = Deny(_NEEDS_APPROVAL) if isinstance(judged.verdict, Ask) else judged.verdict
        if isinstance(refusal, Deny) or judged.charges:
            with gate.database.write() as transaction:
                if not isinstance(refusal, Deny):
                    refusal = gate.admit(transaction, [judged]).get(call.id, refusal)
                if isinstance(refusal, Deny):
                    blocked = replace(judged.context.call, result=Result(Outcome.BLOCKED, refusal.reason))
                    gate.record(transaction, blocked, context.request, context.turn_context.requester, None)
        if isinstance(refusal, Deny):
            raise NotAllowed(refusal.reason)


def _check_test(test: str) -> None:
    """Raise NotAllowed for a mistake that shows without a result, so that nobody is asked to approve it."""
    try:
        nodes = list(ast.walk(ast.parse(f"({test}\n)", mode="eval")))
    except (SyntaxError, ValueError) as error:
        raise NotAllowed(f"The test is not one Python expression: {error.args[0]}.") from None
    names = [node for node in nodes if isinstance(node, ast.Name)]
    known = {"result", *_MODULES, *dir(builtins), *(node.arg for node in nodes if isinstance(node, ast.arg))}
    known |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    if unknown := sorted({name.id for name in names} - known):
        raise NotAllowed(
            f"The test cannot use {', '.join(unknown)}. It has `result` and the modules {', '.join(_MODULES)}."
        )
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name("result"), key) if not any(
                hasattr(t, key) for t in (dict, list, str, float)
            ):
                raise NotAllowed(f"`result` is plain JSON, so write result[{key!r}].")


def _passes(test: str, answer: FactAnswer, timezone: str) -> bool:
    """Return what the test makes of the result. Raises NotAllowed unless that is True or False."""
    result = answer.text if answer.data is None else json.loads(json.dumps(answer.data, default=float))
    found: list[object] = []
    run = sandbox.execute(
        f"report(({test}\n))",
        inputs={"result": result},
        functions={"report": found.append},
        prelude=f"import {', '.join(_MODULES)}",
        limits=_LIMITS,
        timezone=timezone,
    )
    if run.error:
        raise NotAllowed(phrase("Its test failed: {error}", error=run.error.splitlines()[-1][:200]))
    if len(found) != 1 or not isinstance(found[0], bool):
        raise NotAllowed(phrase("Its test gave neither True nor False."))
    return found[0]


class WatchPoller:
    """Polls the watches that are due, each on a thread of its own."""

    def __init__(
        self,
        triggers: Triggers,
        reader: WatchReader,
        authorize: Callable[[Request], Authorization],
        wake: Callable[[], None],
    ) -> None:
        self._triggers, self._reader, self._authorize, self._wake = triggers, reader, authorize, wake
        self._polling: set[Claim[Trigger]] = set()
        # Set at the end of each poll, so that the next watch that is due need not wait for a tick.
        self.has_room = threading.Event()
        checked: TTLCache[str, TurnContext] = TTLCache(10_000, RECHECK_SECONDS, triggers.clock.now)
        self._rights = cached(checked, lambda trigger: trigger.id, threading.Lock())(self._check_rights)
        self._stopped = False

    def poll_due(self) -> None:
        for claim in self._triggers.claim_watches(CLAIM_SECONDS, POLLS_AT_ONCE - len(self._polling)):
            self._polling.add(claim)
            run_in_thread("watch", self._run, claim)

    def stop(self) -> None:
        """Count no more misses: the servers are about to be closed."""
        self._stopped = True

    def _run(self, claim: Claim[Trigger]) -> None:
        with logging_errors(), suppress(LeaseLost):
            self._poll(claim)
        self._polling.remove(claim)
        self.has_room.set()

    def _poll(self, claim: Claim[Trigger]) -> None:
        trigger, watch = claim.instruction, claim.instruction.source
        assert isinstance(watch, Watch)
        next_at = self._triggers.clock.now() + watch.seconds
        try:
            reading = self._reader.read(watch, trigger.place.source, self._rights(trigger), trigger.timezone)
        except (NotAllowed, NoAnswer) as error:
            if self._stopped:
                return
            self._triggers.record_miss(claim, next_at)
            lasting = isinstance(error, NotAllowed) or trigger.misses * watch.seconds >= OUTAGE_SECONDS
            if lasting and trigger.misses + 1 >= MISSES_TO_PAUSE:
                self._triggers.pause(trigger.id, error.args[0])
                self._wake()
            return
        text = f"This has turned true: {watch.test}\n{watch.tool} {json.dumps(watch.arguments)} gave:\n"
        key = f"{FEATURE}:{trigger.id}:{claim.holder}"
        run = run_request(trigger, key, watch.server.name, text + reading.text) if reading.is_true else None
        self._triggers.record_poll(claim, next_at, run)
        if run:
            self._wake()

    def _check_rights(self, trigger: Trigger) -> TurnContext:
        """Return what the owner may do where the watch posts."""
        authorization = self._authorize(trigger.place.source)
        if not isinstance(authorization, Allowed):
            raise (NoAnswer if isinstance(authorization, Unavailable) else NotAllowed)(_NO_RIGHTS)
        return authorization.turn_context
