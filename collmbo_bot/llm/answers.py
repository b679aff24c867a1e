"""A model's whole answer, and the message and calls that it comes to."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from collmbo_bot.core.messages import AssistantMessage, Completion, ToolRequest
from collmbo_bot.core.tools import Json
from collmbo_bot.llm.call_syntax import strict_arguments
from collmbo_bot.llm.declarations import Toolset
from collmbo_bot.llm.failures import MalformedCall
from collmbo_bot.llm.provider_state import provider_state
from collmbo_bot.llm.routes import OLLAMA, Route

# LiteLLM appends Gemini's signature to a call's id, besides giving it in a field.
_SIGNATURE_IN_ID = "__thought__"
# Claude has made these calls itself, such as those of its web search.
_PROVIDERS_CALL = "srvtoolu_"
# Reasons for ending an answer that mean that the provider broke down.
_BROKEN = re.compile("error|abort|insufficient|time_?out|cancel|fail|interrupt", re.IGNORECASE)
# Gemini's and Bedrock's reasons for dropping a call. LiteLLM reports each as a plain "stop".
_GARBLED = ("MALFORMED_", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")
_SHORTEST_CALL_TOKENS = 5


@dataclass(frozen=True)
class ModelAnswer:
    """What a reader has made of a response."""

    # In the format of Chat Completions.
    message: Json
    # Why it ended, as OpenAI would put it. LiteLLM turns the reasons that it doesn't know, and "error", into "stop".
    reason: str
    providers_reason: str
    # LiteLLM's `Usage`, and the provider's own figures.
    usage: Any
    billed: Json = field(default_factory=dict)
    # The pages that a provider lists beside the message.
    sources: Sequence[Any] = ()
    # The provider's id for it.
    id: str = ""


def read_completion(answer: ModelAnswer, route: Route, toolset: Toolset) -> Completion:
    """Return the answer without its usage, which the caller needs even if this raises."""
    message, reason = answer.message, answer.providers_reason
    if reason.upper().startswith(_GARBLED):
        raise MalformedCall(reason)
    if _BROKEN.search(reason):
        raise ConnectionError(f"The answer ended with the reason {reason!r}.")
    cut_short = answer.reason in ("length", "content_filter")
    calls = [c for c in message["tool_calls"] if not c["id"].startswith(_PROVIDERS_CALL)]
    if cut_short:
        # The last call may have lost some of its arguments, and still parse.
        del calls[-1:]
    requests: dict[str, ToolRequest] = {}
    parts = [(call, each) for call in calls for each in strict_arguments(call["function"]["arguments"])]
    for call, arguments in parts:
        id = call["id"].partition(_SIGNATURE_IN_ID)[0]
        id = id if id and id not in requests else f"call_{uuid.uuid4().hex[:24]}"
        was_joined = sum(each is call for each, _ in parts) > 1
        requests[id] = toolset.incoming(
            ToolRequest(id, call["function"]["name"], arguments, was_joined=was_joined)
        )
    is_blank = not (requests or cut_short or message.get("content") or message.get("reasoning_content"))
    if is_blank and route.provider == OLLAMA and answer.usage.completion_tokens >= _SHORTEST_CALL_TOKENS:
        raise MalformedCall("Ollama dropped what the model wrote, as it does a call that it cannot read.")
    state = provider_state(message, [call for call, _ in parts], route)
    said = AssistantMessage(message.get("content") or "", tuple(requests.values()), state)
    return Completion(said, cut_short=cut_short)
