"""The `collmbo` command. Each subcommand imports what it needs, so that the light ones start quickly."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

if TYPE_CHECKING:
    from collmbo_bot.app import App

A = TypeVar("A", bound="App")

cli = typer.Typer(
    help="A Slack bot that answers with any LLM and your MCP tools. Reads the environment, then .env.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
policy_cli = typer.Typer(help="Check, test, draft and replay a policy.", no_args_is_help=True)
receipts_cli = typer.Typer(help="List, export and verify receipts.", no_args_is_help=True)
turns_cli = typer.Typer(
    help="See what the bot did for each request, and what that cost.", no_args_is_help=True
)
cli.add_typer(turns_cli, name="turns")
cli.add_typer(policy_cli, name="policy")
cli.add_typer(receipts_cli, name="receipts")


@contextmanager
def _running(kind: type[A]) -> Iterator[A]:
    from collmbo_bot.core.errors import StoreError
    from collmbo_bot.settings import SetupError, load_settings

    app = None
    try:
        with kind(load_settings()) as app:
            app.log("WARNING")
            yield app
    except (SetupError, StoreError) as error:
        sys.exit(app.secrets.mask(str(error)) if app else str(error))


def _app() -> AbstractContextManager["App"]:
    from collmbo_bot.app import App

    return _running(App)


@cli.command()
def run() -> None:
    """Run the Slack bot."""
    from collmbo_bot.app import SlackApp
    from collmbo_bot.commands import run

    with _running(SlackApp) as app:
        run.serve(app)


@cli.command()
def demo() -> None:
    """Chat with a paper broker. Needs no account or key."""
    from collmbo_bot.commands import chat

    with _app() as app:
        chat.demo(app)


@cli.command()
def chat() -> None:
    """Chat with your model and servers in the terminal."""
    from collmbo_bot.commands import chat

    with _app() as app:
        chat.chat(app)


@cli.command()
def tools() -> None:
    """List each server's state and the tools that the model is offered."""
    from collmbo_bot.commands import tools

    with _app() as app:
        tools.list_tools(app)


@cli.command()
def call(
    name: Annotated[str, typer.Argument(help="As `collmbo tools` shows it, such as fetch-0.")],
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="The arguments.")] = "{}",
) -> None:
    """Call one tool. One that is not read-only asks first."""
    from collmbo_bot.commands import call

    with _app() as app:
        succeeded = call.call_tool(app, name, arguments)
    raise typer.Exit(0 if succeeded else 1)


@cli.command()
def doctor(
    live: Annotated[
        str | None,
        typer.Option(
            metavar="CHANNEL",
            help="Also stream, edit, upload and read back in the channel of this id, then clean up; "
            "and have the model call a made-up tool.",
        ),
    ] = None,
) -> None:
    """Check the settings, tokens, scopes, database, servers and model."""
    from collmbo_bot.commands import doctor

    with _app() as app:
        healthy = doctor.examine(app, live)
    raise typer.Exit(0 if healthy else 1)


@cli.command()
def manifest(
    agent: Annotated[bool, typer.Option(help="Declare an agent app, with Slack's assistant pane.")] = False,
) -> None:
    """Print the Slack app manifest, and a link that creates the app."""
    import json

    from collmbo_bot.app import load_features, slack_scopes
    from collmbo_bot.slack import manifest

    features = load_features()
    events = [event for each in features for event in each.events]
    filled = manifest.manifest(agent=agent, scopes=slack_scopes(features), events=events)
    print(json.dumps(filled, indent=2))
    print(f"\nCreate the app from it:\n{manifest.creation_link(filled)}", file=sys.stderr)


@cli.command()
def erase(person: Annotated[str, typer.Argument(help="A Slack member id, such as U012AB3CD.")]) -> None:
    """Erase what is stored about a person."""
    from collmbo_bot.commands import erase

    with _app() as app:
        erase.erase(app, person)


@policy_cli.command("check")
def policy_check(
    tools: Annotated[
        bool, typer.Option("--tools", help="Connect, and report rules that match no tool.")
    ] = False,
) -> None:
    """Read the policy, and name the line of any mistake."""
    from collmbo_bot.commands import policy

    with _app() as app:
        policy.check(app, tools)


@policy_cli.command("test")
def policy_test() -> None:
    """Run the example calls that the policy holds, offline."""
    from collmbo_bot.commands import policy

    with _app() as app:
        passed = policy.test(app)
    raise typer.Exit(0 if passed else 1)


@policy_cli.command("draft")
def policy_draft(words: Annotated[str, typer.Argument(help="What you want, in plain words.")]) -> None:
    """Have the model propose rules. They are only printed."""
    from collmbo_bot.commands import policy

    with _app() as app:
        policy.draft(app, words)


@policy_cli.command("replay")
def policy_replay(file: Annotated[Path | None, typer.Argument(help="Default: POLICY.")] = None) -> None:
    """Show what a policy would have done to the stored calls."""
    from collmbo_bot.commands import policy

    with _app() as app:
        policy.replay(app, file)


@policy_cli.command("schema")
def policy_schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    from collmbo_bot.commands import policy

    policy.schema()


_Since = Annotated[
    str | None, typer.Option(metavar="DATE", help="From this day or time, in the policy's zone.")
]
_Until = Annotated[str | None, typer.Option(metavar="DATE", help="Up to this time, or the end of this day.")]
_OfTool = Annotated[str | None, typer.Option(help="Only this tool's, or server/tool. * is a wildcard.")]
_OfOutcome = Annotated[str | None, typer.Option(help="Such as ok, failed, refused or blocked.")]
_OfPerson = Annotated[str | None, typer.Option(help="Only this member id's.")]


@receipts_cli.command("list")
def receipts_list(
    count: Annotated[int, typer.Option(min=1, help="How many.")] = 20,
    since: _Since = None,
    until: _Until = None,
    tool: _OfTool = None,
    outcome: _OfOutcome = None,
    person: _OfPerson = None,
) -> None:
    """Show the latest receipts."""
    from collmbo_bot.commands import receipts

    with _app() as app:
        receipts.list_receipts(app, count, receipts.receipt_filter(app, since, until, tool, outcome, person))


@receipts_cli.command("totals")
def receipts_totals(
    sum: Annotated[
        str | None, typer.Option(metavar="NAME", help="A value, kept field or argument to add up.")
    ] = None,
    since: _Since = None,
    until: _Until = None,
    tool: _OfTool = None,
    outcome: _OfOutcome = None,
    person: _OfPerson = None,
) -> None:
    """Count each person's calls by outcome."""
    from collmbo_bot.commands import receipts

    with _app() as app:
        receipts.print_totals(app, receipts.receipt_filter(app, since, until, tool, outcome, person), sum)


@receipts_cli.command("export")
def receipts_export(
    format: Annotated[Literal["jsonl", "csv"], typer.Option()] = "jsonl",
    since: _Since = None,
    until: _Until = None,
    tool: _OfTool = None,
    outcome: _OfOutcome = None,
    person: _OfPerson = None,
) -> None:
    """Write the receipts to standard output. Only the CSV can be filtered."""
    from collmbo_bot.commands import receipts

    with _app() as app:
        receipts.export(
            app, format == "csv", receipts.receipt_filter(app, since, until, tool, outcome, person)
        )


@receipts_cli.command("verify")
def receipts_verify(
    file: Annotated[Path | None, typer.Argument(help="An export. Default: the database.")] = None,
    key: Annotated[str | None, typer.Option(help="The public key. An export needs it.")] = None,
    head: Annotated[str | None, typer.Option(help="The hash of a receipt that must be there.")] = None,
) -> None:
    """Check that no receipt was edited, removed or reordered."""
    from collmbo_bot.commands import receipts

    with _app() as app:
        sound = receipts.verify_file(file, key, head) if file else receipts.verify_stored(app, key, head)
    raise typer.Exit(0 if sound else 1)


@receipts_cli.command("key")
def receipts_key() -> None:
    """Print the public key that verifies an export."""
    from collmbo_bot.commands import receipts

    with _app() as app:
        receipts.print_key(app)


_AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@turns_cli.command("list")
def turns_list(
    count: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many.")] = 20,
    since: _Since = None,
    until: _Until = None,
    person: _OfPerson = None,
    channel: Annotated[str | None, typer.Option(help="Only those in the channel of this id.")] = None,
    feedback: Annotated[
        Literal["good", "bad", "any"] | None, typer.Option(help="Only those rated so.")
    ] = None,
    as_json: _AsJson = False,
) -> None:
    """List the latest turns, newest first."""
    from collmbo_bot.commands import activity

    with _app() as app:
        wanted = activity.turn_filter(app, since, until, person, channel, feedback)
        activity.list_turns(app, count, wanted, as_json=as_json)


@turns_cli.command("show")
def turns_show(
    id: Annotated[str, typer.Argument(help="As `collmbo turns list` shows it.")], as_json: _AsJson = False
) -> None:
    """Show a turn's prompt, calls, results, verdicts, timings, tokens and cost."""
    from collmbo_bot.commands import activity

    with _app() as app:
        activity.show_turn(app, id, as_json=as_json)


@cli.command()
def usage(
    by: Annotated[Literal["person", "channel", "model", "tool", "day"], typer.Option()] = "day",
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="The first day, in the policy's zone.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day.")] = None,
    as_json: _AsJson = False,
) -> None:
    """Add up turns, tokens, cache hits, cost, failed calls and feedback."""
    from collmbo_bot.commands import activity

    with _app() as app:
        activity.print_usage(app, by, since, until, as_json=as_json)


def main() -> None:
    cli(prog_name="collmbo")
