"""Rewrites the events of a Chat Completions stream as OpenAI would have sent them, where LiteLLM would misread them."""

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.plain_content import flatten


def reported_error(event: Json, *, is_named_error: bool) -> Json | None:
    """Return the error that an event reports in another place than OpenAI's, and that LiteLLM would pass over."""
    if event.get("error") or event.get("type") == "error":
        return None
    if is_named_error or event.get("object") == "error":
        return event
    error = (event.get("choices") or [{}])[0].get("error")
    return error if not error or isinstance(error, dict) else {"message": str(error)}


def mend_choice(choice: Json, *, is_first: bool) -> bool:
    """Mend it in place, and return whether it changed. `is_first`: the stream has had no text or call so far."""
    is_missing = not isinstance(choice.get("delta"), dict)
    if is_missing:
        # After deltas, a whole message only repeats them.
        choice["delta"] = (is_first and choice.get("message")) or {}
    return any([is_missing, flatten(choice["delta"]), _mend_calls(choice["delta"])])


def _mend_calls(delta: Json) -> bool:
    calls = delta.get("tool_calls") or []
    if not calls and any((delta.get("function_call") or {}).values()):
        delta["tool_calls"] = [{"index": 0, "type": "function", "function": delta.pop("function_call")}]
        return True
    bent = [call for call in calls if not call.get("function") or isinstance(call.get("id"), int)]
    for call in bent:
        call["function"] = call.get("function") or {"arguments": ""}
        call["id"] = str(call["id"]) if call.get("id") else None
    return bool(bent)
