"""What a provider wants back with its message: thinking and signatures, in whatever form they take."""

import json
from typing import Any

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.routes import Route

# The fields of OpenAI's own deltas, which the bot writes itself or which only go one way.
_OPENAI_FIELDS = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio")
_JOINED_BY_LITELLM = ("thinking_blocks", "reasoning_items")
LITELLM_FIELDS = (*_JOINED_BY_LITELLM, "provider_specific_fields")
_MESSAGE_FIELDS = {*_OPENAI_FIELDS, *LITELLM_FIELDS, "index", "images"}
# Of the fields that LiteLLM fills from a provider's own API, those that it reads again.
_READ_AGAIN = (
    *("thought_signatures", "server_side_tool_invocations", "phase"),
    # Claude's own tools, such as its web search.
    *("server_tool_calls", "web_search_results", "tool_results"),
)


def extra_fields(deltas: list[Json], known: set[str] = _MESSAGE_FIELDS) -> Json:
    """Return the fields that a message's or a call's deltas have beyond OpenAI's, whatever their names."""
    extras = [{k: v for k, v in delta.items() if k not in known and v is not None} for delta in deltas]
    return dict(_joined(extras)) if any(extras) else {}


def _joined(pieces: list[Any]) -> Any:
    """Return the value that a stream sent in these pieces."""
    if all(isinstance(piece, str) for piece in pieces):
        # A label, such as a type or a format, comes whole with every piece.
        return pieces[0] if len(set(pieces)) == 1 else "".join(pieces)
    if all(isinstance(piece, dict) for piece in pieces):
        keys = dict.fromkeys(key for piece in pieces for key in piece)
        return {key: _joined([p[key] for p in pieces if p.get(key) is not None] or [None]) for key in keys}
    if all(isinstance(piece, list) for piece in pieces):
        items: list[list[Any]] = []
        for piece in pieces:
            for place, item in enumerate(piece):
                if items and not place and _continues(items[-1], item):
                    items[-1].append(item)
                else:
                    items.append([item])
        return [_joined(item) for item in items]
    return pieces[-1]


def _continues(earlier: list[Any], item: Any) -> bool:
    """Whether a list's item is the next piece of the one before. Encrypted data comes whole."""
    first, last = earlier[0], earlier[-1]
    return (
        isinstance(item, dict)
        and isinstance(first, dict)
        and "index" in item
        and not (last.get("data") or last.get("signature"))
        and all(item.get(key) in (None, first.get(key)) for key in ("index", "type", "id"))
    )


def provider_state(message: Json, calls: list[Json], route: Route) -> Json:
    """Return what to store with the message, to go back with it to this model alone."""
    # LiteLLM joins these itself, and puts them where it will look for them again.
    kept = {key: value for key in _JOINED_BY_LITELLM if (value := message.get(key))}
    own = message.get("provider_specific_fields") or {}
    if read_again := {key: own[key] for key in _READ_AGAIN if own.get(key)}:
        kept["provider_specific_fields"] = read_again
    kept = message.get("extra_fields", {}) | kept
    if calls and not kept and (reasoning := message.get("reasoning_content")):
        kept["reasoning_content"] = reasoning
    on_calls = [call["extra_fields"] for call in calls]
    if not kept and not any(on_calls):
        return {}
    found = {"model": route.name, "message": kept, "call_fields": on_calls}
    state: Json = json.loads(json.dumps(found, default=dict))
    return state
