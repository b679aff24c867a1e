"""Slack's markup: text with three entities, and <…> for mentions, channels, links and dates.

Blocks are first written in that markup too, so that one pass decodes everything, exactly once.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.views.blocks import escape

_TOKEN = re.compile(r"<(!date\^[^<>|]+|[^<>|\s]+)(?:\|([^<>]*))?>|&(?:amp|lt|gt);")
_ADDRESS = re.compile(r"<(?:@(\w+)|!(here|channel|everyone|subteam\^\w+))(?:\|[^<>]*)?>")
_CHANNEL = re.compile(r"<#(\w+)(?:\|([^<>]*))?>")
_STYLES = {"code": "`", "bold": "**", "italic": "_", "strike": "~~"}
# Where blocks that need no rule of their own keep what a reader sees.
_PARTS = ("title", "subtitle", "label", "text", "body", "description", "fields", "elements", "child_blocks")


def readable(markup: str, names: Mapping[str, str]) -> str:
    """The text as a person reads it. `names` maps ids of people and channels to their names."""

    def decoded(token: re.Match[str]) -> str:
        if token[1] is None:
            return _unescape(token[0])
        target, label = _unescape(token[1]), _unescape(token[2] or "")
        if target[0] in "@#":
            return target[0] + (names.get(target[1:]) or label or target[1:])
        if target[0] == "!":
            return _special(target[1:], label)
        if not label or label == target:
            return target
        # Slack links a bare domain or address by itself: give back what was typed.
        typed = target in (f"http://{label}", f"mailto:{label}", f"tel:{label}")
        return label if typed else f"[{label}]({target})"

    return _TOKEN.sub(decoded, markup)


def addressees(markup: str) -> frozenset[str]:
    """Ids of the people mentioned, and "here", "subteam^S…" and the like for several at once."""
    return frozenset(person or several for person, several in _ADDRESS.findall(markup))


def channels(markup: str) -> dict[str, str]:
    """The channels that it refers to, each with its name if Slack gave that."""
    return dict(_CHANNEL.findall(markup))


def quoted(markup: str) -> str:
    return "\n".join(f"&gt; {row}" for row in markup.splitlines())


def from_blocks(node: Any) -> str:
    """What a reader sees of Block Kit, as markup."""
    if isinstance(node, list):
        return "\n".join([text for child in node if (text := from_blocks(child).rstrip("\n"))])
    if not isinstance(node, dict):
        return escape(node) if isinstance(node, str) else ""
    match node.get("type"):
        case str(kind) if kind.startswith("rich_text"):
            return _rich_text(kind, node)
        case "mrkdwn" | "markdown":
            return str(node.get("text", ""))
        case "plain_text":
            return escape(_unescape(node.get("text", "")))
        case "image":
            return f"[image: {escape(node.get('alt_text', ''))}]"
        case "button":
            return f"[button: {from_blocks(node.get('text'))}]"
        case "table":
            return "\n".join(" | ".join(map(from_blocks, row)) for row in node.get("rows", ()))
        case _:
            return from_blocks([node[part] for part in _PARTS if part in node])


def _rich_text(kind: str, node: Json) -> str:
    elements = node.get("elements", [])
    match kind:
        case "rich_text":
            return from_blocks(elements)
        case "rich_text_list":
            indent, ordered = "    " * node.get("indent", 0), node.get("style") == "ordered"
            items = enumerate(map(from_blocks, elements), start=node.get("offset", 0) + 1)
            return "\n".join(f"{indent}{f'{number}.' if ordered else '-'} {item}" for number, item in items)
        case "rich_text_preformatted":
            return f"```\n{''.join(map(_run, elements))}\n```"
        case "rich_text_quote":
            return quoted("".join(map(_run, elements)))
        case _:
            return "".join(map(_run, elements))


def _run(run: Json) -> str:
    match run.get("type"):
        case "user":
            return f"<@{run.get('user_id')}>"
        case "channel":
            return f"<#{run.get('channel_id')}>"
        case "usergroup":
            return f"<!subteam^{run.get('usergroup_id')}>"
        case "broadcast":
            return f"<!{run.get('range')}>"
        case "emoji":
            return f":{escape(run.get('name', ''))}:"
        case "date":
            return f"<!date^{run.get('timestamp')}>"
    text = escape(run.get("text") or "")
    if url := run.get("url"):
        return f"<{escape(url).replace('|', '%7C').replace(' ', '%20')}|{text}>"
    if (styles := run.get("style")) and text.strip():
        for mark in (mark for style, mark in _STYLES.items() if styles.get(style)):
            text = f"{mark}{text}{mark}"
    return text


def _special(command: str, label: str) -> str:
    kind, _, rest = command.partition("^")
    if kind != "date":
        return "@" + (label.removeprefix("@") or rest or kind)
    try:
        return f"{datetime.fromtimestamp(int(rest.partition('^')[0]), UTC):%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError, OSError):
        return label


def _unescape(text: str) -> str:
    if "&" not in text:
        return text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
