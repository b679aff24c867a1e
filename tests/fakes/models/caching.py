"""What a prompt cache could serve of the requests that a stand-in has received."""

import json
from bisect import bisect_left

# Each provider's names for the tools, the system prompt and the messages, in the order in which they are cached.
_PARTS = (
    *("tools", "toolConfig"),
    *("system", "system_instruction", "systemInstruction", "instructions"),
    *("messages", "contents", "input"),
)


def prompt_text(request):
    """Return the request's tools and then its messages, as they were sent, without the marks for caching."""
    parts = (_unmarked(request.body[name]) for name in _PARTS if name in request.body)
    # Without the brackets that close the last message, which the next request may go on with.
    return "".join(json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in parts).rstrip(
        ']}"'
    )


def fresh_characters(requests):
    """Return how many characters lie past the longest prefix that an earlier request had, and how many in all."""
    texts = [prompt_text(request) for request in requests]
    cached = sum(
        max((_shared_length(text, earlier) for earlier in texts[:n]), default=0)
        for n, text in enumerate(texts)
    )
    total = sum(map(len, texts))
    return total - cached, total


def is_request_for_summary(request):
    return "replaced by your notes" in request.messages[-1].text


def _shared_length(text, other):
    return bisect_left(range(len(text)), True, key=lambda n: not other.startswith(text[: n + 1]))


def _unmarked(value):
    if isinstance(value, list):
        return [_unmarked(each) for each in value if not (isinstance(each, dict) and "cachePoint" in each)]
    if isinstance(value, dict):
        return {key: _unmarked(each) for key, each in value.items() if key != "cache_control"}
    return value
