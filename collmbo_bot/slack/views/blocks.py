"""Small Block Kit pieces. What a person, a model or a server wrote goes only into literal ones.

A Phrase is translated as it passes through here.
"""

import html
from typing import Any

from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate

# Slack takes 3,000 characters in a block's text.
BLOCK_TEXT = 2_800


def length(text: str) -> int:
    """In UTF-16 units, the longer way to count."""
    return len(text.encode("utf-16-le", "replace")) // 2


def head(text: str, limit: int) -> str:
    """The longest start of the text that fits."""
    return text[:limit].encode("utf-16-le", "replace")[: 2 * limit].decode("utf-16-le", "ignore")


def clip(text: str, limit: int) -> str:
    text = translate(text)
    return head(text, limit) if length(text) <= limit else head(text, limit - 1) + "…"


def pieces(text: str, limit: int = BLOCK_TEXT) -> list[str]:
    found, start = [], 0
    while start < len(text):
        found.append(head(text[start : start + limit], limit))
        start += len(found[-1])
    return found


def escape(text: str) -> str:
    """For a message's `text`, where <…> links and pings."""
    return html.escape(translate(text), quote=False)


def plain(text: str, limit: int) -> Json:
    # Slack refuses an empty one.
    return {"type": "plain_text", "text": clip(translate(text).strip() or "-", limit), "emoji": False}


def words(text: str, *, bold: bool = False) -> Json:
    """A run of rich text, which Slack shows as it is: no formatting, link, emoji or ping."""
    return {"type": "text", "text": translate(text) or "-"} | ({"style": {"bold": True}} if bold else {})


def user(user_id: str) -> Json:
    return {"type": "user", "user_id": user_id}


def moment(at: float) -> Json:
    """Shown in the reader's own time zone."""
    return {"type": "date", "timestamp": int(at), "format": "{date_short_pretty} {time}"}


def line(*runs: Json | str) -> Json:
    """A string stands for its `words`, cut to what a block holds."""
    elements = [words(clip(run, BLOCK_TEXT)) if isinstance(run, str) else run for run in runs]
    return {"type": "rich_text_section", "elements": elements}


def code(text: str) -> Json:
    return {"type": "rich_text_preformatted", "elements": [words(text)]}


def rich(*parts: Json) -> Json:
    return {"type": "rich_text", "elements": list(parts)}


def paragraph(*runs: Json | str) -> Json:
    return rich(line(*runs))


def button(label: str, action_id: str, value: str, **more: Any) -> Json:
    return {"type": "button", "text": plain(label, 75), "action_id": action_id, "value": value, **more}


def actions(*buttons: Json) -> Json:
    return {"type": "actions", "elements": list(buttons)}


def pager(page: int, last: int, action_ids: tuple[str, str], subject: str = "") -> list[Json]:
    """Previous and Next, where there is such a page. A button's value is its page, a space and the subject."""
    turns = zip((phrase("Previous"), phrase("Next")), action_ids, (page - 1, page + 1), strict=True)
    buttons = [button(label, name, f"{to} {subject}") for label, name, to in turns if 0 <= to <= last]
    return [actions(*buttons)] if buttons else []


def modal(title: str, blocks: list[Json], **more: Any) -> Json:
    return {"type": "modal", "title": plain(title, 24), "blocks": blocks, **more}


def note_modal(title: str, text: str) -> Json:
    return modal(title, [paragraph(text)])


def form(title: str, blocks: list[Json], callback_id: str, state: str, submit: str, close: str = "") -> Json:
    """A modal that is submitted to the listener of `callback_id`, with `state` as its private metadata."""
    buttons = {"submit": plain(submit, 24)} | ({"close": plain(close, 24)} if close else {})
    return modal(title, blocks, callback_id=callback_id, private_metadata=state, **buttons)


def input_block(
    block_id: str, label: str, element: Json, hint: Json | None = None, *, optional: bool = False
) -> Json:
    block = {"type": "input", "block_id": block_id, "label": plain(label, 150), "optional": optional}
    return block | {"element": element | {"action_id": "value"}} | ({"hint": hint} if hint else {})
