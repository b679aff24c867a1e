"""How Slack encodes what people type, and what a reader sees in text and blocks."""

import functools
import json
import re

from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
OUTLINE = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
TYPED = re.compile(r"(<[@#][A-Z][A-Z0-9]+(?:\|[^<>]*)?>|<![a-z][^<>\s]*>|https?://[^\s<>|]+)")
PING = re.compile(r"<(@[UW][A-Z0-9]+|!(?:channel|here|everyone|subteam\^\w+))(?:\|[^<>]*)?>")
ASIDES = {"context", "context_actions", "task_card", "plan", "actions"}


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def rich_text(elements):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}


def encode_typed(typed):
    """A person's message as `text` and `blocks`. `<@U…>`, `<#C…>` and `<!here>` stand for picked names."""
    text, elements = "", []
    for index, part in enumerate(TYPED.split(typed)):
        if index % 2:
            text += part if part[0] == "<" else f"<{escape(part)}>"
            elements.append(_element(part))
        elif part:
            text += escape(part)
            elements.append({"type": "text", "text": part})
    return text, [rich_text(elements)] if elements else []


def _element(token):
    name = token[2:-1].partition("|")[0]
    if token.startswith("<@"):
        return {"type": "user", "user_id": name}
    if token.startswith("<#"):
        return {"type": "channel", "channel_id": name}
    if token.startswith("<!subteam^"):
        return {"type": "usergroup", "usergroup_id": name.partition("^")[2]}
    if token.startswith("<!"):
        return {"type": "broadcast", "range": name}
    return {"type": "link", "url": token}


@functools.lru_cache(maxsize=1024)
def without_formatting(markdown):
    return "\n".join(_lines(MARKDOWN.parse(markdown)))


def _lines(tokens):
    lists = 0
    for token in tokens:
        lists += token.nesting * token.type.startswith("list_item")
        if token.children is not None:
            yield "".join("\n" if "break" in part.type else part.content for part in token.children)
        elif token.content:
            # A fence in a list item becomes the item's plain text.
            yield " ".join(token.content.split()) if lists else token.content.rstrip("\n")


def stored(blocks):
    """The blocks as Slack keeps them. Markdown becomes headers, dividers, tables and rich text."""
    return [
        each
        for block in blocks
        for each in (json.loads(_converted(block["text"])) if block["type"] == "markdown" else [block])
    ]


@functools.lru_cache(maxsize=1024)
def _converted(markdown):
    runs = []
    for token in MARKDOWN.parse(markdown):
        if token.level == 0 and token.nesting >= 0:
            kind = {"heading_open": "header", "hr": "divider", "table_open": "table"}.get(token.type)
            if kind or not runs or runs[-1][0]:
                runs.append((kind, []))
        runs[-1][1].append(token)
    return json.dumps([_block(kind, tokens) for kind, tokens in runs])


def _block(kind, tokens):
    lines = list(_lines(tokens))
    if kind == "table":
        width = sum(token.type == "th_open" for token in tokens)
        cells = [rich_text([{"type": "text", "text": cell}]) for cell in lines]
        return {"type": kind, "rows": [cells[start : start + width] for start in range(0, len(cells), width)]}
    if kind == "header":
        return {"type": kind, "text": {"type": "plain_text", "text": lines[0]}}
    return {"type": kind} if kind else rich_text([{"type": "text", "text": "\n".join(lines)}])


def expanded_size(markdown):
    """The blocks that Slack makes of markdown: one for each heading, rule, table and run of the rest."""
    count, in_run = 0, False
    for token in OUTLINE.parse(markdown):
        if token.level == 0 and token.nesting >= 0:
            alone = token.type in ("heading_open", "hr", "table_open")
            count += alone or not in_run
            in_run = not alone
    return count


def nodes(tree):
    """Every object in a tree of blocks."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from nodes(child)


def shown(node):
    """The text of blocks. Markdown and mrkdwn keep their marks; Slack's three entities are decoded."""
    if isinstance(node, list):
        return "\n".join(filter(None, map(shown, node)))
    if not isinstance(node, dict):
        return node or ""
    match node.get("type"):
        case "mrkdwn" | "plain_text":
            return unescape(node["text"])
        case "rich_text_section" | "rich_text_preformatted" | "rich_text_quote":
            return "".join(map(shown, node["elements"]))
        case "table":
            return "\n".join(" | ".join(map(shown, row)) for row in node["rows"])
        case "link":
            return node.get("text") or node["url"]
        case "button":
            return ""
    parts = ("title", "subtitle", "label", "text", "body", "fields", "elements", "child_blocks", "hint")
    return _reference(node) or shown([node.get(part) for part in parts])


def _reference(node):
    forms = {"user_id": "<@{}>", "channel_id": "<#{}>", "usergroup_id": "<!subteam^{}>", "range": "<!{}>"}
    return next((form.format(node[key]) for key, form in forms.items() if key in node), "")


def pings(text, blocks):
    """Whom a message notifies, as `@U…`, `!channel` or `!subteam^S…`."""
    sources = [text]
    for node in nodes(blocks):
        if node.get("type") in ("mrkdwn", "markdown"):
            sources.append(node["text"])
        if node.get("type") == "mrkdwn" and not node.get("verbatim"):
            sources += [
                f"<!{name}>" for name in re.findall(r"(?<!\S)@(channel|here|everyone)\b", node["text"])
            ]
        sources.append(_reference(node))
    return list(dict.fromkeys(PING.findall("\n".join(sources))))


def has_link(text, blocks):
    sources = [text, *(node["text"] for node in nodes(blocks) if node.get("type") in ("mrkdwn", "markdown"))]
    linked = any(node.get("type") == "link" for node in nodes(blocks))
    return linked or any(re.search("https?://", source) for source in sources)


def buttons(blocks):
    """Each button with its block, in reading order."""
    return [(node, block) for block in blocks for node in nodes(block) if node.get("type") == "button"]
