"""The `collmbo` command. Each subcommand imports what it needs, so that the light ones start quickly."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from collmbo_bot.app import App

cli = typer.Typer(
    help="A Slack bot that answers with any LLM and your MCP tools. Settings come from the environment and .env.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@contextmanager
def _app() -> Iterator["App"]:
    from collmbo_bot.app import App
    from collmbo_bot.core.errors import StoreError
    from collmbo_bot.settings import SetupError, load_settings

    app = None
    try:
        with App(load_settings()) as app:
            app.log("WARNING")
            yield app
    except (SetupError, StoreError) as error:
        sys.exit(app.secrets.mask(str(error)) if app else str(error))


@cli.command()
def run() -> None:
    """Run the Slack bot."""
    from collmbo_bot.commands import run

    with _app() as app:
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
def doctor() -> None:
    """Check the tokens, scopes, model, servers and database."""
    from collmbo_bot.commands import doctor

    with _app() as app:
        healthy = doctor.examine(app)
    raise typer.Exit(0 if healthy else 1)


@cli.command()
def manifest() -> None:
    """Print the Slack app manifest, and a link that creates the app."""
    import json

    from collmbo_bot.slack import manifest

    print(json.dumps(manifest.manifest(), indent=2))
    print(f"\nCreate the app from it:\n{manifest.creation_link()}", file=sys.stderr)


@cli.command()
def erase(person: Annotated[str, typer.Argument(help="A Slack member id, such as U012AB3CD.")]) -> None:
    """Erase what is stored about a person."""
    from collmbo_bot.store import retention

    with _app() as app:
        print(f"Erased {retention.erase(app.database, person)} turns of {person}.")


def main() -> None:
    cli(prog_name="collmbo")
