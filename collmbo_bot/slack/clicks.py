"""A press of a button."""

from dataclasses import dataclass

from slack_sdk.errors import SlackClientError

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.errands import Errands

NOT_OPENED = "Slack did not open the window. Please click again."


@dataclass(frozen=True)
class Click:
    user: str
    team: str | None
    value: str
    trigger: str
    # The message that holds the button, or else the modal.
    channel: str = ""
    ts: str = ""
    thread: str | None = None
    view: str = ""
    response_url: str = ""

    @classmethod
    def of(cls, body: Json) -> "Click":
        container = body.get("container") or {}
        return cls(
            user=body["user"]["id"],
            team=body["user"].get("team_id"),
            value=body["actions"][0].get("value", ""),
            trigger=body["trigger_id"],
            channel=container.get("channel_id", ""),
            ts=container.get("message_ts", ""),
            thread=container.get("thread_ts") or (body.get("message") or {}).get("thread_ts"),
            view=container.get("view_id", ""),
            response_url=body.get("response_url", ""),
        )


class Whispers:
    """Notes and modals, which only the person who clicked can see."""

    def __init__(self, client: SlackClient, errands: Errands) -> None:
        self._client, self._errands = client, errands

    def tell(self, click: Click, text: str) -> None:
        if click.channel:
            post = self._client.chat_postEphemeral
            self._errands.run(post, channel=click.channel, user=click.user, thread_ts=click.thread, text=text)

    def show(self, click: Click, view: Json) -> None:
        """Open a modal, or replace the one that was clicked in."""
        self._errands.run(self._show, click, view)

    def _show(self, click: Click, view: Json) -> None:
        try:
            if click.view:
                self._client.views_update(view_id=click.view, view=view)
            else:
                self._client.views_open(trigger_id=click.trigger, view=view)
        except SlackClientError:
            self.tell(click, NOT_OPENED)
            raise
