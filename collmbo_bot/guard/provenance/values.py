"""The values in a call's arguments, and what its tool's names and schema say of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from collmbo_bot.core.call_text import ArgumentPath
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Json, object_at

_JAPANESE = {
    "メール": "mail",
    "メッセージ": "message",
    "送信": "send",
    "投稿": "post",
    "本文": "body",
    "件名": "subject",
    "宛先": "to",
    "先": "to",
    "元": "from",
    "金額": "amount",
    "コマンド": "command",
    "実行": "run",
    "内容": "content",
    "ファイル": "file",
    "予定": "event",
    "作成": "create",
    "削除": "delete",
    "共有": "share",
    "移動": "move",
}
_KNOWN = "|".join(_JAPANESE)
# Any other letters make a word too, so that a name is never taken for the part of it that is understood.
_NAME_WORDS = re.compile(rf"[A-Z]{{2,}}s?(?![a-z])|[A-Z]?[a-z]+|{_KNOWN}|(?:(?!{_KNOWN})[^\W\0-\x7f])+")


@dataclass(frozen=True)
class ArgumentValue:
    """A string, a number, a flag, null, or an empty list or object."""

    path: ArgumentPath
    content: Any
    schema: Json

    @property
    def names(self) -> tuple[str, ...]:
        """Its path without the positions in lists."""
        return tuple(step for step in self.path if isinstance(step, str))

    @property
    def kind(self) -> str:
        """The last word of its name, such as "id" for `channelIds`."""
        return "".join(words_of(self.names[-1])[-1:])

    @property
    def is_default(self) -> bool:
        default = self.schema.get("default", ...)
        return type(default) is type(self.content) and default == self.content


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def words_of(name: str) -> list[str]:
    """Split a name in any convention into words in lower case, each without a final s."""
    return [_JAPANESE.get(word) or word.lower().removesuffix("s") for word in _NAME_WORDS.findall(name)]


def values_of(tool: Tool, arguments: Json) -> Iterator[ArgumentValue]:
    """Yield every value, in the order written. The idempotency key is the host's own, and is left out."""
    written = {name: each for name, each in arguments.items() if name != tool.key_parameter}
    stack = list(_members((), written, tool.spec.schema))[::-1]
    while stack:
        value = stack.pop()
        if value.content and isinstance(value.content, dict | list):
            stack += list(_members(value.path, value.content, value.schema))[::-1]
        else:
            yield value


def _members(path: ArgumentPath, content: Json | list[Any], schema: Json) -> Iterator[ArgumentValue]:
    if isinstance(content, list):
        return (ArgumentValue((*path, n), each, object_at(schema, "items")) for n, each in enumerate(content))
    properties = object_at(schema, "properties")
    return (ArgumentValue((*path, name), each, object_at(properties, name)) for name, each in content.items())
