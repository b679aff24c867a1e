"""Which arguments are a message's prose, and which calls may be repeated. What is not recognised is neither."""

import re
from collections.abc import Sequence

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import object_at
from collmbo_bot.core.visible import visible
from collmbo_bot.guard.provenance.values import ArgumentValue, word_set, words_of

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
_PROGRAMS = word_set(
    "queue sq sn kafka mqtt pubsub socket websocket arn webhook agent commit command shell terminal console sql "
    "query script code json"
)
# A chat app's command, data, or an escape that can hide an address, as invisible characters can.
_NOT_PLAIN = re.compile(r"\A\s*+(?:[/!]\w|[{\[]\s*+[\"{])|&(?:#|period|colon|commat)|\w%2[eE]\w")
_PAYING = word_set(
    "pay payment payout money fund transfer transaction wire remit withdraw refund charge donate tip order buy "
    "sell trade swap purchase checkout book renew"
)
_EDIT = "(?:create|add|update|patch|post|write|edit|append|delete|remove|move|copy|share|transition|run|exec|execute)"
_WORK = (
    "(?:file|directory|folder|document|doc|page|block|children|note|issue|comment|label|task|reaction|event|meeting"
    "|branch|pull request|entitie|relation|observation|watchlist|worklog|command|script|code|test|sql|query)"
)
# The names of tools that spend nothing by running again: jira_update_issue, files_delete, git_add.
_REPEATABLE = re.compile(
    rf"(?:\w+ )*(?:{_EDIT} (?:\w+ )?{_WORK}|{_WORK} {_EDIT})(?: (?:to|by|in|from)(?: \w+)+)?"
    r"|git(?: \w+)+|shell|bash|query"
)
# A command or a query that adds to something, or calls a service, may be a payment too.
_CUMULATIVE = frozenset({"insert", "update", "merge", "call", "curl", "wget", "http"})
_AMOUNTS = frozenset({"amount", "price", "quantity", "qty", "total", "sum", "currency"})
# A number of these kinds points at something, and spends nothing.
_POSITIONS = word_set(
    "id number line page index offset limit timeout t version priority port channel thread issue ticket phone to "
    "time date minute second duration"
)
_NUMERAL = re.compile(r"\W{0,2}\d[\d,. ]*+\w{0,4}")


def is_prose(tool: Tool, value: ArgumentValue) -> bool:
    """Whether the value is text that a person will read, in a tool that sends a message."""
    name, text = set(words_of(value.names[-1])), value.content
    return bool(
        len(value.path) == 1
        and name & _PROSE_NAMES
        and name <= _PROSE_NAMES | _PROSE_QUALIFIERS
        and isinstance(text, str)
        and sends_messages(tool)
        and _CONSTRAINTS.isdisjoint(value.schema)
        and _PROGRAMS.isdisjoint(words_of(str(value.schema.get("description", ""))))
        and not _NOT_PLAIN.search(text)
        and visible(plain := re.sub("[\t\r\ufe0f]", "", text)) == plain
    )


def sends_messages(tool: Tool) -> bool:
    words = words_of(tool.name)
    arguments = words_of(" ".join(object_at(tool.spec.schema, "properties")))
    return bool(_MESSAGE_TOOL.fullmatch(" ".join(words))) and _PROGRAMS.isdisjoint([*words, *arguments])


def may_repeat(tool: Tool, values: Sequence[ArgumentValue]) -> bool:
    """Whether it is known to spend nothing. Any other call is treated as a payment."""
    name = words_of(tool.name)
    is_known = (
        tool.hints.get("idempotentHint") is True
        or _REPEATABLE.fullmatch(" ".join(name))
        or (sends_messages(tool) and (len(name) > 1 or any(is_prose(tool, value) for value in values)))
    )
    return bool(is_known) and not (
        tool.key_parameter or _PAYING.intersection(name) or any(_may_spend(tool, value) for value in values)
    )


def _may_spend(tool: Tool, value: ArgumentValue) -> bool:
    if value.kind in _PROGRAMS | {"cmd", "statement", "arg"}:
        words = words_of(re.sub(r"(?is)\A\s*select\b[^;(]*+\Z|order by|git \w+", "", str(value.content)))
        return not (_PAYING | _AMOUNTS | _CUMULATIVE).isdisjoint(words)
    return bool(_AMOUNTS.intersection(words_of(value.names[-1]))) or (
        is_numeral(value) and value.kind not in _POSITIONS and not is_prose(tool, value)
    )


def is_numeral(value: ArgumentValue) -> bool:
    return isinstance(value.content, str | int | float) and bool(_NUMERAL.fullmatch(str(value.content)))
