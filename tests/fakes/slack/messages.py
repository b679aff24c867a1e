"""A message, as a reader sees it and as the Web API returns it."""

import time
from dataclasses import dataclass, field

from tests.fakes.slack import markup
from tests.fakes.slack.directory import APP_ID, TEAM_ID


@dataclass
class File:
    id: str
    name: str
    length: int
    title: str = ""
    content: bytes | None = field(default=None, repr=False)
    completed: bool = False
    url: str = ""
    redirect: str = ""
    # Further fields on the wire, such as `filetype`, and the type that it is served as if its name gives none.
    extras: dict = field(default_factory=dict)
    content_type: str = ""

    @property
    def text(self):
        return self.content.decode()

    def wire(self):
        wire = {"id": self.id, "name": self.name, "title": self.title or self.name, "size": self.length}
        urls = {"url_private": self.url, "url_private_download": f"{self.url}/download"} if self.url else {}
        return wire | urls | self.extras


@dataclass(eq=False, repr=False)
class Message:
    """It is live: it shows the message as it stands now."""

    slack: object
    channel: object
    user: object  # None for a workflow or a webhook.
    thread_ts: str | None = None
    raw_text: str = ""
    blocks: list = field(default_factory=list)
    extras: dict = field(default_factory=dict)  # Further fields on the wire, such as `subtype`.
    files: list = field(default_factory=list)
    metadata: dict | None = None
    only_for: object = None
    previews: bool = True
    streaming: bool = False
    stream_mode: str | None = None
    streamed: bool = False
    expired: bool = False  # Slack ended its stream, and shows an error with it.
    deleted: bool = False
    ts: str = ""
    created_at: float = field(default_factory=time.time)
    changes: list = field(default_factory=list)  # (time.time(), text) for each change of `text`.
    returned_as: set = field(default_factory=set)  # What the waits have handed out already.

    @property
    def from_bot(self):
        return self.user is self.slack.bot

    @property
    def text(self):
        """The body, without steps, context blocks or the notification's fallback."""
        if not self.blocks:
            return markup.unescape(self.raw_text)
        return markup.shown([block for block in self.blocks if block["type"] not in markup.ASIDES])

    @property
    def full_text(self):
        return markup.shown(self.blocks) if self.blocks else self.text

    @property
    def steps(self):
        return [(node["title"], node["status"]) for node in markup.nodes(self.blocks) if "task_id" in node]

    @property
    def buttons(self):
        return [markup.shown(button["text"]) for button, _ in markup.buttons(self.blocks)]

    @property
    def pings(self):
        return markup.pings(self.raw_text, self.blocks)

    @property
    def unfurls(self):
        """Whether Slack would fetch a link in it for a preview."""
        return self.previews and markup.has_link("" if self.blocks else self.raw_text, self.blocks)

    def edit(self, text):
        """Its author edits it. The text is the whole new text, any mention included."""
        with self.slack.changing():
            before = self.wire()
            self.raw_text, self.blocks = markup.encode_typed(text)
            self.slack.workspace.edited(self, before)

    def react(self, emoji, user):
        with self.slack.changing():
            if self.channel.member and "reactions:read" in self.slack.scopes:
                item = {"type": "message", "channel": self.channel.id, "ts": self.ts}
                event = {"type": "reaction_added", "user": user.id, "reaction": emoji, "item": item}
                event |= {"event_ts": self.slack.workspace.new_ts()}
                event |= {"item_user": self.user.id} if self.user else {}
                self.slack.workspace.emit("reaction_added", event, self.channel.shared)

    def delete(self):
        with self.slack.changing():
            self.slack.workspace.remove(self)

    def close_stream(self):
        """Slack ends the stream by itself, and refuses both append and stop from now on."""
        with self.slack.changing():
            self.streaming, self.expired = False, True

    def note_change(self):
        text = self.text
        if text != (self.changes[-1][1] if self.changes else ""):
            self.changes.append((time.time(), text))

    def wire(self, with_metadata=True):
        wire = {"type": "message", "ts": self.ts, "text": self.raw_text, **self._author(), **self.extras}
        if self.blocks:
            wire["blocks"] = markup.stored(self.blocks)
        if not self.raw_text and (markdown := [b["text"] for b in self.blocks if b["type"] == "markdown"]):
            wire["text"] = markup.escape(markup.without_formatting("\n\n".join(markdown)))
        if self.thread_ts:
            wire["thread_ts"] = self.thread_ts
            if (parent := self.channel.messages.get(self.thread_ts)) and parent.user:
                wire["parent_user_id"] = parent.user.id
        elif replies := [m for m in self.channel.threads.get(self.ts, ()) if not m.only_for]:
            wire |= {"thread_ts": self.ts, "reply_count": len(replies), "latest_reply": replies[-1].ts}
            wire["reply_users"] = list(dict.fromkeys(m.user.id for m in replies if m.user))[:5]
        if self.streamed:
            wire["streaming_state"] = "in_progress" if self.streaming else "completed"
        if self.files:
            wire["files"] = [file.wire() for file in self.files]
        if self.metadata:
            wire["metadata"] = self.metadata if with_metadata else {"event_type": self.metadata["event_type"]}
        return wire

    def _author(self):
        if self.user is None:
            return {}
        author = {"user": self.user.id, "team": self.user.team_id}
        if self.channel.shared:
            author |= {"user_team": self.user.team_id, "source_team": self.user.team_id}
        if self.user.bot_id:
            app_id = APP_ID if self.from_bot else f"A{self.user.bot_id}"
            profile = {"id": self.user.bot_id, "app_id": app_id, "name": self.user.name, "team_id": TEAM_ID}
            author |= {"bot_id": self.user.bot_id, "app_id": app_id, "bot_profile": profile}
        return author

    def __repr__(self):
        notes = {
            "streaming": self.streaming,
            "steps": self.steps,
            "buttons": self.buttons,
            "only for": self.only_for and self.only_for.name,
            "files": self.files,
        }
        noted = "".join(f" [{name}: {value}]" for name, value in notes.items() if value)
        return f"<{self.user.name if self.user else 'an app'}: {self.full_text[:300]!r}{noted}>"
