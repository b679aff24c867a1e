"""Fits a conversation into the model's window."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from collmbo_bot.core.attachments import FileContent
from collmbo_bot.core.cuts import trim_partial_value
from collmbo_bot.core.messages import Message, ToolMessage, UserMessage, with_changes
from collmbo_bot.core.tokens import estimate_tokens
from collmbo_bot.core.toolbox import Catalogue
from collmbo_bot.core.tools import BUILT_IN, Outcome
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.edits import edit_note
from collmbo_bot.engine.history import Entry, WithFiles, escape_tags
from collmbo_bot.engine.paging import cut_note, excerpt, id_note, table_note
from collmbo_bot.files.attachments import File
from collmbo_bot.files.charts import CHART
from collmbo_bot.files.plain_text import encoding_label
from collmbo_bot.files.writing import ATTACH

_MEDIA_TOKENS = 1_600
_MESSAGE_TOKENS = 8
_OLD_RESULT = 1_000
# In tokens. Anything less takes no more room than its summary.
_WORTH_A_SUMMARY = 1_000
_WHOLE = 2**31
# Nothing is cut, but a PDF goes as its text, without a picture of each page.
_PDFS_AS_TEXT = _WHOLE - 1
# What these attach is for the person. The model has it already, in its own words.
_FOR_PEOPLE = {(BUILT_IN, CHART), (BUILT_IN, ATTACH)}
_LEFT_OUT = UserMessage("[Earlier messages are left out: the conversation is too long.]")
_LABELS = {
    Outcome.OK: "",
    Outcome.FAILED: "Error: ",
    Outcome.UNSENT: "The call was not sent, so it had no effect. ",
    Outcome.UNKNOWN: "No answer came. ",
    Outcome.REFUSED: "Refused, and not sent. ",
    Outcome.BLOCKED: "Refused by the host, and not sent. Do not try to get round this. ",
    Outcome.REHEARSED: "Dry run: the call was recorded but not sent, so nothing happened. Say so. ",
}
_MAY_HAVE_RUN = "The outcome is unknown: it may have run. Say so, and do not repeat it unless asked to. "
_ERROR_AFTER_SENDING = (
    "Error. It may have run even so: do not assume otherwise, and check before you repeat it. "
)


@dataclass(frozen=True)
class FittedMessages:
    """The messages that fit in the window, and their size."""

    messages: list[Message]
    tokens: int
    # Text had to be cut, and a summary of all but the question and the last entry would free a good part of the room.
    needs_summary: bool = False


def fit(entries: Sequence[Entry], question: int, budget: int, catalogue: Catalogue | None) -> FittedMessages:
    """Shorten old results and files, then drop old entries, and only then cut into this turn's own.

    `entries[question]` is the message being answered, and those after it are this turn's rounds. Entries are dropped
    only where a summary is needed, so that happens only in the request for one.
    """
    parts = [_render(entry, _WHOLE, catalogue) for entry in entries]
    over = sum(part.tokens for part in parts) - budget

    def shorten(indexes: Iterable[int], length: int) -> None:
        nonlocal over
        for index in indexes:
            if over > 0:
                before, parts[index] = parts[index], _render(entries[index], length, catalogue)
                over -= before.tokens - parts[index].tokens

    shorten((n for n, entry in enumerate(entries) if isinstance(entry, WithFiles)), _PDFS_AS_TEXT)
    earlier = sum(part.tokens for index, part in enumerate(parts[:-1]) if index != question)
    needs_summary = over > 0 and earlier >= max(budget // 4, _WORTH_A_SUMMARY)
    shorten((n for n in range(question) if not isinstance(entries[n], UserMessage)), _OLD_RESULT)
    # A thread's first message says what it is about, so it goes last.
    dropped = []
    for index in [*range(1, question), 0][:question]:
        if over > 0 and needs_summary:
            over -= parts[index].tokens
            parts[index] = FittedMessages([], 0)
            dropped.append(index)
    if dropped:
        parts[min(dropped)] = _render(_LEFT_OUT, _WHOLE, None)
        over += parts[min(dropped)].tokens
    shorten(range(question + 1, len(entries) - 1), _OLD_RESULT)
    length = budget * 3
    while over > 0 and (length := length * 2 // 3) >= _OLD_RESULT // 4:
        shorten((len(entries) - 1, question), length)
    messages = [message for part in parts for message in part.messages]
    return FittedMessages(messages, budget + over, needs_summary)


def _render(entry: Entry, length: int, catalogue: Catalogue | None) -> FittedMessages:
    if isinstance(entry, WithFiles):
        # The files come first: models answer better when the question is last.
        parts = [_file(file, length, entry.message.post) for file in entry.files]
        parts.append(_render(entry.message, max(length, _OLD_RESULT), None))
        messages = [message for part in parts for message in part.messages]
        return FittedMessages(messages, sum(part.tokens for part in parts))
    if isinstance(entry, UserMessage):
        if len(entry.text) > length:
            entry = UserMessage(
                f"{trim_partial_value(entry.text[:length])}\n[The rest of this message is too long to show. Say so.]",
                post=entry.post,
            )
        return FittedMessages([entry], estimate_tokens(entry.text) + _MESSAGE_TOKENS)
    pairs = list(zip(entry.message.requests, entry.calls, strict=True))
    requests = tuple(
        with_changes(request, name=offered_name(call, catalogue) or request.name) for request, call in pairs
    )
    results = [result_message(request.id, call, length) for request, call in pairs]
    texts = [entry.message.text, *(r.arguments for r in requests), *(r.text for r in results)]
    if entry.message.provider_state:
        texts.append(str(entry.message.provider_state))
    return FittedMessages(
        [with_changes(entry.message, requests=requests), *results],
        sum(estimate_tokens(text) + _MESSAGE_TOKENS for text in texts)
        + sum(len(result.media) for result in results) * _MEDIA_TOKENS,
    )


def _file(file: File, length: int, post: str) -> FittedMessages:
    reading, tag = file.reading, f'attached-file id="{file.id}" name="{html.escape(file.name)}"'
    shown = (reading.description or reading.text)[:length]
    if len(shown) < (len(reading.description) or reading.characters):
        shown = trim_partial_value(shown)
    # A scan has no text to fall back on, so it stays for as long as an image does.
    keeps_media = length == _WHOLE if reading.pages and shown else length > _OLD_RESULT
    media, cut = reading.media if keeps_media else None, len(shown) < reading.characters
    if reading.problem:
        note = f"[It cannot be read, and the person has been told why: {reading.problem}]"
    elif reading.description:
        note = table_note(file.id)
    elif cut:
        note = f"{cut_note(file.id, len(shown))} [{reading.characters} characters in all.]"
    elif reading.media and not (reading.pages and shown):
        note = "[It is a picture, and you cannot see it here. Say so if it matters.]"
    else:
        note = ""
    about = _about(reading)
    text = "\n".join(filter(None, [f"<{tag}>\n{escape_tags(shown)}\n</attached-file>", note, about]))
    messages: list[Message] = [
        UserMessage(text, media, f"<{tag}/> {'' if reading.pages else shown}{about}".strip(), post)
    ]
    tokens = estimate_tokens(text) + _MESSAGE_TOKENS
    if media:
        tokens += (reading.pages or 1) * _MEDIA_TOKENS + (reading.characters - len(shown)) // 3
    # They shrink with the text, so that a small window still holds the first pages.
    room = len(reading.pictures) if length == _WHOLE else length // (3 * _MEDIA_TOKENS)
    for number, picture in enumerate(reading.pictures):
        caption = f'<{tag} part="{html.escape(picture.name)}"/>'
        unseen = f"{caption} [You cannot see this picture here. Say so if it matters.]"
        messages.append(UserMessage(unseen, picture if number < room else None, caption, post))
        tokens += estimate_tokens(unseen) + _MEDIA_TOKENS * (number < room)
    return FittedMessages(messages, tokens)


def _about(reading: FileContent) -> str:
    """Return the notes that tell the model how a file was read, and what of it was not."""
    notes = [reading.note]
    if reading.omissions:
        notes.append(f"Not all of it was read. The person has been told: {' '.join(reading.omissions)}")
    if reading.encoding:
        notes.append(
            f"Decoded as {encoding_label(reading.encoding)}. If garbled, ask the person for its encoding."
        )
    return escape_tags("".join(f"[{note}]" for note in notes if note))


def offered_name(call: Call, catalogue: Catalogue | None) -> str | None:
    """What the model calls this call's tool today. The index in the name may have changed since."""
    if call.server is None:
        return None
    tool = catalogue.locate(call.server.identity, call.tool) if catalogue else None
    # Its old name might now belong to another server's tool.
    return tool.spec.name if tool else "removed_tool"


def outcome_label(call: Call) -> str:
    """Return what the host says about how the call ended. That is nothing if it succeeded."""
    if call.result is None:
        waiting = "It was sent and may have run." if call.sent else "It is running, or waits for approval."
        return f"No result yet. {waiting}"
    outcome = call.result.outcome
    if outcome is Outcome.FAILED and call.in_doubt:
        return _ERROR_AFTER_SENDING
    return _MAY_HAVE_RUN if outcome is Outcome.UNKNOWN and not call.read_only else _LABELS[outcome]


def result_message(request_id: str, call: Call, length: int = _WHOLE) -> ToolMessage:
    """Return a call's result as the model reads it, with at most `length` characters of the tool's own text."""
    label = outcome_label(call)
    if call.result is None:
        return ToolMessage(request_id, label)
    media = call.result.media if length > _OLD_RESULT and (call.server, call.tool) not in _FOR_PEOPLE else ()
    text = excerpt(call.id, call.result.text, length)
    text += id_note(call) if call.id not in text else ""
    return ToolMessage(
        request_id, edit_note(call) + label + text + (call.result.note and f"\n[{call.result.note}]"), media
    )
