"""A person's schedules and feeds, with buttons to cancel and resume: on the Home tab, or in a command's reply."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slack_bolt import Ack, App

from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import joined, phrase, recalled
from collmbo_bot.slack.blocks import actions, button, paragraph, plain
from collmbo_bot.slack.cards import Card
from collmbo_bot.slack.clicks import Click, Whispers
from collmbo_bot.slack.commands import Subcommand
from collmbo_bot.slack.door import Door
from collmbo_bot.slack.home import Home, Section

if TYPE_CHECKING:
    from collmbo_bot.engine.schedules.agenda import Agenda, Item

CANCEL = "cancel-schedule"
RESUME = "resume-schedule"
TITLE = phrase("Schedules")
NONE = phrase("You have no schedules. To make one, ask me: “Every weekday at 8:00, check my positions.”")


class ScheduleList:
    def __init__(self, agenda: Agenda, door: Door, home: Home, whispers: Whispers) -> None:
        self._agenda, self._door, self._home, self._whispers = agenda, door, home, whispers
        self.section = Section(TITLE, self._blocks)
        self.subcommand = Subcommand(
            "schedules",
            phrase("List, cancel and resume your schedules and feeds."),
            lambda asked: Card(TITLE, self._blocks(asked.person)),
        )

    def listen(self, app: App) -> None:
        for action in (CANCEL, RESUME):
            app.action(action)(self._clicked)

    def _clicked(self, ack: Ack, body: Json) -> None:
        ack()
        click = Click.of(body)
        person = self._door.admit_to_controls(click.user, click.team, click.channel).admitted()
        if body["actions"][0]["action_id"] == CANCEL:
            self._agenda.cancel(person.id, click.value)
        else:
            self._agenda.resume(person.id, click.value)
        self._home.refresh(person.id)
        if click.channel:
            self._whispers.replace(click, TITLE, self._blocks(person))

    def _blocks(self, person: Person) -> list[Json]:
        items = self._agenda.items(person.id)
        # A message holds 50 blocks. So that all fit, only the first few paused ones get a row of buttons.
        roomy = [item.id for item in items if item.paused][:15]
        return [block for item in items for block in _entry(item, item.id in roomy)] or [paragraph(NONE)]


def _entry(item: Item, resumable: bool) -> list[Json]:
    state = [phrase("Paused. {why}", why=recalled(item.paused))] if item.paused else []
    text = plain(joined("\n", [item.what, item.when, *state]), 600)
    entry: Json = {"type": "section", "text": text, "accessory": button(phrase("Cancel"), CANCEL, item.id)}
    return [entry, actions(button(phrase("Resume"), RESUME, item.id))] if resumable else [entry]
