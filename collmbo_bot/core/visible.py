"""Shows a call's arguments so that nothing in them can hide."""

import json
from urllib.parse import urlsplit

import regex

from collmbo_bot.core.tools import Json

# Controls, direction marks, zero-width and blank-looking characters, and unusual spaces.
_INVISIBLE = regex.compile(r"(?V1)[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]--[\n \u3000]]")


def visible(text: str) -> str:
    """The text, with each invisible character written as its JSON escape."""
    return _INVISIBLE.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), text)


def visible_host(url: str) -> str:
    """The host in Punycode, so that look-alike letters show. Empty if there is none that can be written so."""
    try:
        # Browsers read a backslash as a slash.
        return visible((urlsplit(url.replace("\\", "/")).hostname or "").encode("idna").decode())
    except ValueError:
        return ""


def exact_json(arguments: Json) -> str:
    """JSON that parses back to exactly these arguments."""
    return visible(json.dumps(arguments, ensure_ascii=False, indent=2))
