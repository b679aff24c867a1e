"""When an endpoint's refusal says how it differs from what was assumed, the route that allows for that."""

import re
from dataclasses import replace

from collmbo_bot.llm.failures import Failure, FailureKind
from collmbo_bot.llm.message_rules import rules_in
from collmbo_bot.llm.routes import Route, over_responses

# OpenAI, vLLM and OpenRouter; llama.cpp; LM Studio; Anthropic.
_WINDOW = re.compile(
    r"(?:maximum context length is|available context size \(|n_ctx\W{1,4}"
    r"|context length of only|tokens >) ?(\d{4,})"
)
_UNWANTED = "unsupported|(not|n.{1,2}t) support|unknown|unrecognized|not (permitted|allowed)|deprecated"
# A request still means the same without these.
_ADDED = ("stream_options", "citations", "cache_control")
_OPTIONAL = (*_ADDED, "temperature", "reasoning_effort")


def changed_route(route: Route, failure: Failure) -> tuple[Route, str] | None:
    """Return the new route, and for the log what it turns out that the endpoint does."""
    said = failure.detail
    if failure.kind is FailureKind.TOO_LONG:
        if (window := _WINDOW.search(said)) and int(window[1]) < route.window:
            return replace(route, window=int(window[1])), f"has a window of {window[1]} tokens"
        return None
    if failure.kind is FailureKind.MISSING and route.uses_responses and route.chat_options is not None:
        chat = {
            **route.chat_options,
            "reasoning_effort": "none",
            "allowed_openai_params": ["reasoning_effort"],
        }
        return replace(route, options=chat, chat_options=None), "has no Responses API, so it will not reason"
    return _after_refusal(route, said) if failure.kind is FailureKind.REFUSED else None


def _after_refusal(route: Route, said: str) -> tuple[Route, str] | None:
    options = dict(route.options)
    if "v1/responses" in said and route.provider in ("openai", "azure") and not route.uses_responses:
        if options.get("reasoning_effort") == "none":
            return None
        return over_responses(route, or_chat=True), "takes tools only in the Responses API"
    if "max_completion_tokens" in said and "max_tokens" in options:
        options["max_completion_tokens"] = options.pop("max_tokens")
        return replace(route, options=options), "takes max_completion_tokens"
    sent = {*options, *_ADDED} - route.refused if re.search(_UNWANTED, said, re.IGNORECASE) else ()
    if name := next((each for each in _OPTIONAL if each in sent and each in said.lower()), None):
        return replace(route, refused=route.refused | {name}), f"refuses {name}, so that is left out"
    # With a provider's own API, LiteLLM sees to its rules.
    rules = () if route.is_native else rules_in(said)
    if rule := next((each for each in rules if each not in route.message_rules), None):
        return replace(route, message_rules=route.message_rules | {rule}), rule.value
    return None
