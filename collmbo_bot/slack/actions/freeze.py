"""The freeze, from the slash command and the Home tab."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from slack_bolt import App

from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click
from collmbo_bot.slack.actions.commands import Invocation, Subcommand
from collmbo_bot.slack.actions.home import Home, HomeSection
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views.blocks import actions, button, line, moment, paragraph, plain, rich, user, words
from collmbo_bot.slack.views.cards import Card

if TYPE_CHECKING:
    from collmbo_bot.guard.controls import Controls

FREEZE = "freeze"
LIFT = "lift"

FROZEN = phrase(
    "All writes are frozen until an admin lifts the freeze. Reads still run, and a write already "
    "sent may finish."
)
NOT_FROZEN = phrase("Writes are not frozen.")
LOST_AT_DEPLOY = phrase(
    "A freeze will not outlast a deploy, because this bot's database does not. Set DATABASE_URL "
    "to PostgreSQL."
)


class FreezeSwitch:
    def __init__(self, controls: Controls, access_check: AccessCheck, home: Home) -> None:
        self._controls, self._access_check, self._home = controls, access_check, home
        self.section = HomeSection(phrase("Freeze"), self._with_button)
        self.subcommands = [
            Subcommand("freeze", phrase("Stop all writes (admins)."), partial(self._typed, frozen=True)),
            Subcommand("unfreeze", phrase("Lift the freeze (admins)."), partial(self._typed, frozen=False)),
        ]

    def listen(self, app: App) -> None:
        for action in (FREEZE, LIFT):
            app.action(action)(self._clicked)

    def _typed(self, asked: Invocation, *, frozen: bool) -> Card:
        self._set(asked.person, frozen=frozen)
        return Card(FROZEN if frozen else NOT_FROZEN, self._state())

    def _clicked(self, click: Click, action: Json) -> None:
        person = self._access_check.admit_to_controls(click.user, click.team, click.channel).person
        self._set(person, frozen=action["action_id"] == FREEZE)

    def _set(self, person: Person, *, frozen: bool) -> None:
        self._controls.set_frozen(person, frozen=frozen)
        self._home.refresh(person.id)

    def _state(self) -> list[Json]:
        if not (freeze := self._controls.freeze()):
            return [paragraph(NOT_FROZEN)]
        who = line(phrase("Frozen by "), user(freeze.by), ", ", moment(freeze.at))
        warning = [paragraph(LOST_AT_DEPLOY)] if self._controls.gate.ephemeral_database else []
        spared = ", ".join(self._controls.gate.policy.spared)
        but = [paragraph(phrase("The policy spares these tools: {tools}.", tools=spared))] if spared else []
        return [rich(line(words(FROZEN, bold=True)), who), *but, *warning]

    def _with_button(self, person: Person) -> list[Json]:
        if not person.admin:
            return self._state()
        if not self._controls.freeze():
            return [*self._state(), actions(button(phrase("Freeze"), FREEZE, FREEZE, style="danger"))]
        return [*self._state(), actions(lift_button())]


def lift_button() -> Json:
    texts = {
        "title": phrase("Lift the freeze?"),
        "text": phrase("Writes will be sent again."),
        "confirm": phrase("Lift"),
        "deny": phrase("Keep"),
    }
    return button(phrase("Lift"), LIFT, LIFT, confirm={part: plain(text, 30) for part, text in texts.items()})
