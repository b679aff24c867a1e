"""A Slack message, reduced to who wrote it, whom it addresses and what it shows."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.inbound.block_text import from_blocks
from collmbo_bot.slack.inbound.files import described_files, shared_files
from collmbo_bot.slack.inbound.markup import addressees, channels, quoted
from collmbo_bot.slack.tags import tag_of
from collmbo_bot.slack.views.blocks import clip, escape
from collmbo_bot.slack.views.cards import BRANCH, CARD, SHARED

# The bot posts a server's prompt for a person, with "{PROMPT} {their id}" as the first block's id.
# A long one takes several messages; all but the last have LEAD_IN there instead.
PROMPT = "collmbo-prompt"
LEAD_IN = "collmbo-lead-in"

_SPOKEN = {
    None,
    "bot_message",
    "file_share",
    "message_share",
    "me_message",
    "thread_broadcast",
    "reply_broadcast",
}
# Slack writes these itself, often under the name of the person whom they are about.
_NOTICE = re.compile(r"(channel|group|bot|app|reminder|(un)?pinned|huddle|sh_room|slackbot|ekm|joiner)_.*")
# These say nothing: reports of a change, comings and goings, and the stand-ins for a missing first message.
_EMPTY = re.compile(r"message_(changed|deleted|replied)|.*_(join|leave)|tombstone|assistant_app_thread")
# The steps of a reply, and its buttons. The model has the calls themselves from the store.
_STEPS = {"task_card", "plan", "context", "context_actions"}
# Slackbot passes on what people set up, such as reminders and e-mails, so it counts as an app.
_SLACK, _SLACKBOT = "USLACK", "USLACKBOT"
# The lists and objects of an attachment that have a rule of their own.
_ATTACHMENT_PARTS = {"text", "fields", "message_blocks", "files", "file", "actions", "mrkdwn_in", "metadata"}
# The parts of a message that apps and clients shape. The others say who wrote it, where and when.
_CONTENT = ("bot_profile", "metadata", "text", "blocks", "attachments", "files", "file", "room")
_WRONG_SHAPE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_LONGEST_JSON = 10_000


@dataclass(frozen=True)
class Identity:
    """Who the bot is in Slack."""

    user: str
    bot: str
    name: str
    team: str
    enterprise: str | None = None


@dataclass(frozen=True)
class InboundMessage:
    ts: str
    # The ts of its thread's first message, which may be its own.
    thread: str
    markup: str
    # None for the bot and for other apps.
    person: str | None = None
    team: str | None = None
    app: str | None = None
    mine: bool = False
    to_me: bool = False
    to_others: bool = False
    # The bot posted it for a person, and it asks for no answer.
    lead_in: bool = False
    # What a person or another app attached, or forwarded.
    files: list[Json] = field(default_factory=list)
    # Only on the wordless head of a private thread: "CHANNEL THREAD TS" of the request that moved there.
    branch: str = ""
    # Only on a top-level post of the bot, such as a scheduled run's: the id of its turn.
    turn: str = ""
    # How much of `markup`, from its start, the author typed. The rest they passed on, or Slack added.
    typed_length: int = field(default=0, compare=False)

    @property
    def is_reply(self) -> bool:
        return self.thread != self.ts


def parse(
    wire: Json, me: Identity, is_person: Callable[[str], bool] = lambda _: False
) -> InboundMessage | None:
    """Return the message, or None for what is no part of the conversation.

    `is_person` is asked about the author of a post that came through an app, which may be a person or a bot.
    """
    try:
        return _parse(wire, me, is_person)
    except _WRONG_SHAPE:
        return _parse_by_parts(wire, me, cache(is_person))


def _parse_by_parts(wire: Json, me: Identity, is_person: Callable[[str], bool]) -> InboundMessage | None:
    """Read each part whose shape is known, and add the others as JSON, which mentions nobody."""
    known, unknown = {name: value for name, value in wire.items() if name not in _CONTENT}, {}
    message = _parse(known, me, is_person)
    for name in filter(wire.__contains__, _CONTENT):
        try:
            message = _parse(known | {name: wire[name]}, me, is_person)
            known[name] = wire[name]
        except _WRONG_SHAPE:
            unknown[name] = wire[name]
    rest = escape(f"[in an unknown form: {clip(json.dumps(unknown, ensure_ascii=False), _LONGEST_JSON)}]")
    return message and replace(message, markup="\n".join(filter(None, [message.markup, rest])))


def _parse(wire: Json, me: Identity, is_person: Callable[[str], bool]) -> InboundMessage | None:
    if "ts" not in wire or wire.get("hidden") or _EMPTY.fullmatch(wire.get("subtype") or ""):
        return None
    ts, user = wire["ts"], wire.get("user")
    thread = wire.get("thread_ts") or ts
    if _is_notice(wire):
        return InboundMessage(ts, thread, _notice(wire), app="Slack", files=shared_files(wire))
    person = None if user == me.user else _person(wire, is_person)
    if user == me.user or (wire.get("bot_id") == me.bot and not person):
        turn, tagged, _ = (tag_of(wire) if thread == ts else "").partition("/")
        return _own(wire, InboundMessage(ts, thread, "", mine=True, turn=turn if tagged else ""))
    text, body = str(wire.get("text") or ""), _body(wire)
    said, shared = _attachments(wire)
    # A mention inside a forwarded message or a link's preview is not this author's.
    addressed = addressees("\n".join([text, body, *said]))
    # Nor is the one in the footer that names the app through which a person wrote.
    footer = [block for block in (wire.get("blocks") or [])[-1:] if person and block.get("type") == "context"]
    for channel, name in channels(text).items():
        body = body.replace(f"<#{channel}>", f"<#{channel}|{name}>")
    markup = "\n".join(filter(None, [body, *said, *shared, *described_files(wire)]))
    app = wire.get("username") or (wire.get("bot_profile") or {}).get("name")
    return InboundMessage(
        ts,
        thread,
        markup,
        person=person,
        team=wire.get("user_team") or wire.get("team"),
        app=None if person else str(app or ("Slackbot" if user == _SLACKBOT else "app")),
        to_me=me.user in addressed,
        to_others=bool(addressed - {me.user} - addressees(from_blocks(footer))),
        files=shared_files(wire),
        typed_length=len(body),
    )


def _is_notice(wire: Json) -> bool:
    """Whether Slack wrote it. A subtype that is new to us is somebody's words only if it bears signs of typing."""
    subtype, user = wire.get("subtype"), wire.get("user")
    if user == _SLACK or subtype in _SPOKEN:
        return user == _SLACK
    rich = any(block.get("type") == "rich_text" for block in wire.get("blocks") or ())
    typed = rich or wire.get("client_msg_id") or wire.get("files")
    return not typed or user == _SLACKBOT or bool(_NOTICE.fullmatch(subtype or ""))


def _notice(wire: Json) -> str:
    user, room = wire.get("user"), wire.get("room") or {}
    said, shared = _attachments(wire)
    text = _body(wire) or f"[{escape(wire.get('subtype') or 'notice')}]"
    actor = f"<@{user}> " if user not in (None, _SLACK, _SLACKBOT) and user not in addressees(text) else ""
    present = ", ".join(f"<@{each}>" for each in room.get("participant_history") or ())
    huddle = [from_blocks(room.get("name")), present and f"[in the huddle: {present}]"]
    return "\n".join(filter(None, [actor + text, *huddle, *said, *shared, *described_files(wire)]))


def _person(wire: Json, is_person: Callable[[str], bool]) -> str | None:
    """Return the author's id if that is a person. Slack stamps an app's ids on a person's post through it too."""
    user: str | None = wire.get("user")
    if not user or user in (_SLACKBOT, (wire.get("bot_profile") or {}).get("user_id")):
        return None
    through_app = wire.get("bot_id") or wire.get("app_id") or wire.get("subtype") == "bot_message"
    return user if not through_app or is_person(user) else None


def _own(wire: Json, message: InboundMessage) -> InboundMessage | None:
    blocks = wire.get("blocks") or []
    tag, _, person = (blocks[0].get("block_id", "") if blocks else "").partition(" ")
    if tag in (PROMPT, LEAD_IN):
        text = "".join(from_blocks(part) for block in blocks[1:] for part in block["elements"])
        return replace(message, markup=text, mine=False, person=person, to_me=True, lead_in=tag == LEAD_IN)
    if tag == BRANCH:
        return replace(message, branch=person)
    if tag == SHARED:
        text = "[written by the bot, and posted at their request]\n" + from_blocks(blocks[1:])
        return replace(message, markup=text, mine=False, person=person, lead_in=True)
    kept = [b for b in blocks if b.get("type") not in _STEPS and not b.get("block_id", "").startswith(CARD)]
    body = from_blocks(kept) if blocks else wire.get("text") or ""
    # Replies carry zero-width spaces that make bold work beside Japanese.
    markup = "\n".join(filter(None, [body.replace("\u200b", ""), *described_files(wire)]))
    # A run's post may be only steps or a card, and still stand for its turn.
    return replace(message, markup=markup) if markup or message.turn else None


def _body(wire: Json) -> str:
    text, blocks = wire.get("text"), wire.get("blocks") or []
    text, shown = text if isinstance(text, str) else from_blocks(text), from_blocks(blocks)
    # Beside rich text, `text` says the same again. Beside an app's layout it is often the headline.
    if shown and (text in shown or all(block.get("type") == "rich_text" for block in blocks)):
        return shown
    return "\n".join(filter(None, [text, shown]))


def _attachments(wire: Json) -> tuple[list[str], list[str]]:
    """What the author attached in their own words, and what they passed on of others'."""
    said, shared = [], []
    for attachment in wire.get("attachments") or ():
        content = _attachment(attachment)
        if attachment.get("is_share") or attachment.get("is_msg_unfurl"):
            author = " ".join(escape(attachment.get("author_name") or "someone").split())
            shared.append(f"[forwarded message from {author}]\n{quoted(content)}")
            continue
        source = [from_blocks(attachment.get(name)) for name in ("service_name", "author_name")]
        content = "\n".join(filter(None, [*source, content]))
        if any(attachment.get(name) for name in ("from_url", "original_url", "is_app_unfurl")):
            shared.append(f"[link preview]\n{quoted(content)}")
        else:
            said.append(content)
    return said, shared


def _field(field: Json) -> str:
    return ": ".join(str(part) for part in (field.get("title"), field.get("value")) if part not in (None, ""))


def _attachment(attachment: Json) -> str:
    title, link = attachment.get("title"), attachment.get("title_link")
    originals = [each.get("message") or {} for each in attachment.get("message_blocks") or ()]
    blocks = [block for original in originals for block in original.get("blocks") or ()]
    others = [value for name, value in attachment.items() if name not in _ATTACHMENT_PARTS]
    parts = [
        attachment.get("pretext"),
        f"{title} ({escape(link)})" if title and link else title,
        _body({"text": attachment.get("text"), "blocks": blocks}),
        *map(_field, attachment.get("fields") or ()),
        # Its blocks, and whatever else has a structure, such as an item of a list.
        from_blocks([value for value in others if isinstance(value, dict | list)]),
        *(_attachment(each) for original in originals for each in original.get("attachments") or ()),
        *described_files(attachment),
    ]
    body = [part for part in parts if part] or [attachment.get("fallback")]
    media = [f"[{kind}]" for kind in ("image", "video", "audio") if attachment.get(f"{kind}_url")]
    rest = [*media, from_blocks(attachment.get("actions")), attachment.get("footer")]
    return "\n".join(map(str, filter(None, [*body, *rest]))) or "[attachment]"
