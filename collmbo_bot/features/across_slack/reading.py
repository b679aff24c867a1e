"""Built-in tools that read Slack itself, with the rights of the person who asked."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, LocalTool
from collmbo_bot.core.tools import Json, Outcome, Result
from collmbo_bot.features.across_slack.slack import LINK, Conversations
from collmbo_bot.features.built_in import built_in, spec
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.inbound.transcript import Transcriber
from collmbo_bot.slack.lookups import refusing_on_errors
from collmbo_bot.slack.people.directory import Directory
from collmbo_bot.slack.people.read_permissions import SLACK, UNSEEN, ReadPermissions

MAX_MESSAGES = 500
# Answering draws on the same quota: 50 threads a minute for the whole bot.
MAX_THREADS = 20
MAX_REPLIES = 200

_TEXT = {"type": "string"}
_LINK_SPEC = spec(
    "read_slack_link", "Read the Slack message at a link, with its thread.", {"url": _TEXT}, "url"
)
_CHANNEL_SPEC = spec(
    "read_slack_channel",
    "Read a Slack channel (default: this one) since a local ISO time.",
    {"since": _TEXT, "until": _TEXT, "channel": _TEXT},
    "since",
)


@dataclass(frozen=True)
class ReadTools:
    conversations: Conversations
    directory: Directory
    read_permissions: ReadPermissions

    def tools(self) -> list[LocalTool]:
        needs = [
            (_CHANNEL_SPEC, self._channel, {"channels:history"}),
            (_LINK_SPEC, self._link, {"channels:history", "channels:read"}),
        ]
        return [
            built_in(of, read, brings_data=True)
            for of, read, needed in needs
            if needed.issubset(self.conversations.scopes)
        ]

    @refusing_on_errors()
    def _link(self, context: CallContext) -> Result:
        if not (link := LINK.search(context.call.arguments["url"])):
            raise NotAllowed("That is not a link to a Slack message.")
        channel, ts = link[1], f"{link[2]}.{link[3]}"
        private = self.read_permissions.require(context, channel)
        found, more = self.conversations.take(
            "conversations.replies", MAX_MESSAGES, channel=channel, ts=link[4] or ts
        )
        if all(wire["ts"] != ts for wire in found):
            span = {"ts": link[4] or ts, "oldest": ts, "latest": ts, "inclusive": True}
            found += self.conversations.take("conversations.replies", 2, channel=channel, **span)[0]
        if all(wire["ts"] != ts for wire in found):
            raise NotAllowed("The linked message has been deleted.")
        note = f"[Only the first {MAX_MESSAGES} messages of the thread were read.]" if more else ""
        return self._result(channel, found, context, [note], private=private, linked=ts)

    @refusing_on_errors()
    def _channel(self, context: CallContext) -> Result:
        arguments = context.call.arguments
        given, zone = arguments.get("channel"), ZoneInfo(context.turn_context.timezone)
        if not (channel := self.conversations.find(given) if given else context.request.channel):
            raise NotAllowed(UNSEEN)
        if channel != context.request.channel:
            self.conversations.require("channels:read")
        private = self.read_permissions.require(context, channel)
        span = {"oldest": _ts(arguments["since"], zone), "inclusive": True}
        span |= {"latest": _ts(arguments["until"], zone)} if arguments.get("until") else {}
        found, more = self.conversations.take("conversations.history", MAX_MESSAGES, channel=channel, **span)
        roots = [wire["ts"] for wire in found if wire.get("reply_count")]
        read = partial(self.conversations.thread, channel, count=MAX_REPLIES)
        with ThreadPoolExecutor(4, thread_name_prefix="slack-reading") as pool:
            threads = list(pool.map(read, roots[:MAX_THREADS]))
        unread = len(roots) - sum(whole for _, whole in threads)
        notes = [
            "[Threads that began earlier are not included.]",
            f"[Only the newest {MAX_MESSAGES} messages were read. Use `until` for earlier ones.]"
            if more
            else "",
            f"[Replies in {unread} threads were not read, or not all. A shorter time reads more.]"
            if unread
            else "",
        ]
        found = [*found, *(wire for replies, _ in threads for wire in replies)]
        return self._result(channel, found, context, notes, private=private)

    def _result(
        self,
        channel: str,
        found: Sequence[Json],
        context: CallContext,
        notes: Sequence[str],
        *,
        private: bool,
        linked: str = "",
    ) -> Result:
        parsed = {message.ts: message for message in self.directory.messages(found) if message.markup}
        extras = {wire["ts"]: _extras(wire) for wire in found}
        messages = sorted(parsed.values(), key=lambda each: (float(each.thread), float(each.ts)))
        words, zone = Transcriber(self.directory, messages), ZoneInfo(context.turn_context.timezone)

        def entry(message: InboundMessage) -> str:
            at = datetime.fromtimestamp(float(message.ts), zone)
            lead = ("(linked) " if message.ts == linked else "") + ("(reply) " if message.is_reply else "")
            # Indented, so that a text cannot pass for somebody else's message.
            text = "\n  ".join("\n".join([words.text(message.markup), *extras[message.ts]]).splitlines())
            return f"{lead}{at:%a %Y-%m-%d %H:%M} {words.author(message)}: {text}"

        text = "\n".join([*filter(None, notes), *(map(entry, messages) if messages else ["No messages."])])
        loads = (_LINK_SPEC.name,) if LINK.search(text) else ()
        posts = tuple((f"{channel}:{message.ts}", message.person) for message in messages)
        return Result(Outcome.OK, text, loads=loads, sources=(SLACK,) if private else (), posts=posts)


def _extras(wire: Json) -> list[str]:
    """Return the previews of files, which only a turn's own thread downloads, and the reactions.

    A turn's thread leaves reactions out, since each would change the start of a cached prompt.
    """
    files = [file for file in wire.get("files") or () if file.get("filetype") != "email"]
    previews = [f"[{file.get('name')} begins]\n{file['preview']}" for file in files if file.get("preview")]
    counts = ", ".join(f":{each.get('name')}: {each.get('count')}" for each in wire.get("reactions") or ())
    return [*previews, *([f"[reactions: {counts}]"] if counts else [])]


def _ts(text: str, zone: ZoneInfo) -> str:
    try:
        moment = datetime.fromisoformat(text.strip())
        return f"{max(0.0, moment.replace(tzinfo=moment.tzinfo or zone).timestamp()):.6f}"
    except ValueError:
        raise NotAllowed("Give times as ISO 8601, such as 2027-01-04 or 2027-01-04T09:00.") from None
