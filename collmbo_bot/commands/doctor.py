"""`collmbo doctor`: tries each thing that the bot needs, and says how to mend what fails."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from collmbo_bot.app import CONNECT_SECONDS, App
from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import Prompt, UserMessage
from collmbo_bot.core.visible import visible
from collmbo_bot.settings import SetupError
from collmbo_bot.slack.checks import Finding, diagnose


def examine(app: App) -> bool:
    checks: dict[str, Callable[[App], Iterator[Finding]]] = {
        "Settings": _settings,
        "Slack": lambda app: iter(diagnose(app.settings)),
        "Database": _database,
        "Servers": _servers,
        "Model": _model,
    }
    healthy = True
    for subject, check in checks.items():
        try:
            findings = list(check(app))
        except SetupError as error:
            findings = [Finding(subject, "error", str(error))]
        for finding in findings:
            print(
                visible(app.secrets.mask(f"{finding.level:8}{finding.subject}: {finding.text}")), flush=True
            )
            healthy &= finding.level != "error"
    return healthy


def _settings(app: App) -> Iterator[Finding]:
    # A fault in config/mcp.yml is for the check of the servers to report.
    with suppress(SetupError):
        yield from (Finding("Settings", "warning", remark) for remark in app.remarks())


def _database(app: App) -> Iterator[Finding]:
    if problem := app.database.problem():
        raise SetupError(f"DATABASE_URL: {problem}. Check its free space, and our right to write to it.")
    yield Finding("Database", "ok", "SQLite" if app.database.is_sqlite else "PostgreSQL")


def _servers(app: App) -> Iterator[Finding]:
    if not app.server_names:
        yield Finding("Servers", "warning", "There are none. Name some in MCP_SERVER_URL or MCP_CONFIG.")
        return
    for status in app.toolbox.statuses(CONNECT_SECONDS):
        subject = f"Server {status.server.name}"
        if status.state == "up":
            yield Finding(subject, "ok", f"tools: {len(status.tools)}")
        elif status.state == "personal":
            refusal = app.keyring.refusal
            yield Finding(
                subject, "error" if refusal else "ok", refusal or "personal: each person connects their own."
            )
        else:
            reason = (status.reason or "It has not answered").rstrip(".")
            yield Finding(
                subject, "error", f"{reason}. Start it, or mend its entry in MCP_SERVER_URL or MCP_CONFIG."
            )


def _model(app: App) -> Iterator[Finding]:
    # With the real tools, since a provider may answer a bare greeting and still refuse those.
    try:
        specs = app.toolbox.catalogue().offer("", ()).specs
    except SetupError:
        specs = ()
    model = app.model
    app.install_callbacks()
    try:
        list(model.complete(Prompt("Reply with one word.", [UserMessage("Hello")], specs)))
    except ModelError as error:
        raise SetupError(f"{error} Check LLM_MODEL, and the provider's key and address.") from None
    yield Finding("Model", "ok", f"{app.settings.llm_model} answers.")
