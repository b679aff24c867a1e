"""Slack's markup: text with three entities, and <…> for mentions, channels, links and dates.

Blocks are first written in that markup too, so that one pass decodes everything, exactly once.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

_TOKEN = re.compile(r"<(!date\^[^<>|]+|[^<>|\s]+)(?:\|([^<>]*))?>|&(?:amp|lt|gt);")
_ADDRESS = re.compile(r"<(?:@(\w+)|!(here|channel|everyone|subteam\^\w+))(?:\|[^<>]*)?>")
_CHANNEL = re.compile(r"<#(\w+)(?:\|([^<>]*))?>")


def readable(markup: str, names: Mapping[str, str]) -> str:
    """The text as a person reads it. `names` maps ids of people and channels to their names."""

    def decoded(token: re.Match[str]) -> str:
        if token[1] is None:
            return unescape(token[0])
        target, label = unescape(token[1]), unescape(token[2] or "")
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


def _special(command: str, label: str) -> str:
    kind, _, rest = command.partition("^")
    if kind != "date":
        return "@" + (label.removeprefix("@") or rest or kind)
    try:
        return f"{datetime.fromtimestamp(int(rest.partition('^')[0]), UTC):%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError, OSError):
        return label


def unescape(text: str) -> str:
    if "&" not in text:
        return text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
