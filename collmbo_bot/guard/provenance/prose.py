"""Which arguments are a message's prose, and which calls are payments. What is not recognised is not prose."""

import re
from collections.abc import Sequence

from collmbo_bot.core.tools import Tool
from collmbo_bot.core.visible import visible
from collmbo_bot.guard.provenance.values import Value, words_of

_MESSAGE = "(?:e?mail|gmail|message|comment|reply|dm|sm|notification|draft)"
# Matches a tool's name, as `words_of` gives it: send_email, chat_postMessage, gmail_send, reply_to_thread.
_MESSAGE_TOOL = re.compile(
    rf"(?:\w+ )*(?:(?:send|post|reply|add|create|draft|forward) (?:\w+ )?{_MESSAGE}|{_MESSAGE} (?:send|post)|reply)"
    rf"(?: to(?: \w+)+)?|comment on \w+|send|post|notify|{_MESSAGE}"
)
_PROSE_NAMES = frozenset({"body", "text", "message", "content", "subject", "title", "comment"})
_PROSE_QUALIFIERS = frozenset({"html", "plain", "markdown", "mail", "email", "reply"})
_CONSTRAINTS = frozenset({"enum", "const", "pattern", "format", "contentMediaType", "contentEncoding"})
# A message with one of these in its tool's names, or in its description, is read by a program.
_PROGRAMS = frozenset(
    {
        "queue",
        "sq",
        "sn",
        "kafka",
        "mqtt",
        "pubsub",
        "socket",
        "websocket",
        "arn",
        "webhook",
        "agent",
        "commit",
    }
    | {"command", "shell", "terminal", "console", "sql", "query", "script", "code", "json"}
)
# A chat app's command, data, or an escape that can hide an address, as invisible characters can.
_NOT_PLAIN = re.compile(r"\A\s*+(?:[/!]\w|[{\[]\s*+[\"{])|&(?:#|period|colon|commat)|\w%2[eE]\w")
_PAYING = frozenset(
    {
        "pay",
        "payment",
        "payout",
        "money",
        "fund",
        "transfer",
        "transaction",
        "wire",
        "remit",
        "withdraw",
        "refund",
    }
    | {
        "charge",
        "donate",
        "tip",
        "order",
        "buy",
        "sell",
        "trade",
        "swap",
        "purchase",
        "checkout",
        "book",
        "renew",
    }
)
_AMOUNTS = frozenset({"amount", "price", "quantity", "qty", "total", "sum", "currency"})
# A number of these kinds points at something, and spends nothing.
_POSITIONS = frozenset(
    {
        "id",
        "number",
        "line",
        "page",
        "index",
        "offset",
        "limit",
        "timeout",
        "t",
        "version",
        "priority",
        "port",
    }
    | {"channel", "thread", "issue", "ticket", "phone", "to", "time", "date", "minute", "second", "duration"}
)
_NUMERAL = re.compile(r"\W{0,2}\d[\d,. ]*+\w{0,4}")


def is_prose(tool: Tool, value: Value) -> bool:
    """Whether the value is text that a person will read, in a tool that sends a message."""
    name, text = set(words_of(value.names[-1])), value.content
    return bool(
        len(value.path) == 1
        and name & _PROSE_NAMES
        and name <= _PROSE_NAMES | _PROSE_QUALIFIERS
        and isinstance(text, str)
        and _sends_messages(tool)
        and _CONSTRAINTS.isdisjoint(value.schema)
        and _PROGRAMS.isdisjoint(words_of(str(value.schema.get("description", ""))))
        and not _NOT_PLAIN.search(text)
        and visible(plain := re.sub("[\t\r\ufe0f]", "", text)) == plain
    )


def _sends_messages(tool: Tool) -> bool:
    words = words_of(tool.name)
    arguments = words_of(" ".join(tool.spec.schema.get("properties", ())))
    return bool(_MESSAGE_TOOL.fullmatch(" ".join(words))) and _PROGRAMS.isdisjoint([*words, *arguments])


def is_payment(tool: Tool, values: Sequence[Value]) -> bool:
    """Whether running it twice could spend twice: by its name, its idempotency key, or any amount in it."""
    return bool(tool.key_parameter or _PAYING.intersection(words_of(tool.name))) or any(
        _AMOUNTS.intersection(words_of(value.names[-1]))
        or (is_numeral(value) and value.kind not in _POSITIONS and not is_prose(tool, value))
        for value in values
    )


def is_numeral(value: Value) -> bool:
    return isinstance(value.content, str | int | float) and bool(_NUMERAL.fullmatch(str(value.content)))
