"""Mends one line of a model's Markdown so that Slack shows it as meant, and so that it pings nobody."""

import re

from markdown_it import MarkdownIt

ZERO_WIDTH = "\u200b"
# Stands for a code span while the rest of its line is mended.
_MASK = "\0"

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")
CODE = re.compile(r"(?<![`\\])(`+)(?!`).{1,2000}?(?<!`)\1(?!`)")
_PING = re.compile(r"<(?=!(?i:channel|here|everyone|group|subteam)|@[UW][A-Z0-9])")
_BARE_PING = re.compile(r"(?<![A-Za-z0-9/])@(?=(?i:channel|here|everyone)(?![A-Za-z0-9]))")
_ENTITY = re.compile(r"&(?=#?[A-Za-z0-9]{1,32};)")
# An autolink and a channel's link stay. So does "a < b", which can open neither a tag nor one of Slack's references.
_ANGLE = re.compile(r"(<https?://[^\s<>|]+>|<#C[A-Z0-9]+(?:\|[^\s<>]*)?>)|(\\\\)|\\?<(?=[^\s\d=])")
_IMAGE = re.compile(r"!\[([^\[\]]*)\]\(")
_EMPHASIS = re.compile(
    r"(?<![*~\\])(\*\*\*|\*\*|~~|\*(?=[「『（【]))(?![\s*~])((?:(?!\1).){1,2000}?)(?<![\s\\])\1(?!\*)"
)
_OPENER = re.compile(r"`|(?:\*\*+|~~)(?![\s*])|\*[「『（【]")
_UNDECIDED_TAIL = re.compile(
    r"(?:\\?<(?:[!@#h][^\s<>]*)?|&#?[A-Za-z0-9]{0,32}|@[A-Za-z]{0,8}|!(?:\[[^\[\]]*\]?)?|[*~]{1,3}|\\)$"
)
_ENDS_IN_URL = re.compile(r"https?://[!-~]*(?<![)>])$")
_MARKUP = re.compile(r"[\\`*~\[]|(?<![^\W_])_|_(?![^\W_])")


def mend(line: str) -> str:
    """For a line outside fenced code."""
    spans = (defuse(span[0]) for span in CODE.finditer(line))
    text = _ENTITY.sub("&amp;", CODE.sub(_MASK, line))
    text = _ANGLE.sub(lambda found: found[1] or found[2] or "&lt;", text)
    text = _IMAGE.sub(lambda image: f"[{image[1] or 'image'}](", text).replace("![", f"!{ZERO_WIDTH}[")
    text = _EMPHASIS.sub(_set_apart, silence(text))
    return defuse(re.sub(_MASK, lambda _: next(spans), text))


def defuse(code: str) -> str:
    """Code takes no escapes, yet a reference in it may ping."""
    return _PING.sub("<" + ZERO_WIDTH, code)


def without_images(markdown: str) -> str:
    """Malformed Markdown can pass an image off as code when it is read a line at a time."""
    tokens = _PARSER.parse(markdown) if "![" in markdown else []
    hidden = any(child.type == "image" for token in tokens for child in token.children or ())
    return markdown.replace("![", f"!{ZERO_WIDTH}[") if hidden else markdown


def silence(text: str) -> str:
    return _BARE_PING.sub("@" + ZERO_WIDTH, text)


def literal(text: str) -> str:
    """Markdown that shows these plain words."""
    return _MARKUP.sub(r"\\\g<0>", text)


def settled(start: str) -> str:
    """As much of an unfinished line as will mend the same way whatever follows. A stream can't be unsaid."""
    # How an emphasis closes depends on the character after it.
    shadow = _EMPHASIS.sub(
        lambda found: _blank(found) if found.end() < len(start) else found[0], CODE.sub(_blank, start)
    )
    if opener := _OPENER.search(shadow):
        shadow = shadow[: opener.start()]
    if tail := _UNDECIDED_TAIL.search(shadow):
        shadow = shadow[: tail.start()]
    return start[: len(shadow)]


def _blank(found: re.Match[str]) -> str:
    return _MASK * len(found[0])


def _set_apart(emphasis: re.Match[str]) -> str:
    before = emphasis.string[emphasis.start() - 1 : emphasis.start()]
    after = emphasis.string[emphasis.end() : emphasis.end() + 1]
    marker, words = emphasis[1], emphasis[2]
    opening = _padding(before, words[0], spaced=words[0] == _MASK)
    closing = _padding(after, words[-1], spaced=words[-1] == _MASK or bool(_ENDS_IN_URL.search(words)))
    return marker.join(opening) + words + marker.join(reversed(closing))


def _padding(outer: str, inner: str, *, spaced: bool) -> tuple[str, str]:
    """What goes outside and inside a marker that stands between these two characters.

    Slack misses a marker that touches Japanese, and CommonMark one between a letter and punctuation.
    Beside code Slack needs a real space, and a URL would take a zero-width one into its address.
    """
    if outer.isspace() or (outer.isascii() and (inner.isalnum() or not outer.isalnum())):
        return "", ""
    if spaced:
        return " ", ""
    return "" if outer.isascii() else ZERO_WIDTH, "" if inner.isalnum() else ZERO_WIDTH
