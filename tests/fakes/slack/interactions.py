"""Clicks and commands, with the trigger ids and response URLs that they hand to the app."""

import copy
import time
from dataclasses import dataclass, field

from tests.fakes.slack import chat, markup
from tests.fakes.slack.access import Refused
from tests.fakes.slack.directory import APP_ID, TEAM_ID
from tests.fakes.slack.messages import Message

RESPONSE_USES = 5
RESPONSE_SECONDS = 30 * 60


@dataclass(eq=False)
class Responder:
    """What stands behind one `response_url`."""

    slack: object = field(repr=False)
    user: object
    channel: object
    source: Message | None = None
    replies: list = field(default_factory=list)
    uses: int = 0
    created_at: float = field(default_factory=time.time)

    def use(self, args):
        if time.time() - self.created_at > RESPONSE_SECONDS:
            raise Refused("expired_url")
        if self.uses >= RESPONSE_USES:
            raise Refused("used_url")
        self.uses += 1
        self.respond(args)

    def respond(self, args):
        slack, public = self.slack, args.get("response_type") == "in_channel"
        if self.source and args.get("delete_original"):
            slack.workspace.remove(self.source)
        # A response to a click replaces the message unless it says otherwise.
        elif self.source and args.get("replace_original", True):
            chat.replace(slack, self.source, args)
        else:
            message = Message(
                slack, self.channel, slack.bot, args.get("thread_ts"), *chat.content(slack, args)
            )
            message.only_for, message.previews = None if public else self.user, public
            self.replies.append(slack.workspace.add(message))

    def wait_for_reply(self, timeout=None):
        """The next reply, whether it came with the acknowledgement or through the URL."""
        return self.slack.wait_for_next("reply", lambda: self.replies, timeout=timeout)


class Interactions:
    def __init__(self, slack):
        self.slack = slack
        self.responders = {}
        self._triggers = {}

    def new_trigger(self, user):
        trigger_id = self.slack.workspace.new_id("trigger.")
        self._triggers[trigger_id] = (user, time.monotonic())
        return trigger_id

    def exchange(self, trigger_id):
        """The person behind a trigger id, once."""
        if trigger_id not in self._triggers:
            raise Refused("invalid_trigger_id")
        user, issued = self._triggers[trigger_id]
        if user is None:
            raise Refused("exchanged_trigger_id")
        if time.monotonic() - issued > self.slack.trigger_ttl:
            raise Refused("expired_trigger_id")
        self._triggers[trigger_id] = (None, issued)
        return user

    def response_url(self, responder):
        key = self.slack.workspace.new_id("R")
        self.responders[key] = responder
        return f"{self.slack.base_url}/respond/{key}"

    def send(self, kind, user, on_ack=None, **fields):
        payload = {"type": kind, "api_app_id": APP_ID, "team": {"id": TEAM_ID, "domain": "example"}, **fields}
        payload |= {"user": user.brief(), "enterprise": None, "is_enterprise_install": False}
        payload["trigger_id"] = self.new_trigger(user)
        return self.slack.sockets.send("interactive", payload, on_ack)

    def click(self, blocks, label, index, user, **fields):
        buttons = [*markup.buttons(blocks), *_feedback_buttons(blocks)]
        found = [pair for pair in buttons if markup.shown(pair[0]["text"]) == label]
        assert found, f"No button {label!r} among {[button['text']['text'] for button, _ in buttons]}."
        button, block = found[index]
        action = {key: button[key] for key in button.keys() & {"type", "action_id", "text", "value", "style"}}
        action |= {"block_id": block["block_id"], "action_ts": self.slack.workspace.new_ts()}
        self.send("block_actions", user, actions=[action], **fields)

    def command(self, name, text, user, channel):
        assert "commands" in self.slack.scopes, (
            "Slack offers no command of an app without the commands scope."
        )
        responder = Responder(self.slack, user, channel)
        payload = {"command": name, "text": text, "api_app_id": APP_ID, "is_enterprise_install": "false"}
        payload |= {"team_id": TEAM_ID, "user_id": user.id, "user_name": user.name}
        payload |= {"channel_id": channel.id, "channel_name": channel.name}
        payload |= {"trigger_id": self.new_trigger(user), "response_url": self.response_url(responder)}

        def on_ack(response):
            self.slack.api.record("ack", response, lambda: responder.respond(response))

        self.slack.sockets.send("slash_commands", payload, on_ack)
        return responder


def _feedback_buttons(blocks):
    """Each of the pair is reported under the element's own type and id."""
    for block in blocks:
        for node in markup.nodes(block):
            if node.get("type") == "feedback_buttons":
                yield from ((node | node[side], block) for side in ("positive_button", "negative_button"))


class Card:
    """A message with buttons, as it was on someone's screen. `message` is how it stands now."""

    def __init__(self, message, user):
        self.message, self._user, self._wire = (
            message,
            message.only_for or user,
            copy.deepcopy(message.wire()),
        )
        self.text, self.buttons, self.blocks = message.full_text, message.buttons, self._wire["blocks"]

    def click(self, label, user=None, index=0):
        """Click as `user`, by default the person who last wrote in the thread."""
        message, user = self.message, user or self._user
        slack, channel = message.slack, message.channel
        assert {message.only_for, channel.user} <= {None, user}, f"{user.name} can't see this message."
        container = {"type": "message", "message_ts": message.ts, "channel_id": channel.id}
        container["is_ephemeral"] = message.only_for is not None
        if message.thread_ts:
            container["thread_ts"] = message.thread_ts
        responder = Responder(slack, user, channel, message)
        with slack.changing():
            fields = {"container": container, "channel": {"id": channel.id, "name": channel.name}}
            fields |= {"response_url": slack.interactions.response_url(responder), "state": {"values": {}}}
            if not message.only_for:
                fields["message"] = self._wire
            slack.interactions.click(self.blocks, label, index, user, **fields)
        return responder

    def __repr__(self):
        return f"<Card {self.text!r} {self.buttons}>"
