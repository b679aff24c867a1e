"""`collmbo policy`: checks, tests, drafts and replays a policy."""

import json
import sys
from collections import Counter
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from collmbo_bot.app import CONNECT_SECONDS, App
from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.visible import visible
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.guard.policy.idle import idle_parts
from collmbo_bot.guard.policy.loader import read_policy
from collmbo_bot.guard.policy.rulings import CallSummary
from collmbo_bot.guard.policy.simulator import (
    PolicySimulator,
    SimulatedVerdict,
    recorded_answer,
    try_examples,
)
from collmbo_bot.guard.policy.spec import json_schema
from collmbo_bot.guard.secret_masking import SecretlessModel
from collmbo_bot.settings import SetupError

_RAN = (Outcome.OK, Outcome.FAILED, Outcome.UNKNOWN)


def check(
    app: App,
    tools: Annotated[bool, Option("--tools", help="Connect, and report rules that match no tool.")] = False,
) -> None:
    app.settings.require("policy")
    policy = app.policy
    print(f"The policy is valid. Rules: {len(policy.rules)}. Tests: {len(policy.examples)}.")
    print(f"Version: {policy.version}")
    if not tools:
        return
    personal = [
        each.server.name for each in app.toolbox.statuses(CONNECT_SECONDS) if each.state == "personal"
    ]
    unchecked = [rule for rule in policy.rules if any(map(rule.matcher.may_cover, personal))]
    for rule in unchecked:
        servers = ", ".join(filter(rule.matcher.may_cover, personal))
        _show(
            f"Not checked: {quoted(rule.spec.name)}. Only a person who has signed in gets the tools of {servers}."
        )
    if idle := "\n".join(idle_parts(policy, _tools(app), personal)):
        raise SetupError(idle)
    if len(unchecked) < len(policy.rules) or not unchecked:
        print("Every other rule matches a tool." if unchecked else "Every rule matches a tool.")


def test(app: App) -> bool:
    app.settings.require("policy")
    trials = list(try_examples(app.policy, SYSTEM_CLOCK.now()))
    if not trials:
        raise SetupError("POLICY has no tests. List example calls under tests:, each with tool and expect.")
    for number, trial in enumerate(trials, start=1):
        example, verdict = trial.example, trial.verdict
        title = f"{number} {quoted(example.name or example.tool)}"
        if trial.passed:
            _show(f"ok    {title}: {verdict.word}{_values(verdict)}")
        else:
            expected = example.expect + (f" by {quoted(example.rule)}" if example.rule else "")
            _show(f"FAIL  {title}: expected {expected}, got {verdict.word}{_values(verdict)}. {verdict.why}")
    passed = sum(trial.passed for trial in trials)
    print(f"{passed} of {len(trials)} passed.")
    return passed == len(trials)


def draft(app: App, words: Annotated[str, Argument(help="What you want, in plain words.")]) -> None:
    from collmbo_bot.guard.policy.drafting import draft_policy

    if not (tools := _tools(app)):
        raise SetupError("No server offers a tool to write rules for. See `collmbo tools`.")
    try:
        proposal = draft_policy(SecretlessModel(app.model, app.secrets), tools, words)
    except ModelError as error:
        raise SetupError(str(error)) from None
    if proposal.problems:
        _show("\n".join(f"# {line}" for line in proposal.text.splitlines()))
        raise SetupError(f"The model wrote no sound policy. Try other words. {quoted(proposal.problems[0])}")
    _show(proposal.text)
    print("Nothing was saved. Read the draft, then put it in the file that POLICY names.", file=sys.stderr)


def replay(app: App, file: Annotated[Path | None, Argument(help="Default: POLICY.")] = None) -> None:
    from collmbo_bot.files.references import BadFileReference, refilled
    from collmbo_bot.store.past_calls import past_calls

    if file is None:
        app.settings.require("policy")
    policy = app.policy if file is None else read_policy(file)
    rehearsal, counts, stopped = PolicySimulator(policy), Counter[str](), 0
    for past in past_calls(app.database):
        if (server := (call := past.call).server) is None:
            continue
        try:
            arguments, caveat = refilled(app.database, past.request.conversation, call.arguments), ""
        except BadFileReference as error:
            arguments, caveat = call.arguments, f" {error} The rules saw only its name."
        summary = CallSummary(
            server.name, call.tool, call.read_only, arguments, past.requester, past.request.channel
        )
        ran = call.result.outcome in _RAN if call.result else call.sent
        facts = partial(recorded_answer, call.assessment.facts if call.assessment else ())
        verdict = rehearsal.play(summary, call.at, facts, approved=ran)
        counts[verdict.word] += 1
        stopped += ran and verdict.word == "deny"
        if caveat or not (call.read_only and ran and verdict.word == "allow"):
            moment = f"{datetime.fromtimestamp(call.at, policy.timezone):%Y-%m-%d %H:%M}"
            who = past.requester.id if past.requester else "app"
            then = "ran" if ran else "did not run"
            tool = quoted(f"{server.name}/{call.tool}")
            _show(f"{moment} {who} {tool} {then} -> {verdict.word}{_values(verdict)}. {verdict.why}{caveat}")
    print(
        f"Past calls: {counts.total()}. Allow: {counts['allow']}. Ask: {counts['ask']}. "
        f"Deny: {counts['deny']}, of which {stopped} ran."
    )


def schema() -> None:
    print(json.dumps(json_schema(), indent=2))


def _values(verdict: SimulatedVerdict) -> str:
    values = dict.fromkeys(f"{value.name}: {value.shown}" for value in verdict.assessment.values)
    return f" ({'; '.join(values)})" if values else ""


def _tools(app: App) -> list[Tool]:
    statuses = app.toolbox.statuses(CONNECT_SECONDS)
    for status in statuses:
        if status.state != "up":
            print(f"{status.server.name} is {status.state}, so its tools are not known.", file=sys.stderr)
    return [tool for status in statuses for tool in status.tools]


def _show(text: str) -> None:
    print(visible(text))
