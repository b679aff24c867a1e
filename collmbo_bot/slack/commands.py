"""The slash command, and the Home tab that explains it. To add a subcommand, list one more `Subcommand`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from slack_bolt import Ack, App, Respond

from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.slack.blocks import escape
from collmbo_bot.slack.cards import Card
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.directory import MEMBERS_ONLY, Directory
from collmbo_bot.slack.errands import Errands
from collmbo_bot.slack.manifest import COMMAND
from collmbo_bot.slack.messages import Identity


@dataclass(frozen=True)
class Invocation:
    person: Person
    channel: str
    # As typed: an app that is installed twice needs a second name for its command.
    command: str
    # What follows the subcommand's name.
    text: str


@dataclass(frozen=True)
class Subcommand:
    name: str
    summary: str
    # Runs after the acknowledgement, for full members only. Only they see the result.
    run: Callable[[Invocation], Card]


def guide(me: Identity, command: str, subcommands: Sequence[Subcommand]) -> Card:
    paragraphs = [
        f"*Ask me anything*\nMention <@{me.user}> in a channel that I am in, or send me a direct message. "
        "I answer in the thread.",
        "*Follow up*\nReply in the thread; there is no need to mention me again. "
        "Once people talk to each other there, I wait for a mention.",
        "*You stay in charge*\nBefore a tool changes anything, I show the exact call and wait for approval. "
        "To change the request, just write again.",
    ]
    if subcommands:
        rows = [f"`{escape(command)} {each.name}`  {each.summary}" for each in subcommands]
        paragraphs.append("\n".join(["*Commands*", *rows, f"`{escape(command)} help`  Show this guide."]))
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": text}} for text in paragraphs]
    return Card(f"How to use {escape(me.name)}", blocks)


class Commands:
    def __init__(
        self,
        client: SlackClient,
        me: Identity,
        directory: Directory,
        errands: Errands,
        subcommands: Sequence[Subcommand],
    ) -> None:
        self._client, self._me, self._directory, self._errands = client, me, directory, errands
        self._subcommands = subcommands

    def listen(self, app: App) -> None:
        app.command(re.compile(".*"))(self._command)
        app.event("app_home_opened")(self._home)

    def _command(self, ack: Ack, command: Json, respond: Respond) -> None:
        ack()
        self._errands.run(self._answer, command, respond)

    def _answer(self, command: Json, respond: Respond) -> None:
        name, *rest = command.get("text", "").split() or [""]
        profile = self._directory.profile(command["user_id"], command.get("team_id"))
        chosen = next((each for each in self._subcommands if each.name == name.casefold()), None)
        if profile.turned_away:
            card = Card(MEMBERS_ONLY, [])
        elif chosen:
            card = chosen.run(
                Invocation(profile.person, command["channel_id"], command["command"], " ".join(rest))
            )
        else:
            card = guide(self._me, command["command"], self._subcommands)
        respond(text=card.text, blocks=card.blocks or None)

    def _home(self, event: Json) -> None:
        if event.get("tab") == "home":
            view = {"type": "home", "blocks": guide(self._me, COMMAND, self._subcommands).blocks}
            self._errands.run(self._client.views_publish, user_id=event["user"], view=view)
