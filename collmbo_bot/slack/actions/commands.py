"""The slash command. To add a subcommand, list one more `Subcommand`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from slack_bolt import App, Respond

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.background_tasks import BackgroundTasks
from collmbo_bot.slack.inbound.messages import Identity
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views.blocks import escape
from collmbo_bot.slack.views.cards import Card
from collmbo_bot.text import folded

NO_DATABASE = phrase("The database does not answer, so this may not have taken effect. Please try again.")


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
    # Runs after the acknowledgement, and may raise NotAllowed. Only the person sees the result.
    run: Callable[[Invocation], Card]
    # Open to admins whatever ALLOWED_USERS and ALLOWED_CHANNELS say.
    control: bool = True


def guide(me: Identity, command: str, subcommands: Sequence[Subcommand]) -> Card:
    paragraphs = [
        phrase(
            "*Ask me anything*\nMention <@{user}> in a channel that I am in, or send me a direct message. "
            "I answer in the thread.",
            user=me.user,
        ),
        phrase(
            "*Follow up*\nReply in the thread; there is no need to mention me again. Once people talk to "
            "each other there, I wait for a mention."
        ),
        phrase(
            "*You stay in charge*\nBefore a tool changes anything, I show the exact call and wait for "
            "approval. To change the request, just write again."
        ),
    ]
    if subcommands:
        rows = [f"`{escape(command)} {each.name}`  {translate(each.summary)}" for each in subcommands]
        rows.append(f"`{escape(command)} help`  " + translate(phrase("Show this guide.")))
        paragraphs.append(joined("\n", [phrase("*Commands*"), *rows]))
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": translate(text)}} for text in paragraphs]
    return Card(phrase("How to use {name}", name=escape(me.name)), blocks)


@dataclass(frozen=True)
class Commands:
    """Runs the subcommand that was typed, or shows the guide."""

    me: Identity
    access_check: AccessCheck
    background_tasks: BackgroundTasks
    subcommands: Sequence[Subcommand]

    def listen(self, app: App) -> None:
        app.command(re.compile(".*"))(self._command)

    def _command(self, command: Json, respond: Respond) -> None:
        self.background_tasks.run(self._answer, command, respond)

    def _answer(self, command: Json, respond: Respond) -> None:
        try:
            card = self._result(command)
        except NotAllowed as refusal:
            card = Card(escape(str(refusal)), [])
        except StoreError:
            card = Card(NO_DATABASE, [])
        respond(text=card.text, blocks=card.blocks or None)

    def _result(self, command: Json) -> Card:
        name, *rest = command.get("text", "").split() or [""]
        chosen = next((each for each in self.subcommands if each.name == folded(name)), None)
        admit = (
            self.access_check.admit if chosen and not chosen.control else self.access_check.admit_to_controls
        )
        person = admit(command["user_id"], command.get("team_id"), command["channel_id"]).admitted()
        if chosen is None:
            return guide(self.me, command["command"], self.subcommands)
        return chosen.run(Invocation(person, command["channel_id"], command["command"], " ".join(rest)))
