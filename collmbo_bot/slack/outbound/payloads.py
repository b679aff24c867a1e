"""A page in each of the three forms that Slack takes: a stream's chunks, blocks, and mrkdwn text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.outbound.markdown import silence
from collmbo_bot.slack.outbound.mrkdwn import to_mrkdwn
from collmbo_bot.slack.outbound.pages import Page, Prose
from collmbo_bot.slack.outbound.steps import Step
from collmbo_bot.slack.tags import STEP_ID
from collmbo_bot.slack.views.blocks import BLOCK_TEXT, clip, escape, paragraph, plain, user, words
from collmbo_bot.slack.views.cards import CARD
from collmbo_bot.slack.views.feedback import feedback_blocks

# chat.update takes 4,000 bytes of text. The rest is room for mentions.
TEXT_BYTES = 3_800
SMALL_PAGE_BYTES = 3_000
NOTIFICATION_LENGTH = 300


def chunks(shown: Page, wanted: Page, tag: str) -> list[Json] | None:
    """What to append to a stream to get from one page to the other. None if appending can't."""
    if len(shown.parts) > len(wanted.parts):
        return None
    found: list[Json] = []
    for index, part in enumerate(wanted.parts):
        old = shown.parts[index] if index < len(shown.parts) else None
        match old, part:
            case Step() | None, Step():
                if old != part:
                    step_id = f"{STEP_ID}{tag}#{index}"
                    found.append(
                        {"type": "task_update", "id": step_id, "title": part.title, "status": part.status}
                    )
            case None, Prose(text):
                gap = "\n\n" if index and isinstance(wanted.parts[index - 1], Prose) else ""
                found.append({"type": "markdown_text", "text": gap + text})
            case Prose(sent), Prose(text) if sent == text:
                pass
            case Prose(sent), Prose(text) if text.startswith(sent) and index == len(shown.parts) - 1:
                found.append({"type": "markdown_text", "text": text[len(sent) :]})
            case _:
                return None
    return found


def tagging_chunk(tag: str, closing: Sequence[Json] = ()) -> Json:
    """A chunk that tags a stream which stays open after its leg, so that no later leg takes it for its own."""
    return {"type": "blocks", "blocks": [{"type": "divider", "block_id": f"{STEP_ID}{tag}#"}, *closing]}


def with_blocks(page: Page) -> Json:
    blocks: list[Json] = []
    for _, group in groupby(page.parts, type):
        parts = list(group)
        if prose := [part.markdown for part in parts if isinstance(part, Prose)]:
            blocks.append({"type": "markdown", "text": "\n\n".join(prose)})
        else:
            lines = _pieces(_text(parts), BLOCK_TEXT)
            blocks.append({"type": "context", "elements": [plain(piece, BLOCK_TEXT) for piece in lines]})
    said = tuple(part for part in page.parts if isinstance(part, Prose)) or page.parts
    return {"text": _notification(said), "blocks": [*blocks, *feedback_blocks(page.ends_answer)]}


def mentioning(people: Sequence[str], body: Json) -> Json:
    """Return the message with a last line that notifies these people."""
    runs = [run for person in people for run in (words(" "), user(person))][1:]
    block = paragraph(*runs) | {"block_id": f"{CARD}-mentions"}
    text = "\n".join([body["text"], " ".join(f"<@{person}>" for person in people)])
    return body | {"text": text, "blocks": body["blocks"] and [*body["blocks"], block]}


def forms(page: Page) -> Iterator[list[Json]]:
    """Yield the ways to send a page, best first, each as the messages that it takes."""
    yield [with_blocks(page)]
    # What Slack counts towards a message's size is not documented. These pages also lack the feedback buttons.
    smaller = page.split(SMALL_PAGE_BYTES)
    if len(smaller) > 1 or page.ends_answer:
        yield [with_blocks(each) for each in smaller]
    texts = (text for each in smaller for text in _pieces(_text(each.parts), TEXT_BYTES))
    yield [{"text": text, "blocks": [], "parse": "none"} for text in texts]


def _notification(parts: Sequence[Prose | Step]) -> str:
    first = parts[0]
    if isinstance(first, Prose):
        first = Prose(clip(first.markdown.strip(), NOTIFICATION_LENGTH), "")
    return next(iter(_pieces(_text([first]), TEXT_BYTES)), "…")


def _text(parts: Sequence[Prose | Step]) -> str:
    return "\n".join(
        to_mrkdwn(part.markdown) if isinstance(part, Prose) else escape(silence(part.line)) for part in parts
    )


def _pieces(text: str, limit: int) -> list[str]:
    """Cut escaped text to so many bytes, between lines where they are short enough."""
    pieces = [""]
    for row in text.splitlines(keepends=True):
        whole = _bytes(row) <= limit
        for bit in [row] if whole else re.findall(r"&\w+;|[^&\s]{1,100}\s?|\s", row):
            if _bytes(pieces[-1] + bit) > limit:
                pieces.append("")
            pieces[-1] += bit
    return [piece.rstrip() for piece in pieces if piece.strip()]


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
