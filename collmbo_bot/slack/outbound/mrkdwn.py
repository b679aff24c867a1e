"""Converts Markdown to mrkdwn, the formatting of a message's `text`, for when Slack refuses blocks."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from collmbo_bot.slack.outbound.markdown import silence
from collmbo_bot.slack.views.blocks import escape

_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])
_MARKERS = {"strong": "*", "heading": "*", "th": "*", "em": "_", "s": "~"}
_SEPARATORS = {
    **dict.fromkeys(["root", "blockquote"], "\n\n"),
    **dict.fromkeys(["bullet_list", "ordered_list", "list_item", "table", "thead", "tbody"], "\n"),
    "tr": " | ",
}


def to_mrkdwn(markdown: str) -> str:
    """Return the same text and styles, escaped so that they ping nobody."""
    try:
        return silence(_convert(SyntaxTreeNode(_PARSER.parse(markdown))))
    except RecursionError:
        # The parser sets no limit on emphasis within emphasis.
        return silence(escape(markdown))


def _convert(node: SyntaxTreeNode, *, bold: bool = False) -> str:
    marker = _MARKERS.get(node.type, "")
    inner = _SEPARATORS.get(node.type, "").join(
        _convert(child, bold=bold or marker == "*") for child in node.children
    )
    match node.type:
        case "text":
            return escape(node.content)
        case "code_inline":
            return f"`{escape(node.content)}`"
        case "fence" | "code_block":
            return f"```\n{escape(node.content)}```"
        case "softbreak" | "hardbreak" | "hr":
            return "―――" if node.type == "hr" else "\n"
        case "link":
            return f"<{escape(str(node.attrs['href']))}|{inner}>" if _is_address(node) else inner
        case "blockquote":
            return "> " + inner.replace("\n", "\n> ")
        case "list_item":
            return f"{node.info + '.' if node.info else '•'} " + inner.replace("\n", "\n    ")
    return f"{marker}{inner}{marker}" if inner and not (bold and marker == "*") else inner


def _is_address(link: SyntaxTreeNode) -> bool:
    # Between angle brackets, anything else may be a mention.
    return str(link.attrs["href"]).startswith(("http://", "https://", "mailto:"))
