"""Writes what a reader sees of Block Kit as Slack's markup.

Slack adds kinds of block all the time. So every field counts as shown unless its name says that it is
machinery, and a node with nothing to read leaves its kind as a placeholder.
"""

import re
from typing import Any

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.inbound.markup import quoted, unescape
from collmbo_bot.slack.views.blocks import escape

_STYLES = {"code": "`", "bold": "**", "italic": "_", "strike": "~~"}
_DEEPEST_INDENT = 8
# These come first, since the order of a node's fields is not the order on screen.
_HEADINGS = ("title", "subtitle", "caption", "label", "name", "text")
_MACHINERY = re.compile(
    r"(.*_)?(type|ids?|key|style|format|config|settings|width|height|bytes|index|size|length|align|ts)"
    r"|.*(icon|image|thumb|avatar).*_urls?|confirm|workflow|filter|source|border|indent|level|mrkdwn_in"
)


def from_blocks(node: Any) -> str:
    """Return a block, an element or a list of them as markup."""
    if isinstance(node, list):
        return "\n".join([text for child in node if (text := from_blocks(child).rstrip("\n"))])
    if not isinstance(node, dict):
        return "" if node is None else escape(str(node))
    match node.get("type"):
        case str(kind) if kind.startswith("rich_text") and "elements" in node:
            return _rich_text(kind, node)
        case "mrkdwn" | "markdown":
            return str(node.get("text") or "")
        case "plain_text":
            return escape(unescape(node.get("text") or ""))
        case "image":
            return f"[image: {_one_line([node.get('title'), node.get('alt_text')])}]"
        case "button" | "workflow_button":
            return f"[button: {from_blocks(node.get('text'))}]"
        case "divider":
            return "---"
        case _:
            return _any_node(node)


def _any_node(node: Json) -> str:
    names = [*(name for name in _HEADINGS if name in node), *(name for name in node if name not in _HEADINGS)]
    parts = [part for name in names if (part := _field(node, name))]
    if parts or "text" in node or "type" not in node:
        nested = any(isinstance(value, dict | list) for name, value in node.items() if name != "style")
        return ("\n" if nested else " ").join(parts)
    return f"[{from_blocks(node['type'])}]"


def _field(node: Json, name: str) -> str:
    value = node[name]
    if name == "value":
        # Beside a text it is the raw form of that text, or is meant for the app alone.
        return "" if node.get("text") or "action_id" in node else from_blocks(value)
    if name == "rows" and isinstance(value, list):
        rows = (row if isinstance(row, list) else [row] for row in value)
        return "\n".join(" | ".join(_one_line(cell).replace("|", r"\|") for cell in row) for row in rows)
    if isinstance(value, bool) or _MACHINERY.fullmatch(name):
        return ""
    text = from_blocks(value)
    # A number or a choice means nothing without the name of its field.
    return (
        f"{escape(name)}: {text}" if isinstance(value, int | float) or name.startswith("initial_") else text
    )


def _one_line(node: Any) -> str:
    return " ".join(from_blocks(node).splitlines())


def _rich_text(kind: str, node: Json) -> str:
    elements = node["elements"] or []
    match kind:
        case "rich_text":
            return from_blocks(elements)
        case "rich_text_list":
            indent, ordered = (
                "    " * min(node.get("indent") or 0, _DEEPEST_INDENT),
                node.get("style") == "ordered",
            )
            items = enumerate(map(from_blocks, elements), start=(node.get("offset") or 0) + 1)
            return "\n".join(f"{indent}{f'{number}.' if ordered else '-'} {item}" for number, item in items)
        case "rich_text_preformatted":
            return f"```\n{''.join(map(_run, elements))}\n```"
        case "rich_text_quote":
            return quoted("".join(map(_run, elements)))
        case _:
            return "".join(map(_run, elements))


def _run(run: Json) -> str:
    match run.get("type"):
        case "user" | "canvas_user_mention":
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
    text = from_blocks(run.get("text") or run.get("label"))
    if url := run.get("url"):
        return f"<{escape(url).replace('|', '%7C').replace(' ', '%20')}|{text}>"
    if isinstance(styles := run.get("style"), dict) and text.strip():
        for mark in (mark for style, mark in _STYLES.items() if styles.get(style)):
            text = f"{mark}{text}{mark}"
    return text or from_blocks(run)
