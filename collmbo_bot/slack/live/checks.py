"""Does in one thread what the bot does when it answers, and then deletes that thread.

The calls are made directly, since a reply's own fallbacks would hide what Slack refuses.
"""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, cast

from slack_sdk.errors import SlackApiError, SlackClientError

from collmbo_bot.core.attachments import Unreadable
from collmbo_bot.core.tools import Json
from collmbo_bot.settings import Settings, SetupError
from collmbo_bot.slack.checks import Finding, Installation, installation
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.inbound.downloads import Downloads
from collmbo_bot.slack.inbound.files import shared_files
from collmbo_bot.slack.inbound.markup import readable
from collmbo_bot.slack.inbound.messages import parse
from collmbo_bot.slack.live.samples import Samples, sample_cards, sample_views
from collmbo_bot.slack.lookups import all_messages, cause, look_up
from collmbo_bot.slack.outbound.payloads import tagging_chunk
from collmbo_bot.slack.outbound.status import THREAD_METHOD
from collmbo_bot.slack.people.directory import Directory, Membership
from collmbo_bot.slack.tags import STEP_ID, metadata, tag_of
from collmbo_bot.slack.views.feedback import feedback_blocks, turn_of

# Slack shares a file some time after its upload is complete.
SHARING_SECONDS = 15.0
# So many of a channel's members are looked up in search of a person to stream to.
_CANDIDATES = 20
_TAG = "doctor/0"
_OPENING = "`collmbo doctor --live` is testing here, and will delete this thread in a moment."
_ANSWER = "| 品名 | 金額 |\n|---|---|\n| りんご | 1250 |\n\n**太字**と`code`。\n\n" + "長い回答です。" * 340
_ANSWER_WORDS = ("りんご", "1250", "太字", "長い回答です。" * 340)
_FILES = {
    "collmbo-doctor.csv": "品名,金額\nりんご,1250\n".encode(),
    # Slack serves a PDF in another way than other files.
    "collmbo-doctor.pdf": b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
    b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
    b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 72 72]>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n",
}
_ADVICE = {
    "not_in_channel": "Invite the bot to the channel.",
    "channel_not_found": "Check the id, and invite the bot to the channel.",
    "missing_scope": "Add the scope, and reinstall the app.",
}


class CheckFailed(Exception):
    """Slack accepted the calls, but did not do what the bot relies on."""


class NotChecked(Exception):
    """The check could not be made. The text says why."""


def check_live(
    settings: Settings, channel: str, features: Sequence[Callable[[str, str], Samples]] = ()
) -> Iterator[Finding]:
    """`channel` is an id, or a link that holds one. Each of `features` gives its samples. Raises SetupError."""
    if not (found := re.search(r"\b[CGD][A-Z0-9]{8,}\b", channel)):
        raise SetupError("--live needs a channel's id, such as C012AB3CD, from the foot of its details.")
    with closing(SlackClient(settings.require("slack_bot_token"), settings.slack_api_url)) as client:
        yield from _Thread(client, installation(client), found[0]).check(features)


class _Thread:
    def __init__(self, client: SlackClient, installed: Installation, channel: str) -> None:
        self._client, self._me, self._channel = client, installed.me, channel
        self._directory = Directory(client, installed, (), locales=False)
        self._root = ""
        self._posted: list[str] = []
        self._files: list[str] = []

    def check(self, features: Sequence[Callable[[str, str], Samples]]) -> Iterator[Finding]:
        checks: dict[str, Callable[[], str]] = {
            "Status": self._status,
            "Stream": self._stream,
            "Edit": self._edit,
            "Card": self._card,
            **{f"File {name}": partial(self._file, name) for name in _FILES},
        }
        # Reading comes first: the bot may be able to post in a channel where it could not find its posts again.
        yield (finding := _tried("Channel", self._read_channel))
        if finding.level != "ok":
            return
        try:
            yield _tried("Post", self._open)
            for subject, check in checks.items() if self._root else ():
                yield _tried(subject, check)
        finally:
            # Also after Ctrl-C.
            cleaned = _tried("Clean-up", self._clean_up)
        yield cleaned
        named: list[tuple[str, list[Json] | Json]] = [
            *((name, card.blocks) for name, card in sample_cards(self._me, self._channel).items()),
            *sample_views(self._me, self._channel).items(),
            *(each for samples in features for each in samples(self._me.user, self._channel).items()),
        ]
        for name, sample in named:
            subject, kind = ("Card", "blocks") if isinstance(sample, list) else ("View", "view")
            yield _tried(f"{subject} ({name})", partial(self._validate, kind, sample))

    def _read_channel(self) -> str:
        look_up(self._client, "conversations.history", channel=self._channel, limit=1)
        return "The bot can read it."

    def _open(self) -> str:
        self._root = self._post(text=_OPENING)
        return "A thread was started."

    def _status(self) -> str:
        place = {"channel_id": self._channel, "thread_ts": self._root}
        for status in ({"status": "is testing…", "loading_messages": ["Testing…"]}, {"status": ""}):
            self._client.api_call(THREAD_METHOD, json=place | status)
        return "It was set and cleared."

    def _stream(self) -> str:
        step = {"type": "task_update", "id": f"{STEP_ID}{_TAG}#0", "title": "A step"}
        ts = self._call(
            "chat.startStream",
            thread_ts=self._root,
            recipient_user_id=self._recipient(),
            recipient_team_id=self._me.team,
            chunks=[step | {"status": "in_progress"}],
        )["ts"]
        self._posted.append(ts)
        try:
            text = {"type": "markdown_text", "text": _ANSWER}
            self._call("chat.appendStream", ts=ts, chunks=[step | {"status": "complete"}, text])
            if tag_of(self._message(ts)) != _TAG:
                raise CheckFailed(
                    "Still open, it read back without its step, which recovery after a crash needs."
                )
            closing = {
                "chunks": [tagging_chunk(_TAG)],
                "blocks": feedback_blocks("sample"),
                "metadata": metadata(_TAG),
            }
            self._call("chat.stopStream", ts=ts, **closing)
        except BaseException:
            # Slack deletes no open stream.
            with suppress(SlackClientError):
                self._call("chat.stopStream", ts=ts)
            raise
        if (state := self._read_back(ts).get("streaming_state")) != "completed":
            raise CheckFailed(
                f"It read back with streaming_state {state}, which recovery after a crash needs."
            )
        return "A step, a table, Japanese text and feedback buttons were streamed, and read back whole."

    def _edit(self) -> str:
        ts = self._post(text="A draft", blocks=[{"type": "markdown", "text": "A draft"}])
        blocks = [{"type": "markdown", "text": _ANSWER}, *feedback_blocks("sample")]
        self._call("chat.update", ts=ts, text="An answer", blocks=blocks, metadata=metadata(_TAG))
        self._read_back(ts)
        return "A draft became a long answer with a table, which read back whole."

    def _card(self) -> str:
        cards = sample_cards(self._me, self._channel)
        ts = self._post(text=cards["approval"].text, blocks=cards["approval"].blocks)
        self._call("chat.update", ts=ts, text=cards["approved"].text, blocks=cards["approved"].blocks)
        if parse(self._message(ts), self._me):
            raise CheckFailed(
                "It read back without its blocks' ids, so the model would take it for an answer."
            )
        return "An approval was posted, closed, and known again."

    def _file(self, name: str) -> str:
        content = _FILES[name]
        slot = self._client.files_getUploadURLExternal(filename=name, length=len(content))
        self._client.upload(slot["upload_url"], content)
        self._files.append(file_id := slot["file_id"])
        place = {"channel_id": self._channel, "thread_ts": self._root}
        self._client.api_call("files.completeUploadExternal", json={"files": [{"id": file_id}], **place})
        downloads = Downloads(self._client.pool, self._client.token or "", self._client.base_url)
        (attachment,) = downloads.attachments([self._shared(file_id)], None)
        if (fetched := attachment.fetch(len(content), threading.Event())) != content:
            raise CheckFailed(
                f"{len(content)} bytes were uploaded, and {len(fetched)} other bytes came back."
            )
        return "It was uploaded, shared, and downloaded unchanged."

    def _validate(self, kind: str, payload: list[Json] | Json) -> str:
        self._client.api_call("blocks.validate", data={kind: json.dumps(payload, ensure_ascii=False)})
        return "Slack finds it valid."

    def _clean_up(self) -> str:
        if not self._root:
            raise NotChecked("No thread is known to have been started.")
        # The thread also shows the messages of files, and any whose posting timed out.
        unread = ""
        try:
            self._posted += [wire["ts"] for wire in self._messages() if wire.get("user") == self._me.user]
        except SlackClientError as error:
            unread = _explained(error)
        removals = [("files.delete", {"file": file}) for file in self._files]
        newest_first = sorted(set(self._posted), key=float, reverse=True)
        removals += [("chat.delete", {"channel": self._channel, "ts": ts}) for ts in newest_first]
        left = []
        for method, arguments in removals:
            try:
                self._client.api_call(method, json=arguments)
            except SlackClientError as error:
                if cause(error) not in ("message_not_found", "file_not_found", "file_deleted"):
                    left.append(_explained(error))
        if left:
            raise CheckFailed(f"Delete {len(left)} of the messages and files by hand. {left[0]}")
        if unread:
            raise CheckFailed(f"The thread could not be read, so delete what is left of it by hand. {unread}")
        return "The messages and files were deleted."

    def _recipient(self) -> str:
        """Return a member of the channel, since Slack streams only to a person."""
        try:
            listed = look_up(self._client, "conversations.members", channel=self._channel, limit=200)
            users = listed["members"]
        except SlackApiError:
            # Without the scope to list them, those who have written lately will do.
            posts = look_up(self._client, "conversations.history", channel=self._channel)["messages"]
            users = [post["user"] for post in posts if post.get("user")]
        for user in list(dict.fromkeys(users))[:_CANDIDATES]:
            if (
                self._directory.is_person(user)
                and self._directory.begin(user)().membership is Membership.MEMBER
            ):
                return str(user)
        raise NotChecked("No person was found to stream to. Write something in the channel, and try again.")

    def _read_back(self, ts: str) -> Json:
        """Return the sample answer as Slack now gives it, if the bot can read it whole and know it again."""
        wire = self._message(ts)
        message = parse(wire, self._me)
        text = readable(message.markup, {}) if message and message.mine else ""
        if lost := [word[:7] for word in _ANSWER_WORDS if word not in text]:
            kinds = [block.get("type") for block in wire.get("blocks") or ()]
            raise CheckFailed(f"It read back without {lost}, in blocks of the kinds {kinds}.")
        if tag_of(wire) != _TAG:
            raise CheckFailed("It read back without its tag, which recovery after a crash needs.")
        if not turn_of(wire):
            raise CheckFailed("It read back without its feedback buttons.")
        return wire

    def _shared(self, file_id: str) -> Json:
        deadline = time.monotonic() + SHARING_SECONDS
        while True:
            files = (file for wire in self._messages() for file in shared_files(wire))
            if found := next((file for file in files if file.get("id") == file_id), None):
                return found
            if time.monotonic() >= deadline:
                raise CheckFailed(f"It did not show in the thread within {SHARING_SECONDS:.0f} seconds.")
            time.sleep(1.5)

    def _message(self, ts: str) -> Json:
        if found := next((wire for wire in self._messages() if wire["ts"] == ts), None):
            return found
        raise CheckFailed("Slack accepted the message, but it is not in the thread.")

    def _messages(self) -> list[Json]:
        thread = {"channel": self._channel, "ts": self._root}
        return all_messages(self._client, "conversations.replies", include_all_metadata="true", **thread)

    def _post(self, **body: Any) -> str:
        ts: str = self._call("chat.postMessage", thread_ts=self._root or None, **body)["ts"]
        self._posted.append(ts)
        return ts

    def _call(self, method: str, **arguments: Any) -> Json:
        return cast(Json, self._client.api_call(method, json={"channel": self._channel, **arguments}).data)


def _tried(subject: str, check: Callable[[], str]) -> Finding:
    subject = f"Live {subject[0].lower()}{subject[1:]}"
    try:
        return Finding(subject, "ok", check())
    except NotChecked as reason:
        return Finding(subject, "warning", f"Not checked. {reason}")
    except (CheckFailed, Unreadable) as failure:
        return Finding(subject, "error", str(failure))
    except SlackClientError as error:
        return Finding(subject, "error", _explained(error))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        return Finding(subject, "error", f"Slack's answer has a shape that the bot does not know: {error!r}")


def _explained(error: SlackClientError) -> str:
    """Name the method, Slack's code, and whatever Slack says of the field or the scope at fault."""
    if not isinstance(error, SlackApiError):
        return f"{error}."
    answer = error.response
    details = [
        *((answer.get("response_metadata") or {}).get("messages") or ()),
        *(answer.get("errors") or ()),
        *([f"needs {answer['needed']}"] if answer.get("needed") else ()),
    ]
    why = "; ".join(map(str, [cause(error), *details]))[:500]
    return (
        f"Slack refused {answer.api_url.rpartition('/')[2]} ({why}). {_ADVICE.get(cause(error), '')}".rstrip()
    )
