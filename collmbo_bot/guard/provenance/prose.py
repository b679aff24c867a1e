"""Which arguments are a message's prose, and which calls are payments. What is not recognised is not prose."""

import re
from collections.abc import Sequence

from collmbo_bot.core.tools import Tool
from collmbo_bot.core.visible import visible
from collmbo_bot.guard.provenance.values import Value, words_of

_SENDS = frozenset({"send", "post", "reply", "notify", "add", "create", "draft", "forward", "write"})
_MESSAGES = frozenset(
    {"mail", "email", "gmail", "message", "comment", "reply", "dm", "sm", "notification", "draft"}
)
# A tool's whole name may also be one of these.
_BARE_NAMES = frozenset({"send", "post", "reply", "notify", "mail", "email", "message", "comment"})
_PROSE_NAMES = frozenset({"body", "text", "message", "content", "subject", "title", "comment"})
_PROSE_QUALIFIERS = frozenset({"html", "plain", "markdown", "mail", "email", "reply"})
# A message with one of these near it is read by a program.
_FOR_PROGRAMS = re.compile(
    r"(?<![a-z])(?:queue|sqs|sns|kafka|mqtt|pubsub|topic|socket|command|shell|terminal|console|sql|query|script"
    r"|code|json|file|commit|agent|template|rule|filter|webhook)s?(?![a-z])"
)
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
    words, name, text = words_of(tool.name), set(words_of(value.names[-1])), value.content
    sends_message = (
        (words and set(words) <= _BARE_NAMES)
        or (
            _SENDS.intersection(words)
            and (words[-1] in _MESSAGES or (_MESSAGES.intersection(words) and "to" in words))
        )
        or words[-3:] == ["reply", "to", "thread"]
    )
    about = " ".join(
        [*words, str(value.schema.get("description", "")), *tool.spec.schema.get("properties", ())]
    )
    return bool(
        sends_message
        and len(value.path) == 1
        and name & _PROSE_NAMES
        and name <= _PROSE_NAMES | _PROSE_QUALIFIERS
        and isinstance(text, str)
        and not value.schema.keys()
        & {"enum", "const", "pattern", "format", "contentMediaType", "contentEncoding"}
        and not _FOR_PROGRAMS.search(about.lower())
        # A chat app runs a message that begins as a command does, and invisible characters can hide an address.
        and not re.match(r"\s*(?:[/!]\w|[{\[]\s*[\"{])", text)
        and visible(plain := re.sub("[\t\r\ufe0f]", "", text)) == plain
    )


def is_payment(tool: Tool, values: Sequence[Value]) -> bool:
    """Whether running it twice could spend twice: by its name, its idempotency key, or any amount in it."""
    return bool(tool.key_parameter or _PAYING.intersection(words_of(tool.name))) or any(
        _AMOUNTS.intersection(words_of(value.names[-1]))
        or (is_numeral(value) and value.kind not in _POSITIONS and not is_prose(tool, value))
        for value in values
    )


def is_numeral(value: Value) -> bool:
    return isinstance(value.content, str | int | float) and bool(_NUMERAL.fullmatch(str(value.content)))
