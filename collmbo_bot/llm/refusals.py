"""What to change after a provider's refusal: the route, what is asked of the model, or one part of the prompt."""

import re
from collections.abc import Collection
from dataclasses import replace
from enum import Enum

from collmbo_bot.core.messages import AssistantMessage, Message, Prompt, ToolMessage, UserMessage
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.llm.declarations import QUOTATION, Toolset, quoted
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
_TOOL_NUMBER = re.compile(r"(?:function_declarations|functionDeclarations)\[(\d+)\]|\btools(?:\.|\[)(\d+)")
_ABOUT_STATE = re.compile("signature|thinking|reasoning|server_tool_use|srvtoolu_|encrypted.content")
NO_TOOLS = "You cannot call any tool here, whatever is said above. If a request needs one, say so."


class UnsupportedFeature(Enum):
    """Something that a model cannot do, which LiteLLM's table lacks for most local ones. Each value is for the log."""

    STREAMED_CALLS = "cannot stream while it is offered tools, so its answers will come whole"
    STREAMING = "cannot stream, so its answers will come whole"
    CALLS = "cannot call tools, so it will only chat. If the name is an alias, set LITELLM_MODEL_TYPE"


_FEATURE_WORDS = {
    # OpenAI, for some models and accounts.
    UnsupportedFeature.STREAMING: r"must be verified to stream|'stream\W+ does not support true",
    # Bedrock.
    UnsupportedFeature.STREAMED_CALLS: r"support tool use in streaming mode",
    UnsupportedFeature.CALLS: "|".join(
        [
            # Ollama, Bedrock and OpenRouter.
            r"(does not|doesn.{1,2}t|No endpoints found that) support tool(s| use)\b",
            # Gemini, and LiteLLM itself.
            r"Function calling is not (enabled|supported by)",
            r"does not support parameters: \[[^]]*'tools'",
            # vLLM and llama.cpp, started without the switch for tools.
            r"tool choice requires --enable-auto-tool-choice|tools param requires --jinja",
        ]
    ),
}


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


def unsupported_feature_in(complaint: str) -> UnsupportedFeature | None:
    return next((each for each, words in _FEATURE_WORDS.items() if re.search(words, complaint)), None)


def within(prompt: Prompt, unsupported_features: Collection[UnsupportedFeature]) -> Prompt:
    if UnsupportedFeature.STREAMING in unsupported_features:
        prompt = replace(prompt, stream=False)
    if prompt.tools and UnsupportedFeature.CALLS in unsupported_features:
        return replace(prompt, system=f"{prompt.system}\n\n{NO_TOOLS}", tools=())
    if prompt.tools and UnsupportedFeature.STREAMED_CALLS in unsupported_features:
        return replace(prompt, stream=False)
    return prompt


def blamed_tools(complaint: str, prompt: Prompt, toolset: Toolset) -> list[ToolSpec]:
    """The tools that the provider points at, by number or by name."""
    # Claude binds its thinking to all that came before, and may name the tool that has changed since.
    if re.search("signature.{1,8}thinking", complaint):
        return []
    # Google puts every declaration inside its tools[0].
    found = _TOOL_NUMBER.findall(re.sub(r"tools\[0\](?=\.function_?[dD]eclarations)", "", complaint))
    numbers = {int(google or other) for google, other in found}
    about_schema = re.search(r"schema|parameters", complaint, re.IGNORECASE)
    by_name = {
        d.name
        for alias, d in toolset.by_alias.items()
        if about_schema and f"'{alias}'" in complaint.replace("\\", "")
    }
    names = by_name or {d.name for number, d in enumerate(toolset.by_alias.values()) if number in numbers}
    return [spec for spec in prompt.tools if spec.name in names]


def fallback_prompt(complaint: str, prompt: Prompt) -> Prompt | None:
    """None when the complaint is about nothing that the prompt can do without."""
    said = [m for m in prompt.messages if isinstance(m, AssistantMessage)]
    given = [m for m in prompt.messages if not isinstance(m, AssistantMessage)]
    complaint = complaint.lower()
    if any(m.provider_state for m in said) and _ABOUT_STATE.search(complaint):
        return replace(prompt, messages=[_without_thinking(m) for m in prompt.messages])
    if any(m.media for m in given) and re.search("image|document|audio|pdf|mime|media", complaint):
        return replace(prompt, messages=[_without_media(m) for m in prompt.messages])
    if re.search("schema|grammar", complaint) and any(
        QUOTATION not in spec.description for spec in prompt.tools
    ):
        return replace(prompt, tools=[quoted(spec) for spec in prompt.tools])
    return None


def _without_thinking(message: Message) -> Message:
    return replace(message, provider_state={}) if isinstance(message, AssistantMessage) else message


def _without_media(message: Message) -> Message:
    if isinstance(message, ToolMessage) and message.media:
        line = "[Left out: this result's attachments, because your provider refused one.]"
        return ToolMessage(message.request_id, f"{message.text}\n{line}")
    return UserMessage(message.text) if isinstance(message, UserMessage) else message
