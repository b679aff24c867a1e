"""A person's schedules and feeds, with buttons to cancel and resume: on the Home tab, or in a command's reply."""

import re

from slack_bolt import Ack, App

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.features.standing.agenda import Agenda, Item
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.actions.commands import Invocation, Subcommand
from collmbo_bot.slack.actions.home import Home, HomeSection
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views.blocks import actions, button, paragraph, plain
from collmbo_bot.slack.views.cards import Card

CANCEL = "cancel-schedule"
RESUME = "resume-schedule"
OVERRULE = "overrule-schedule"
# A message holds 50 blocks.
MOST_LISTED = 48
TITLE = phrase("Schedules")
NONE = phrase("You have no schedules. To make one, ask me: “Every weekday at 8:00, check my positions.”")
USAGE = phrase("Add nothing for your own. An admin can add `here`, or a member id such as U012AB3CD.")


class ScheduleList:
    def __init__(
        self, agenda: Agenda, access_check: AccessCheck, home: Home, ephemerals: EphemeralMessages
    ) -> None:
        self._agenda, self._access_check, self._home, self._ephemerals = (
            agenda,
            access_check,
            home,
            ephemerals,
        )
        self.section = HomeSection(TITLE, self._blocks)
        self.subcommand = Subcommand(
            "schedules",
            phrase("List, cancel and resume your schedules, feeds and triggers."),
            self._listed,
        )

    def listen(self, app: App) -> None:
        for action in (CANCEL, RESUME):
            app.action(action)(self._clicked)
        app.action(OVERRULE)(self._overruled)

    def _listed(self, asked: Invocation) -> Card:
        if not asked.text:
            return Card(TITLE, self._blocks(asked.person))
        owner = re.fullmatch(r"(?:<?@)?([UW][A-Z0-9]+)(?:\|[^>]*)?>?", asked.text)
        if not owner and asked.text.casefold() != "here":
            raise NotAllowed(USAGE)
        items = self._agenda.overseen(asked.person, asked.channel, owner[1] if owner else None)
        count = phrase("Showing {shown} of {count}.", shown=min(len(items), MOST_LISTED), count=len(items))
        rows = [_row(item, OVERRULE, item.owner) for item in items[:MOST_LISTED]]
        return Card(TITLE, [paragraph(count), *rows])

    def _overruled(self, ack: Ack, body: Json) -> None:
        ack()
        click = Click.of(body)
        self._agenda.overrule(self._access_check.identify(click.user, click.team), click.value)
        self._ephemerals.tell(click, phrase("It is cancelled, and its owner is told."))

    def _clicked(self, ack: Ack, body: Json) -> None:
        ack()
        click = Click.of(body)
        person = self._access_check.admit_to_controls(click.user, click.team, click.channel).admitted()
        if body["actions"][0]["action_id"] == CANCEL:
            self._agenda.cancel(person.id, click.value)
        else:
            self._agenda.resume(person.id, click.value)
        self._home.refresh(person.id)
        if click.channel:
            self._ephemerals.replace(click, TITLE, self._blocks(person))

    def _blocks(self, person: Person) -> list[Json]:
        items = self._agenda.items(person.id)
        # A message holds 50 blocks. So that all fit, only the first few paused ones get a row of buttons.
        roomy = [item.id for item in items if item.paused][:15]
        return [block for item in items for block in _entry(item, item.id in roomy)] or [paragraph(NONE)]


def _entry(item: Item, resumable: bool) -> list[Json]:
    row = _row(item, CANCEL)
    return [row, actions(button(phrase("Resume"), RESUME, item.id))] if resumable else [row]


def _row(item: Item, action: str, *heading: str) -> Json:
    state = [phrase("Paused. {why}", why=item.paused)] if item.paused else []
    text = plain(joined("\n", [*heading, item.what, item.when, *state]), 600)
    return {"type": "section", "text": text, "accessory": button(phrase("Cancel"), action, item.id)}
