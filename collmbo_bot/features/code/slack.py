"""The View code button, which opens the code that a reply ran."""

from collections.abc import Sequence
from dataclasses import dataclass

from slack_bolt import App

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json, Outcome
from collmbo_bot.core.turns import Call
from collmbo_bot.core.visible import visible
from collmbo_bot.features.code.store import code_calls
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views.blocks import code, line, modal, pager, pieces, rich, words
from collmbo_bot.slack.views.cards import VIEW_CODE
from collmbo_bot.store.database import Database

_PAGE_ACTIONS = ("previous-code", "next-code")
_BLOCKS_A_PAGE = 12
_GONE = phrase("That code is no longer stored, or only the person who asked may see it.")


@dataclass(frozen=True)
class CodeViewer:
    database: Database
    access_check: AccessCheck
    ephemerals: EphemeralMessages

    def listen(self, app: App) -> None:
        app.action(VIEW_CODE)(self._open)
        for action in _PAGE_ACTIONS:
            app.action(action)(self._turn_page)

    def _open(self, click: Click) -> None:
        self.ephemerals.expect_modal(click)
        self._show(click, 0, click.channel, click.value.split())

    def _turn_page(self, click: Click) -> None:
        page, channel, *ids = click.value.split()
        self._show(click, int(page), channel, ids)

    def _show(self, click: Click, page: int, channel: str, ids: Sequence[str]) -> None:
        self.access_check.admit(click.user, click.team, channel).admitted()
        calls = code_calls(self.database, ids, click.user, channel)
        self.ephemerals.show(click, code_page(calls, page, " ".join([channel, *ids])))


def code_page(calls: Sequence[Call], page: int, value: str) -> Json:
    """Return the modal, whose page buttons carry `value`. Raises NotAllowed if it has no such page."""
    blocks = [block for number, call in enumerate(calls, start=1) for block in _blocks(number, call)]
    if not (shown := blocks[page * _BLOCKS_A_PAGE :][:_BLOCKS_A_PAGE]):
        raise NotAllowed(_GONE)
    buttons = pager(page, (len(blocks) - 1) // _BLOCKS_A_PAGE, _PAGE_ACTIONS, value)
    return modal(phrase("Code"), [*shown, *buttons])


def _blocks(number: int, call: Call) -> list[Json]:
    worked = call.result and call.result.outcome is Outcome.OK
    heading = (
        phrase("Run {number}", number=number)
        if worked
        else phrase("Run {number}, which failed", number=number)
    )
    return [
        rich(line(words(heading, bold=True))),
        *(rich(code(piece)) for piece in pieces(visible(call.code))),
    ]
