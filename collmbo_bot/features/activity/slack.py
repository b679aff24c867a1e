"""Feedback, a turn's details and the admins' totals, in Slack. Only its asker can open a turn."""

import re
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo

from slack_bolt import Ack, App

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.features.activity import store, views
from collmbo_bot.features.activity.report import Section, sections
from collmbo_bot.features.activity.sums import UsageSums
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.actions.clicks import ONE_MOMENT, Click
from collmbo_bot.slack.actions.home import HomeSection
from collmbo_bot.slack.bot import SlackBot, SlackViews
from collmbo_bot.slack.manifest import DETAILS_SHORTCUT
from collmbo_bot.slack.tags import tag_of
from collmbo_bot.slack.views.blocks import paragraph
from collmbo_bot.slack.views.feedback import FEEDBACK, GOOD, turn_of
from collmbo_bot.store import prompt_texts, usage
from collmbo_bot.store.database import Database

_RECENT_ANSWERS = 5
_RECENT_DAYS = 30
_GONE = phrase("That answer is no longer stored.")
_NOT_YOURS = phrase("Only the person who asked can open an answer's details, for as long as they are stored.")


@dataclass(frozen=True)
class ActivityActions:
    database: Database
    slack: SlackBot
    secrets: Secrets
    zone: Callable[[], tzinfo]
    sums: UsageSums

    def views(self) -> SlackViews:
        return SlackViews(
            sections=[
                HomeSection(phrase("Your latest answers"), self._recent_answers),
                HomeSection(phrase("Everyone's usage in the last 30 days"), self._overview),
            ],
            actions=[self._listen],
            events={"message": self._remove_changed_post},
        )

    def _listen(self, app: App) -> None:
        app.action(FEEDBACK)(self._rate)
        app.view(views.COMMENT)(self._comment)
        app.message_shortcut(DETAILS_SHORTCUT)(self._open_from_menu)
        app.action(re.compile(f"^{views.DETAILS}"))(self._show)
        for action in views.PAGE_ACTIONS:
            app.action(action)(self._show)
        app.action(views.BREAK_DOWN)(self._open_usage)
        app.view(views.BREAK_DOWN)(self._break_down)

    def _remove_changed_post(self, body: Json) -> None:
        event = body["event"]
        if event.get("subtype") not in ("message_changed", "message_deleted"):
            return
        before, now = event.get("previous_message") or {}, event.get("message") or {}
        # A new reply or a link's preview changes a message too, and takes nothing out of it.
        intact = now and all(
            not before.get(part) or before[part] == now.get(part)
            for part in ("text", "blocks", "files", "attachments")
        )
        if now.get("user") == self.slack.installed.me.user or (before and intact):
            return
        key = f"{event['channel']}:{event.get('deleted_ts') or now.get('ts')}"
        place = self.slack.surface.name, event["channel"]
        prompt_texts.remove_copies(self.database, [key, f"{key}:revised"], place)

    def _admit(self, click: Click) -> None:
        self.slack.ephemerals.expect_modal(click)
        self.slack.access_check.admit(click.user, click.team, click.channel).admitted()

    def _rate(self, click: Click) -> None:
        self._admit(click)
        rating, turn_id = click.value.split()
        if not (turn := store.overview(self.database, turn_id)):
            raise NotAllowed(_GONE)
        store.rate(self.database, turn_id, click.user, rating == GOOD, self.zone())
        self.slack.ephemerals.show(click, views.comment_form(turn_id, own=turn.person == click.user))

    def _comment(self, body: Json, view: Json) -> None:
        text = self.secrets.mask(view["state"]["values"][views.COMMENT]["value"].get("value") or "")
        if text.strip() and not store.comment(
            self.database, view["private_metadata"], body["user"]["id"], text
        ):
            raise NotAllowed(_GONE)

    def _open_from_menu(self, click: Click, body: Json) -> None:
        turn_id = turn_of(body["message"]) or tag_of(body["message"]).partition("/")[0]
        self._show(replace(click, value=turn_id))

    def _show(self, click: Click) -> None:
        """The click's value is the turn's id, after the page if there is one."""
        self._admit(click)
        page, _, turn_id = click.value.rpartition(" ")
        turn = store.details(self.database, turn_id)
        if not turn or turn.overview.person != click.user:
            raise NotAllowed(_NOT_YOURS)
        own = [each for each in turn.overview.feedback if each.person == click.user]
        turn, mask = replace(turn, overview=replace(turn.overview, feedback=own)), self.secrets.mask
        masked = (Section(mask(each.heading), mask(each.text)) for each in sections(turn, self.zone()))
        self.slack.ephemerals.show(click, views.details_page(turn_id, masked, int(page or 0)))

    def _recent_answers(self, person: Person) -> list[Json]:
        since = self.database.clock.now() - 7 * 86400
        return views.recent_answers(
            store.latest(self.database, _RECENT_ANSWERS, store.TurnFilter(since, person=person.id))
        )

    def _overview(self, person: Person) -> list[Json]:
        if not person.admin:
            return []
        # The tab also holds the button that freezes writes, which must not wait for a large workspace's sums.
        adding = self.sums.overview(*self._recent_days())
        if adding.done():
            return views.usage_overview(adding.result())
        context = copy_context()
        adding.add_done_callback(lambda _: context.run(self.slack.home.refresh, person.id))
        return [paragraph(ONE_MOMENT)]

    def _open_usage(self, click: Click, body: Json) -> None:
        self.slack.ephemerals.expect_modal(click)
        self._require_admin(body)
        days = self._recent_days()
        self.slack.ephemerals.show(
            click, views.usage_form("day", *days, usage.grouped(self.database, "day", *days))
        )

    def _break_down(self, ack: Ack, body: Json, view: Json) -> None:
        self._require_admin(body)
        values = view["state"]["values"]
        since, until = (
            date.fromisoformat(values[name]["value"]["selected_date"]) for name in ("since", "until")
        )
        if since > until:
            ack(
                response_action="errors", errors={"until": translate(phrase("This is before the first day."))}
            )
            return
        by = values["by"]["value"]["selected_option"]["value"]
        adding = self.sums.grouped(by, since, until)
        # Slack gives three seconds for the acknowledgement.
        rows = adding.result() if adding.done() else None
        ack(response_action="update", view=views.usage_form(by, since, until, rows))
        if rows is None:
            self.slack.background_tasks.run(
                lambda: self.slack.client.views_update(
                    view_id=view["id"], view=views.usage_form(by, since, until, adding.result())
                )
            )

    def _require_admin(self, body: Json) -> None:
        if not self.slack.access_check.identify(body["user"]["id"], body["user"].get("team_id")).admin:
            raise NotAllowed(phrase("Only an admin can see everyone's usage."))

    def _recent_days(self) -> tuple[date, date]:
        today = datetime.fromtimestamp(self.database.clock.now(), self.zone()).date()
        return today - timedelta(days=_RECENT_DAYS - 1), today
