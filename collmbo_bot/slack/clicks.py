"""A press of a button."""

from dataclasses import dataclass

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.errands import Errands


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
    """Notes that only the person who clicked can see."""

    def __init__(self, client: SlackClient, errands: Errands) -> None:
        self._client, self._errands = client, errands

    def tell(self, click: Click, text: str) -> None:
        if click.channel:
            post = self._client.chat_postEphemeral
            self._errands.run(post, channel=click.channel, user=click.user, thread_ts=click.thread, text=text)
