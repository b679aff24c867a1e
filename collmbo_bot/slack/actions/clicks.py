"""A press of a button or of a message's shortcut, and the notes and modals that answer it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache
from slack_bolt import Respond
from slack_sdk.errors import SlackClientError

from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import speaking, translate
from collmbo_bot.slack.background_tasks import BackgroundTasks
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import look_up
from collmbo_bot.slack.views.blocks import escape, note_modal, paragraph
from collmbo_bot.slack.views.cards import COPY, Card

NOT_OPENED = phrase("Slack did not open the window. Please click again.")
TRY_AGAIN = phrase("Something went wrong, and your click may not have counted. Please try again in a moment.")
ONE_MOMENT = phrase("One moment…")
# A click can open a modal for three seconds. One that is not ready by this time is opened empty.
PLACEHOLDER_SECONDS = 1.0


@dataclass(frozen=True)
class Click:
    """A listener of a button or a shortcut gets this by naming a parameter `click`."""

    user: str
    team: str | None
    value: str
    trigger: str
    # The message that holds the button, or else the modal. On the Home tab, neither.
    channel: str = ""
    ts: str = ""
    thread: str | None = None
    view: str = ""
    # Set if only the person sees that message.
    response_url: str = ""
    # That message is the copy of an approval card.
    on_copy: bool = False

    @classmethod
    def of(cls, body: Json) -> "Click":
        container, message = body.get("container") or {}, body.get("message") or {}
        action = body["actions"][0] if "actions" in body else {}
        return cls(
            user=body["user"]["id"],
            team=body["user"].get("team_id"),
            value=action.get("value", ""),
            trigger=body["trigger_id"],
            channel=container.get("channel_id") or (body.get("channel") or {}).get("id", ""),
            ts=container.get("message_ts") or message.get("ts", ""),
            thread=container.get("thread_ts") or message.get("thread_ts"),
            view=container["view_id"] if (body.get("view") or {}).get("type") == "modal" else "",
            response_url=body["response_url"] if container.get("is_ephemeral") else "",
            on_copy=action.get("block_id", "").startswith(COPY),
        )


class EphemeralMessages:
    """Notes and modals, which only the person who clicked can see."""

    def __init__(
        self, client: SlackClient, background_tasks: BackgroundTasks, language: Callable[[str], str]
    ) -> None:
        """`language` gives a person's, and must not wait."""
        self.client, self.background_tasks, self._language = client, background_tasks, language
        self._lock = threading.Lock()
        # By trigger: the id of the modal that is opened for a click whose answer is slow to come.
        self._placeholders: LRUCache[str, Future[str]] = LRUCache(1000)

    def expect_modal(self, click: Click) -> None:
        """Keep the click's chance to open a modal, however long it takes until `show`, `tell` or `dismiss`."""
        if not click.view:
            with self._lock:
                self._placeholders[click.trigger] = placeholder = Future[str]()
            timer = threading.Timer(PLACEHOLDER_SECONDS, self._open_placeholder, [click, placeholder])
            timer.daemon = True
            timer.start()

    def dismiss(self, click: Click, text: str) -> bool:
        """No modal follows. Returns whether one had been opened, which then shows the text."""
        if view := self._take_placeholder(click):
            self.background_tasks.run(
                self.client.views_update, view_id=view, view=note_modal(phrase("Note"), text)
            )
        return bool(view)

    def tell(self, click: Click, text: str) -> None:
        if self.dismiss(click, text):
            return
        if click.response_url:
            # Unlike chat.postEphemeral, this reaches a channel that the bot is not in.
            respond = Respond(response_url=click.response_url)
            self.background_tasks.run(
                respond, text=escape(text), blocks=[paragraph(text)], replace_original=False
            )
        elif click.channel:
            self.background_tasks.run(self._post, click.channel, click.thread, click.user, text)
        else:
            self.show(click, note_modal(phrase("Sorry"), text))

    def note(self, channel: str, thread: str | None, user: str, text: str) -> None:
        """Show a note in the thread, or else in the channel: Slack shows none in a thread with no replies."""
        self.background_tasks.run(
            lambda: self._post(channel, thread if self._has_replies(channel, thread) else None, user, text)
        )

    def replace(self, click: Click, text: str, blocks: list[Json]) -> None:
        """Rewrite the private message that was clicked in."""
        self.background_tasks.run(
            Respond(response_url=click.response_url),
            text=translate(text),
            blocks=blocks,
            replace_original=True,
        )

    def rewrite(self, click: Click, card: Card) -> None:
        """Rewrite the card that was clicked in, for everyone."""
        self.background_tasks.run(
            self.client.chat_update, channel=click.channel, ts=click.ts, text=card.text, blocks=card.blocks
        )

    def show(self, click: Click, view: Json) -> None:
        """Open a modal, or replace the one that was clicked in."""
        self.background_tasks.run(self._show, click, view)

    def _post(self, channel: str, thread: str | None, user: str, text: str) -> None:
        self.client.chat_postEphemeral(channel=channel, user=user, thread_ts=thread, text=escape(text))

    def _has_replies(self, channel: str, thread: str | None) -> bool:
        if not thread:
            return False
        with suppress(SlackClientError):
            found = look_up(self.client, "conversations.replies", channel=channel, ts=thread, limit=1)
            return any(message.get("reply_count") for message in found.get("messages", ()))
        return False

    def _open_placeholder(self, click: Click, placeholder: Future[str]) -> None:
        if placeholder.set_running_or_notify_cancel():
            opened = ""
            try:
                with suppress(SlackClientError), speaking(lambda: self._language(click.user)):
                    waiting = note_modal(ONE_MOMENT, ONE_MOMENT)
                    opened = self.client.views_open(trigger_id=click.trigger, view=waiting)["view"]["id"]
            finally:
                placeholder.set_result(opened)

    def _take_placeholder(self, click: Click) -> str:
        with self._lock:
            placeholder = self._placeholders.pop(click.trigger, None)
        return "" if placeholder is None or placeholder.cancel() else placeholder.result()

    def _show(self, click: Click, view: Json) -> None:
        try:
            if shown := click.view or self._take_placeholder(click):
                self.client.views_update(view_id=shown, view=view)
            else:
                self.client.views_open(trigger_id=click.trigger, view=view)
        except SlackClientError:
            if click.channel:
                self.tell(click, NOT_OPENED)
            raise
