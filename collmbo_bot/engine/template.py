"""Fills in the operator's prompt."""

import re

_PLACEHOLDER = "{bot_user_id}"
_TOKEN = re.compile(r"\{\{|\}\}|\{bot_user_id\}|[{}]")


def filled(template: str, bot_user_id: str) -> str:
    """As `str.format` reads it, except that other braces stay as typed, those of nested JSON too."""
    depth = 0

    def fill(found: re.Match[str]) -> str:
        nonlocal depth
        token = found[0]
        if token == _PLACEHOLDER:
            return bot_user_id
        if len(token) == 2 and not depth:
            return token[0]
        depth = max(0, depth + token.count("{") - token.count("}"))
        return token

    return _TOKEN.sub(fill, template)
