"""Rewrites a call's arguments as strict JSON, where what the model wrote can mean only one thing.

It works on the text, so that no number is rounded. It never completes arguments that break off.
"""

import json
import re
from itertools import combinations

_FENCE = re.compile(r"\A```\w*|```\Z")
# What a server's parser leaves behind of the model's own way to end a call.
_END_TAGS = re.compile(r"(?<=[}\]])(?:\s{0,9}<[/|｜][^<>\s]{1,30}>){1,4}\Z")
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?)|(?P<word>[\w$]++)(?P<colon>\s*+:)?|,(?=\s*+[}\]])""",
    re.DOTALL,
)
_IN_STRING = re.compile(r'\\.|["\x00-\x1f]', re.DOTALL)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")
_MOST_LAYERS = 3
_MOST_OBJECTS = 64


def strict_arguments(written: str) -> list[str]:
    """Return the arguments of each call that the text holds, or else the text as it was written."""
    text = written.strip() or "{}"
    for _ in range(_MOST_LAYERS):
        if objects := _objects(text):
            return objects
        text = _TOKEN.sub(_strict_token, _END_TAGS.sub("", _FENCE.sub("", text).strip()))
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            continue
        if isinstance(value, str):
            text = value.strip() or "{}"
        elif isinstance(value, list) and len(value) < 2:
            text = text[1:-1].strip() or "{}"
    return [written]


def _objects(text: str) -> list[str]:
    """Split JSON objects that follow one another, as a gateway leaves them when it joins several calls."""
    found: dict[str, tuple[str, dict[str, object]]] = {}
    position = 0
    try:
        while position < len(text):
            value, end = json.JSONDecoder().raw_decode(text, position)
            if not isinstance(value, dict) or len(found) == _MOST_OBJECTS:
                return []
            # A repeat is an echo of the stream, and must not order twice.
            found[json.dumps(value, sort_keys=True)] = (text[position:end], value)
            position = end + len(_BETWEEN_OBJECTS.findall(text[end : end + 99])[0])
    except (ValueError, RecursionError):
        return []
    # Some servers open every call with an empty object.
    objects = [each for each in found.values() if each[1]] or [*found.values()]
    # Objects with different keys may be parts or drafts of one call, or calls to different tools.
    if any(one.keys() != other.keys() for (_, one), (_, other) in combinations(objects, 2)):
        return []
    return [source for source, _ in objects]


def _strict_token(token: re.Match[str]) -> str:
    if word := token["word"]:
        return f'"{word}":' if token["colon"] else _PYTHON_WORDS.get(word, word)
    if string := token["string"]:
        is_closed = len(string) > 1 and string[-1] == string[0]
        return f'"{_IN_STRING.sub(_strict_character, string[1:-1])}"' if is_closed else string
    return ""


def _strict_character(found: re.Match[str]) -> str:
    if len(found[0]) == 1:
        return json.dumps(found[0])[1:-1]
    return "'" if found[0] == r"\'" else found[0]
