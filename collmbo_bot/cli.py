"""The `collmbo` command: its subcommands, and how one is loaded and run."""

import inspect
import sys
from collections.abc import Callable
from functools import partial, wraps
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


class Command(TyperCommand):
    """A function in `commands/`, imported only once it is chosen, so that the light commands start quickly.

    Its parameters are the command's options, except for `app`. If it returns False, the exit code is 1.
    """

    def __init__(self, name: str, function: str, summary: str) -> None:
        super().__init__(name, help=summary)
        self._function = function

    def load(self) -> Any:
        function = resolve_name(f"collmbo_bot.commands.{self._function}")
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        takes_app = "app" in function.__annotations__
        alone.command(self.name, help=self.help)(_with_app(function) if takes_app else function)
        return typer.main.get_command(alone)

    def make_context(self, *arguments: Any, **options: Any) -> Any:
        return self.load().make_context(*arguments, **options)


def _with_app(function: Callable[..., bool | None]) -> Callable[..., None]:
    """Return the function without its first parameter, for which it gets an app of the class that it names."""
    from collmbo_bot.core.errors import StoreError
    from collmbo_bot.settings import SetupError, load_settings

    @wraps(function)
    def run(**options: Any) -> None:
        app = None
        try:
            with function.__annotations__["app"](load_settings()) as app:
                app.log("WARNING")
                succeeded = function(app, **options)
        except (SetupError, StoreError) as error:
            sys.exit(app.secrets.mask(str(error)) if app else str(error))
        if succeeded is False:
            sys.exit(1)

    run.__signature__ = inspect.signature(partial(function, None))  # type: ignore[attr-defined]
    return run


def _group(name: str, summary: str, *commands: Command | TyperGroup) -> TyperGroup:
    return TyperGroup(name=name, help=summary, commands=commands, no_args_is_help=True, rich_markup_mode=None)


cli = _group(
    "collmbo",
    "A Slack bot that answers with any LLM and your MCP tools. Reads the environment, then .env.",
    Command("run", "run:serve", "Run the Slack bot."),
    Command("demo", "chat:demo", "Chat with a paper broker. Needs no account or key."),
    Command("chat", "chat:chat", "Chat with your model and servers in the terminal."),
    Command("tools", "tools:list_tools", "List each server's state and the tools that the model is offered."),
    Command("call", "call:call_tool", "Call one tool. One that is not read-only asks first."),
    Command("doctor", "doctor:examine", "Check the settings, tokens, scopes, database, servers and model."),
    Command("manifest", "manifest:show", "Print the Slack app manifest, and a link that creates the app."),
    Command("erase", "erase:erase", "Erase what is stored about a person."),
    Command(
        "usage", "activity:print_usage", "Add up turns, tokens, cache hits, cost, failed calls and feedback."
    ),
    _group(
        "turns",
        "See what the bot did for each request, and what that cost.",
        Command("list", "activity:list_turns", "List the latest turns, newest first."),
        Command(
            "show",
            "activity:show_turn",
            "Show a turn's prompt, calls, results, verdicts, timings, tokens and cost.",
        ),
    ),
    _group(
        "policy",
        "Check, test, draft and replay a policy.",
        Command("check", "policy:check", "Read the policy, and name the line of any mistake."),
        Command("test", "policy:test", "Run the example calls that the policy holds, offline."),
        Command("draft", "policy:draft", "Have the model propose rules. They are only printed."),
        Command("replay", "policy:replay", "Show what a policy would have done to the stored calls."),
        Command("schema", "policy:schema", "Print the policy's JSON Schema, for editors."),
    ),
    _group(
        "receipts",
        "List, export and verify receipts.",
        Command("list", "receipts:list_receipts", "Show the latest receipts."),
        Command("totals", "receipts:print_totals", "Count each person's calls by outcome."),
        Command(
            "export",
            "receipts:export",
            "Write the receipts to standard output. Only the CSV can be filtered.",
        ),
        Command(
            "verify", "receipts:verify_receipts", "Check that no receipt was edited, removed or reordered."
        ),
        Command("key", "receipts:print_key", "Print the public key that verifies an export."),
    ),
)


def main() -> None:
    cli(prog_name="collmbo")
