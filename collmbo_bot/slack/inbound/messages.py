"""A Slack message, reduced to who wrote it, whom it addresses and what it shows."""

from dataclasses import dataclass, field, replace

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.inbound.downloads import shared_files
from collmbo_bot.slack.inbound.markup import addressees, channels, from_blocks, quoted
from collmbo_bot.slack.marks import mark_of
from collmbo_bot.slack.views.blocks import escape
from collmbo_bot.slack.views.cards import BRANCH, CARD, SHARED

# The bot posts a server's prompt for a person, with "{PROMPT} {their id}" as the first block's id.
# A long one takes several messages; all but the last have LEAD_IN there instead.
PROMPT = "collmbo-prompt"
LEAD_IN = "collmbo-lead-in"

# Other subtypes are Slack's own notes: joins, topics, what is left of a deleted message.
_SPOKEN = {None, "bot_message", "file_share", "me_message", "thread_broadcast"}
# The steps of a reply. The model has the calls themselves from the store.
_STEPS = {"task_card", "plan", "context"}
_SLACKBOT = "USLACKBOT"


@dataclass(frozen=True)
class Identity:
    """Who the bot is in Slack."""

    user: str
    bot: str
    name: str
    team: str
    enterprise: str | None = None


@dataclass(frozen=True)
class Message:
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

    @property
    def is_reply(self) -> bool:
        return self.thread != self.ts


def parse(wire: Json, me: Identity) -> Message | None:
    """None for what is no part of the conversation."""
    if wire.get("subtype") not in _SPOKEN or "ts" not in wire:
        return None
    ts, user = wire["ts"], wire.get("user")
    thread = wire.get("thread_ts") or ts
    if user == me.user or wire.get("bot_id") == me.bot:
        turn, marked, _ = (mark_of(wire) if thread == ts else "").partition("/")
        return _own(wire, Message(ts, thread, "", mine=True, turn=turn if marked else ""))
    text, body = wire.get("text") or "", _body(wire)
    said, shared = _attachments(wire)
    # A mention inside a forwarded message or a link's preview is not this author's.
    addressed = addressees("\n".join([text, body, *said]))
    markup = "\n".join(filter(None, [body, *said, *shared, *_files(wire)]))
    for channel, name in channels(text).items():
        markup = markup.replace(f"<#{channel}>", f"<#{channel}|{name}>")
    is_app = not user or user == _SLACKBOT or "bot_id" in wire
    return Message(
        ts,
        thread,
        markup,
        person=None if is_app else user,
        team=wire.get("user_team") or wire.get("team"),
        app=(wire.get("username") or (wire.get("bot_profile") or {}).get("name") or "app")
        if is_app
        else None,
        to_me=me.user in addressed,
        to_others=bool(addressed - {me.user}),
        files=shared_files(wire),
    )


def _own(wire: Json, message: Message) -> Message | None:
    blocks = wire.get("blocks") or []
    mark, _, person = (blocks[0].get("block_id", "") if blocks else "").partition(" ")
    if mark in (PROMPT, LEAD_IN):
        text = "".join(from_blocks(part) for block in blocks[1:] for part in block["elements"])
        return replace(message, markup=text, mine=False, person=person, to_me=True, lead_in=mark == LEAD_IN)
    if mark == BRANCH:
        return replace(message, branch=person)
    if mark == SHARED:
        text = "[shared from a private answer]\n" + from_blocks(blocks[1:])
        return replace(message, markup=text, mine=False, person=person, lead_in=True)
    kept = [b for b in blocks if b.get("type") not in _STEPS and not b.get("block_id", "").startswith(CARD)]
    body = from_blocks(kept) if blocks else wire.get("text") or ""
    # Replies carry zero-width spaces that make bold work beside Japanese.
    markup = "\n".join(filter(None, [body.replace("\u200b", ""), *_files(wire)]))
    # A run's post may be only steps or a card, and still stand for its turn.
    return replace(message, markup=markup) if markup or message.turn else None


def _body(wire: Json) -> str:
    text, blocks = wire.get("text") or "", wire.get("blocks") or []
    shown = from_blocks(blocks)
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
        elif attachment.get("from_url") or attachment.get("original_url"):
            shared.append(f"[link preview]\n{quoted(content)}")
        else:
            said.append(content)
    return said, shared


def _attachment(attachment: Json) -> str:
    title, link = attachment.get("title"), attachment.get("title_link")
    nested = [each.get("message", {}).get("blocks") for each in attachment.get("message_blocks") or ()]
    parts = [
        attachment.get("pretext"),
        f"{title} ({escape(link)})" if title and link else title,
        attachment.get("text") or from_blocks(nested),
        *(f"{field.get('title', '')}: {field.get('value', '')}" for field in attachment.get("fields") or ()),
        from_blocks(attachment.get("blocks")),
        *_files(attachment),
    ]
    body = [part for part in parts if part] or [attachment.get("fallback")]
    return "\n".join(filter(None, [*body, attachment.get("footer")]))


def _files(wire: Json) -> list[str]:
    files = wire.get("files") or ()
    return [f"[attached file: {escape(name)}]" for file in files if (name := file.get("name"))]
