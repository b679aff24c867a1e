"""`collmbo call`: a turn whose model makes exactly one call, so that it takes the same path as any other."""

import sys
from collections.abc import Generator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated

from rich.console import Console
from typer import Argument

from collmbo_bot.app import CONNECT_SECONDS, App
from collmbo_bot.core.messages import AssistantMessage, Completion, Prompt, Text, ToolMessage, ToolRequest
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.visible import visible
from collmbo_bot.settings import SetupError
from collmbo_bot.store.journal import result_text
from collmbo_bot.terminal.chat import TerminalChat
from collmbo_bot.terminal.surface import YOU


def call_tool(
    app: App,
    name: Annotated[str, Argument(help="As `collmbo tools` shows it, such as fetch-0.")],
    arguments: Annotated[str, Argument(metavar="[JSON]", help="The arguments.")] = "{}",
) -> bool:
    """Return whether the call succeeded. Its result goes to standard output, and all else to standard error."""
    _require_tool(app, name)
    terminal = TerminalChat(Console(stderr=True), show_origins=False)
    surface = terminal.surface
    turn_service, runner = app.turn_service(surface)
    app.start(runner, _OneCall(ToolRequest("call", name, arguments)))
    # The arguments are the person's own words, so any address in them is one that they supplied.
    terminal.ask(turn_service, f"{name} {arguments}")
    if not ((call := surface.last_call) and (result := call.result)):
        return False
    text = result_text(app.database, call.id) or result.text
    succeeded = result.outcome in {Outcome.OK, Outcome.REHEARSED}
    stream = sys.stdout if succeeded else sys.stderr
    print(visible(text.expandtabs()) if stream.isatty() else text, file=stream)
    for media in result.media:
        print(visible(f"[{media.mime_type} {media.name}: not shown]"), file=sys.stderr)
    return succeeded


def _require_tool(app: App, name: str) -> None:
    if app.toolbox.catalogue(YOU.id).find(name):
        return
    statuses = app.toolbox.statuses(CONNECT_SECONDS)
    if app.toolbox.catalogue(YOU.id).find(name):
        return
    names = [tool.spec.name for status in statuses for tool in status.tools]
    hints = [f"Did you mean {close}?" for close in get_close_matches(name, names, n=1)]
    hints += [f"{status.server.name} is {status.state}." for status in statuses if status.state != "up"]
    raise SetupError(" ".join([f"There is no tool named {name!r}.", *hints, "`collmbo tools` lists them."]))


@dataclass(frozen=True)
class _OneCall:
    """A model that asks for one given call, and then ends the turn."""

    request: ToolRequest
    input_tokens: int = 10**9

    def complete(self, prompt: Prompt) -> Generator[Text, None, Completion]:
        yield from ()
        called = isinstance(prompt.messages[-1], ToolMessage)
        return Completion(AssistantMessage("Done.") if called else AssistantMessage("", (self.request,)))
