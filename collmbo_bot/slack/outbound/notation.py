"""Rewrites what models write besides Markdown: Slack's own links, LaTeX formulas and products with `*`."""

import re

from collmbo_bot.slack.outbound.markdown import CODE

# The lines that open and close a formula of several lines.
FORMULA_BLOCKS = {"\\[": "\\]", "$$": "$$"}

_NOTATION = re.compile(
    rf"{CODE.pattern}"
    r"|<(?P<address>(?:https?://|mailto:)[^\s<>|]{1,2000})\|(?P<label>[^<>]{1,500})>"
    r"|<(?P<mail>mailto:[^\s<>|]{1,500})>"
    r"|(?<!<)https?://[!-;=?-_a-~]+"
    r"|(?<!\\)\\\[(?P<display>[^`]{1,500}?)\\\]"
    r"|(?<!\\)\\\((?P<inline>[^`]{1,500}?)\\\)"
    r"|(?<![\\$])\$\$(?P<double>[^`$]{1,500})\$\$"
    r"|(?<![\\$A-Za-z0-9])\$(?!\s)(?P<single>[^`$]{1,200})(?<![\s\\*])\$(?![A-Za-z0-9{(])"
    r"|(?P<times>(?<=[A-Za-z0-9)])\*(?=[A-Za-z0-9])|(?<=[0-9)])\*(?=\())"
)
# Escaped brackets and prices look like formulas, so one must show some mathematics.
_MATHEMATICS = re.compile(r"\\[A-Za-z%]|[=^]|[\w)}] ?[_*+<>] ?[\w({\\]|^ ?[A-Za-z] ?$")
_UNFINISHED = re.compile(
    r"<(?:h|ht|htt|https?|m|ma|mai|mail|mailt|mailto)(?::[^<>]{0,2500})?$"
    r"|\\[\[(].{0,500}$|\$\$.{0,500}$|\$(?![\s\d]).{0,200}$"
)


def to_markdown(line: str) -> str:
    """For a line outside fenced code. A formula becomes code, where Slack changes none of its characters."""
    return _NOTATION.sub(_rewrite, line)


def without_unfinished(start: str) -> str:
    """Cut an unfinished line before a link or formula whose end has yet to come."""
    shadow = _NOTATION.sub(
        # Whether a dollar sign closes a formula depends on the character after it.
        lambda found: found[0] if found["single"] and found.end() == len(start) else " " * len(found[0]),
        start,
    )
    unfinished = _UNFINISHED.search(shadow)
    return start[: unfinished.start()] if unfinished else start


def _rewrite(found: re.Match[str]) -> str:
    if address := found["address"] or found["mail"]:
        label = re.sub(r"[\[\]\\]", r"\\\g<0>", found["label"] or address.removeprefix("mailto:"))
        address = address.removesuffix("\\").replace("&amp;", "&").replace("(", "%28").replace(")", "%29")
        return f"[{label}]({address})"
    formula = found["display"] or found["inline"] or found["double"] or found["single"]
    if formula and _MATHEMATICS.search(formula):
        return f"`{formula.strip()}`"
    return "\\*" if found["times"] else found[0]
