"""What the workspace holds, and the events that each change sends to the app."""

import itertools
import time

from tests.fakes.slack.access import Refused
from tests.fakes.slack.directory import APP_ID, TEAM_ID, Channel


class Workspace:
    def __init__(self, slack):
        self.slack = slack
        self.users, self.channels, self.groups, self.bots, self.files = {}, {}, {}, {}, {}
        self.ephemerals = []
        self._dms = {}
        self._ids = itertools.count(1)
        self._microseconds = 0

    def new_id(self, prefix):
        return f"{prefix}{next(self._ids):08d}"

    def new_ts(self):
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return "{}.{:06d}".format(*divmod(self._microseconds, 10**6))

    def need(self, scope):
        if scope not in self.slack.scopes:
            raise Refused("missing_scope", needed=scope, provided=",".join(sorted(self.slack.scopes)))

    def find_user(self, user_id):
        if user_id not in self.users:
            raise Refused("user_not_found")
        return self.users[user_id]

    def find_channel(self, channel_id):
        channel = self.channels.get(channel_id)
        if channel is None or not (channel.member or channel.kind == "channel"):
            raise Refused("channel_not_found")
        return channel

    def dm_with(self, user):
        if user.id not in self._dms:
            channel = Channel(self.new_id("D"), "directmessage", "im", user=user)
            self._dms[user.id] = self.channels[channel.id] = channel
        return self._dms[user.id]

    def add(self, message, silent=False):
        message.ts = self.new_ts()
        message.note_change()
        thread = message.channel.threads.setdefault(message.thread_ts, [])
        if message.only_for and message.thread_ts and all(each.only_for for each in thread):
            # Slack takes it, and shows it nowhere.
            return message
        thread.append(message)
        if message.only_for:
            self.ephemerals.append(message)
            return message
        message.channel.messages[message.ts] = message
        if message.from_bot:
            message.channel.statuses.pop(message.thread_ts, None)
        if not silent:
            wire = message.wire()
            self._announce(message.channel, wire)
            self._announce_mention(message, wire)
        return message

    def edited(self, message, before):
        message.note_change()
        if not message.only_for:
            message.extras["edited"] = {"user": message.user and message.user.id, "ts": self.new_ts()}
            self._announce_mention(message, self.announce_change(message, before))

    def announce_change(self, message, before):
        wire = message.wire()
        self._announce_hidden(message.channel, "message_changed", message=wire, previous_message=before)
        return wire

    def remove(self, message):
        if message.deleted:
            raise Refused("message_not_found")
        channel, before = message.channel, message.wire()
        message.deleted = True
        if "reply_count" in before:
            # The root of a thread leaves a tombstone, and so arrives as a change.
            message.user, message.raw_text, message.blocks = None, "This message was deleted.", []
            message.extras = {"subtype": "tombstone", "user": "USLACKBOT", "hidden": True}
            self.announce_change(message, before)
            return
        channel.threads[message.thread_ts].remove(message)
        if channel.messages.pop(message.ts, None):
            self._announce_hidden(channel, "message_deleted", deleted_ts=message.ts, previous_message=before)

    def _announce_hidden(self, channel, subtype, **fields):
        self._announce(
            channel, {"type": "message", "subtype": subtype, "hidden": True, "ts": self.new_ts(), **fields}
        )

    def _announce(self, channel, wire):
        if channel.member and f"{channel.family}:history" in self.slack.scopes:
            event = {**wire, "channel": channel.id, "channel_type": channel.kind, "event_ts": wire["ts"]}
            self.emit(f"message.{channel.family}", event, channel.shared)

    def _announce_mention(self, message, wire):
        channel = message.channel
        heard = channel.member and channel.kind != "im" and "app_mentions:read" in self.slack.scopes
        if heard and not message.from_bot and f"@{self.slack.bot.id}" in message.pings:
            event = {**wire, "type": "app_mention", "channel": channel.id, "event_ts": wire["ts"]}
            self.emit("app_mention", event, channel.shared)

    def emit(self, subscription, event, shared=False):
        if subscription not in self.slack.events:
            return
        if shared and event.get("files"):
            stub = {"mode": "file_access", "file_access": "check_file_info"}
            event = event | {"files": [{"id": file["id"], **stub} for file in event["files"]]}
        authorization = {"enterprise_id": None, "team_id": TEAM_ID, "user_id": self.slack.bot.id}
        payload = {
            "type": "event_callback",
            "team_id": TEAM_ID,
            "context_team_id": TEAM_ID,
            "api_app_id": APP_ID,
            "event": event,
            "event_id": self.new_id("Ev"),
            "event_time": int(time.time()),
            "authorizations": [{**authorization, "is_bot": True, "is_enterprise_install": False}],
            "is_ext_shared_channel": shared,
        }
        for _ in range(2 if self.slack.duplicate_events else 1):
            self.slack.sockets.send("events_api", payload)
