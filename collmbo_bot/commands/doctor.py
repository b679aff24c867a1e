"""`collmbo doctor`: tries each thing that the bot needs, and says how to mend what fails."""

import json
import platform
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated

from typer import Option

from collmbo_bot.app import CONNECT_SECONDS, App, slack_scopes
from collmbo_bot.commands.read_only_advice import read_only_advice
from collmbo_bot.commands.run import check_port
from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import (
    AssistantMessage,
    ContextOverflow,
    Message,
    Model,
    Prompt,
    ToolMessage,
    ToolRequest,
    UserMessage,
    completion_of,
)
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.core.visible import visible
from collmbo_bot.settings import SetupError
from collmbo_bot.slack.checks import Finding, diagnose
from collmbo_bot.slack.live.checks import check_live
from collmbo_bot.slack.people.allow_lists import AllowLists

_LIVE_HELP = (
    "Also stream, edit, upload and read back in the channel of this id, then clean up; "
    "and have the model call a made-up tool."
)
_ORDER = 1250
_SPEC = ToolSpec(
    "track_order",
    "Give the tracking code of an order.",
    {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]},
)


def examine(app: App, live: Annotated[str | None, Option(metavar="CHANNEL", help=_LIVE_HELP)] = None) -> bool:
    """Print each finding, and return whether none is an error."""
    checks: list[tuple[str, Callable[[], Iterable[Finding]]]] = [
        ("Settings", lambda: _config_warnings(app)),
        ("Settings", _quiet(lambda: AllowLists.of(app.settings))),
        ("Settings", _quiet(lambda: check_port(app.settings))),
        ("Settings", _quiet(lambda: app.settings.redaction_enabled and app.redactor)),
        ("Settings", _quiet(lambda: app.telemetry)),
        ("Settings", _quiet(lambda: app.built_in_tools)),
        ("Slack", lambda: diagnose(app.settings, slack_scopes(app.feature_classes))),
        ("Database", lambda: _database(app)),
        ("Servers", lambda: _servers(app)),
        ("Policy", _quiet(lambda: app.policy)),
        ("Policy", _quiet(lambda: app.gate)),
        ("Model", lambda: _model(app)),
        ("Channels", _quiet(lambda: app.prepare_channel_models(app.configuration))),
    ]
    if live is not None:
        samples = [each.slack_samples for each in app.feature_classes]
        checks += [
            ("Live", lambda: check_live(app.settings, live, samples)),
            ("Live tool call", lambda: _tool_call(app.model)),
            ("Versions", _versions),
        ]
    errors: set[str] = set()

    def report(finding: Finding) -> None:
        print(visible(app.secrets.mask(f"{finding.level:8}{finding.subject}: {finding.text}")), flush=True)
        if finding.level == "error":
            errors.add(finding.text)

    for subject, check in checks:
        try:
            for finding in check():
                report(finding)
        except SetupError as error:
            # A part that cannot be built fails each later check that needs it.
            if str(error) not in errors:
                report(Finding(subject, "error", str(error)))
    return not errors


def _versions() -> Iterator[Finding]:
    packages = (
        f"{name} {version(name)}" for name in ("collmbo", "slack-bolt", "slack-sdk", "litellm", "mcp")
    )
    system = f"Python {platform.python_version()} on {platform.system()}"
    yield Finding("Versions", "ok", ", ".join([*packages, system]))


def _quiet(build: Callable[[], object]) -> Callable[[], Iterable[Finding]]:
    """A check that builds a part as start-up does, and has nothing to say unless that fails."""

    def check() -> Iterable[Finding]:
        build()
        return ()

    return check


def _config_warnings(app: App) -> Iterator[Finding]:
    # A fault in config/mcp.yml is for the check of the servers to report.
    with suppress(SetupError):
        yield from (Finding("Settings", "warning", warning) for warning in app.config_warnings())


def _database(app: App) -> Iterator[Finding]:
    if problem := app.database.problem():
        raise SetupError(f"DATABASE_URL: {problem}. Check its free space, and our right to write to it.")
    # This also tries SECRET_KEY.
    if problem := app.receipts.problem():
        raise SetupError(problem)
    yield Finding("Database", "ok", "SQLite" if app.database.is_sqlite else "PostgreSQL")


def _servers(app: App) -> Iterator[Finding]:
    if not app.configuration.server_names:
        yield Finding("Servers", "warning", "There are none. Name some in MCP_SERVER_URL or MCP_CONFIG.")
        return
    statuses = app.toolbox.statuses(CONNECT_SECONDS)
    for status in statuses:
        subject = f"Server {status.server.name}"
        if status.state == "up":
            yield Finding(subject, "ok", f"tools: {len(status.tools)}")
        elif status.state == "personal":
            refusal = app.credential_manager.refusal
            yield Finding(
                subject, "error" if refusal else "ok", refusal or "personal: each person connects their own."
            )
        else:
            reason = (status.reason or "It has not answered").rstrip(".")
            yield Finding(
                subject, "error", f"{reason}. Start it, or mend its entry in MCP_SERVER_URL or MCP_CONFIG."
            )
    tools = (tool for status in statuses for tool in status.tools)
    if advice := read_only_advice(tools, app.settings.mcp_read_only_tools):
        yield Finding("Servers", "warning", advice)


def _model(app: App) -> Iterator[Finding]:
    # With the real tools, since a provider may answer a bare greeting and still refuse those.
    try:
        specs = app.toolbox.catalogue().offer("", ()).specs
    except SetupError:
        specs = ()
    model = app.masked(app.model)
    app.install_callbacks()
    try:
        list(model.complete(Prompt("Reply with one word.", [UserMessage("Hello")], specs)))
    except ModelError as error:
        raise SetupError(f"{error} Check LLM_MODEL, and the provider's key and address.") from None
    yield Finding("Model", "ok", f"{app.settings.llm_model} answers.")


def _tool_call(model: Model) -> Iterator[Finding]:
    """Have the model call a made-up tool, and answer from its result. No real tool is offered, so none can run."""
    question = UserMessage(f"What is the tracking code of order {_ORDER}?")
    proposed = _complete(model, [question], "the tool was offered")
    if not proposed.requests:
        raise SetupError(
            f"The model did not call the tool, and wrote {proposed.text[:200]!r}. Try another model."
        )
    if wrong := next((request for request in proposed.requests if not _is_right(request)), None):
        raise SetupError(
            f"The model called {wrong.name} with {wrong.arguments[:200]}, and not for order {_ORDER}."
        )
    code = f"PARCEL-{secrets.randbelow(900_000) + 100_000}"
    results = [ToolMessage(request.id, code) for request in proposed.requests]
    answer = _complete(model, [question, proposed, *results], "the result was sent back")
    if code.removeprefix("PARCEL-") not in answer.text:
        raise SetupError(f"The model's answer does not use the result: {answer.text[:200]!r}.")
    yield Finding("Live tool call", "ok", "The model called a tool, and answered from its result.")


def _is_right(request: ToolRequest) -> bool:
    with suppress(ValueError, TypeError, KeyError):
        return request.name == _SPEC.name and float(json.loads(request.arguments)["order"]) == _ORDER
    return False


def _complete(model: Model, messages: Sequence[Message], stage: str) -> AssistantMessage:
    try:
        return completion_of(model.complete(Prompt("Use the tool to answer.", messages, [_SPEC]))).message
    except (ModelError, ContextOverflow) as error:
        raise SetupError(f"The request failed once {stage}. {error}") from None
