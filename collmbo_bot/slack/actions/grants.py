"""The list of grants, with a button to revoke each: in a command's reply, on the Home tab, or paged in a modal."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from slack_bolt import App

from collmbo_bot.core.controls import Grant
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.actions.commands import Subcommand
from collmbo_bot.slack.actions.home import Home, HomeSection
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views.blocks import button, escape, modal, pager, paragraph
from collmbo_bot.slack.views.cards import Card, tool_title
from collmbo_bot.slack.views.status import Statuses

if TYPE_CHECKING:
    from collmbo_bot.guard.controls import Controls

REVOKE = "revoke"
PREVIOUS = "previous-grants"
NEXT = "next-grants"
PAGE = 20

TITLE = phrase("Grants")
NONE = phrase("No tool has been allowed to run without its card.")


@dataclass(frozen=True)
class GrantActions:
    """Lists grants and revokes them."""

    controls: Controls
    statuses: Statuses
    access_check: AccessCheck
    home: Home
    ephemerals: EphemeralMessages

    @property
    def section(self) -> HomeSection:
        return HomeSection(TITLE, self._page)

    @property
    def subcommand(self) -> Subcommand:
        summary = phrase("List and revoke grants.")
        return Subcommand("grants", summary, lambda asked: Card(TITLE, self._page(asked.person)))

    def listen(self, app: App) -> None:
        for action in (REVOKE, PREVIOUS, NEXT):
            app.action(action)(self._clicked)

    def _clicked(self, click: Click) -> None:
        page, _, grant_id = click.value.partition(" ")
        if not (click.channel or grant_id):
            self.ephemerals.expect_modal(click)
        person = self.access_check.admit_to_controls(click.user, click.team, click.channel).admitted()
        if grant_id:
            self.controls.revoke(person, grant_id)
            self.home.refresh(person.id)
        if click.channel:
            self.ephemerals.replace(click, TITLE, self._page(person, int(page)))
        elif click.view or not grant_id:
            self.ephemerals.show(click, modal(TITLE, self._page(person, int(page))))

    def _page(self, person: Person, page: int = 0) -> list[Json]:
        if not (grants := self.controls.grants(person)):
            return [paragraph(NONE)]
        last = (len(grants) - 1) // PAGE
        page = min(page, last)
        tools = {(tool.server, tool.name): tool for each in self.statuses() or () for tool in each.tools}
        blocks = [
            grant_row(grant, tools.get((grant.server, grant.tool)), person, page)
            for grant in grants[page * PAGE :][:PAGE]
        ]
        if last:
            blocks += [
                paragraph(phrase("Page {page} of {pages}", page=page + 1, pages=last + 1)),
                *pager(page, last, (PREVIOUS, NEXT)),
            ]
        return blocks


def grant_row(grant: Grant, tool: Tool | None, person: Person, page: int) -> Json:
    # Only a section can have a button beside it, and only its markup can name a person.
    title = escape(tool_title(grant.server, grant.tool)).replace("`", "'")
    if tool and (lapse := grant.lapse(tool)):
        reach = escape(translate(lapse))
    elif grant.expires_at is None:
        reach = phrase(
            "Always, for everyone, or on a private server for whoever allowed it. Allowed by <@{by}>.",
            by=grant.by,
        )
    else:
        fallback = translate(phrase("it expires"))
        until = f"<!date^{int(grant.expires_at)}^{{date_short_pretty}} {{time}}|{fallback}>"
        reach = phrase("For <@{by}> in one thread, until {until}.", by=grant.by, until=until)
    entry: Json = {
        "type": "section",
        "text": {"type": "mrkdwn", "text": f"`{title}`\n{translate(reach)}", "verbatim": True},
    }
    if person.admin or grant.by == person.id:
        entry["accessory"] = button(phrase("Revoke"), REVOKE, f"{page} {grant.id}")
    return entry
