"""A person's standing instructions, with buttons to cancel and resume: on the Home tab, or in a command's reply."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from slack_bolt import App

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person, Request
from collmbo_bot.features.standing.agenda import Agenda
from collmbo_bot.features.standing.instruction import Instruction, PostTarget
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.slack.actions.clicks import Click
from collmbo_bot.slack.actions.commands import Invocation, Subcommand
from collmbo_bot.slack.actions.home import HomeSection
from collmbo_bot.slack.bot import SlackBot, SlackViews
from collmbo_bot.slack.views.blocks import actions, button, paragraph, plain
from collmbo_bot.slack.views.cards import Card

CANCEL = "cancel-schedule"
RESUME = "resume-schedule"
OVERRULE = "overrule-schedule"
# A message holds 50 blocks.
MOST_LISTED, MOST_RESUMABLE = 48, 15
TITLE = phrase("Schedules")
NONE = phrase("You have no schedules. To make one, ask me: “Every weekday at 8:00, check my positions.”")
ELSEWHERE = phrase("Set up in another conversation.")
USAGE = phrase("Add nothing for your own. An admin can add `here`, or a member id such as U012AB3CD.")


@dataclass(frozen=True)
class AgendaList:
    agenda: Agenda
    slack: SlackBot

    def views(self) -> SlackViews:
        purpose = phrase("List, cancel and resume your schedules, feeds and triggers.")
        command = Subcommand("schedules", purpose, self._listed)
        return SlackViews([HomeSection(TITLE, self._blocks)], [command], [self._listen])

    def _listen(self, app: App) -> None:
        for action in (CANCEL, RESUME):
            app.action(action)(self._clicked)
        app.action(OVERRULE)(self._overruled)

    def _listed(self, asked: Invocation) -> Card:
        if not asked.text:
            return Card(TITLE, self._blocks(asked.person))
        owner = re.fullmatch(r"(?:<?@)?([UW][A-Z0-9]+)(?:\|[^>]*)?>?", asked.text)
        if not owner and asked.text.casefold() != "here":
            raise NotAllowed(USAGE)
        items = self.agenda.overseen(asked.person, asked.channel, owner[1] if owner else None)
        return Card(TITLE, _admin_list(items, asked.channel))

    def _overruled(self, click: Click) -> None:
        self.agenda.overrule(self.slack.access_check.identify(click.user, click.team), click.value)
        self.slack.ephemerals.tell(click, phrase("It is cancelled, and its owner is told."))

    def _clicked(self, click: Click, body: Json) -> None:
        person = self.slack.access_check.admit_to_controls(click.user, click.team, click.channel).admitted()
        if body["actions"][0]["action_id"] == CANCEL:
            self.agenda.cancel(person.id, click.value)
        else:
            self.agenda.resume(person.id, click.value)
        self.slack.home.refresh(person.id)
        if click.channel:
            self.slack.ephemerals.replace(click, TITLE, self._blocks(person))

    def _blocks(self, person: Person) -> list[Json]:
        return _own_list(self.agenda.items(person.id))


def samples(
    name: str, user: str, channel: str, make: Callable[[str, str, PostTarget], Instruction]
) -> dict[str, list[Json] | Json]:
    """Return each list that shows one kind of instruction. `make` gets an id, an owner and a place."""
    place = PostTarget(Request("sample", channel, channel, user, 0), channel, channel)
    items = [make("sample", user, place), replace(make("paused", user, place), paused="It kept failing.")]
    return {
        name: _own_list(items),
        f"{name} for an admin": _admin_list(items, channel),
        f"{name} on the Home tab": {"type": "home", "blocks": _own_list(items)},
    }


def _own_list(items: Sequence[Instruction]) -> list[Json]:
    # The paused ones come first, and as many of them get a row with Resume as a message has room for.
    resumable = [item for item in items if item.paused][:MOST_RESUMABLE]
    others = [item for item in items if item not in resumable][: MOST_LISTED - 2 * len(resumable)]
    blocks = []
    for item in (*resumable, *others):
        blocks.append(_row(item, CANCEL, *_about(item)))
        if item in resumable:
            blocks.append(actions(button(phrase("Resume"), RESUME, item.id)))
    if (shown := len(resumable) + len(others)) < len(items):
        blocks.append(paragraph(phrase("Showing {shown} of {count}.", shown=shown, count=len(items))))
    return blocks or [paragraph(NONE)]


def _admin_list(items: Sequence[Instruction], channel: str) -> list[Json]:
    count = phrase("Showing {shown} of {count}.", shown=min(len(items), MOST_LISTED), count=len(items))
    # Being an admin of the bot opens nobody's direct messages or private channels.
    rows = [
        _row(item, OVERRULE, item.owner, *(_about(item) if item.is_in(channel) else (ELSEWHERE, item.when)))
        for item in items[:MOST_LISTED]
    ]
    return [paragraph(count), *rows]


def _about(item: Instruction) -> list[str]:
    return [item.title, item.when, *([phrase("Paused. {why}", why=item.paused)] if item.paused else [])]


def _row(item: Instruction, action: str, *lines: str) -> Json:
    text = plain(joined("\n", lines), 600)
    return {"type": "section", "text": text, "accessory": button(phrase("Cancel"), action, item.id)}
