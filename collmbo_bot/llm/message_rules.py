"""Rules for messages that some compatible endpoints have and OpenAI does not. Only a refusal tells."""

import hashlib
import re
from collections.abc import Collection, Iterator
from enum import Enum

from collmbo_bot.core.tools import Json

# Google documents this for a call that Gemini did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
MESSAGE_FIELDS = ("role", "content", "tool_calls", "tool_call_id")
CALL_FIELDS = ("id", "type", "function")


class MessageRule(Enum):
    """A demand that an endpoint makes of messages. Each value is for the log."""

    REASONING = "wants reasoning with every answer"
    SIGNATURES = "wants a signature with every round of calls"
    CONTENT = "wants text with every call"
    SHORT_IDS = "wants ids of nine letters or digits"
    ANSWER_AFTER_RESULTS = "wants an answer after every round of results"
    NO_EXTRA_FIELDS = "refuses its own extra fields"


_WORDS = {
    # DeepSeek and Kimi.
    MessageRule.REASONING: "reasoning_content.{0,40}(must be passed back|is missing)|Missing .reasoning_content",
    MessageRule.SIGNATURES: "missing a .?thought_signature",
    # LM Studio, Ollama and servers built on Pydantic.
    MessageRule.CONTENT: r"content\W+ field must be|content type: <nil>|content.{0,60}(valid string|required)",
    # Mistral's models, wherever they run.
    MessageRule.SHORT_IDS: "with a length of 9",
    MessageRule.ANSWER_AFTER_RESULTS: r"role \W+user\W+ after role \W+tool",
    # Groq, Cerebras and Mistral.
    MessageRule.NO_EXTRA_FIELDS: r"(?s)^(?=.*messages\W{1,4}\d).*"
    r"(is unsupported|unknown (parameter|field)|extra inputs|properties are not allowed)",
}


def rules_in(complaint: str) -> Iterator[MessageRule]:
    return (rule for rule, words in _WORDS.items() if re.search(words, complaint, re.IGNORECASE))


def keeping_to(rules: Collection[MessageRule], messages: list[Json]) -> list[Json]:
    """Return Chat Completions messages that keep to the rules."""
    if not rules:
        return messages
    kept: list[Json] = []
    for message in messages:
        after_results = kept and kept[-1]["role"] == "tool" and message["role"] == "user"
        if after_results and MessageRule.ANSWER_AFTER_RESULTS in rules:
            kept.append(_answer({"role": "assistant", "content": "(I have the results.)"}, rules))
        if message["role"] == "tool" and MessageRule.SHORT_IDS in rules:
            kept.append(message | {"tool_call_id": _short(message["tool_call_id"])})
        else:
            kept.append(_answer(message, rules) if message["role"] == "assistant" else message)
    return kept


def _answer(message: Json, rules: Collection[MessageRule]) -> Json:
    message, calls = dict(message), message.get("tool_calls", [])
    if MessageRule.NO_EXTRA_FIELDS in rules:
        message = {key: message[key] for key in MESSAGE_FIELDS if key in message}
        calls = [{key: call[key] for key in CALL_FIELDS} for call in calls]
    if MessageRule.REASONING in rules:
        # For an answer that another model wrote, or that is only in Slack. Kimi refuses an empty one.
        message["reasoning_content"] = message.get("reasoning_content") or " "
    if MessageRule.CONTENT in rules:
        message.setdefault("content", "")
    if MessageRule.SIGNATURES in rules:
        calls = [{"extra_content": _NO_SIGNATURE} | call for call in calls[:1]] + calls[1:]
    if MessageRule.SHORT_IDS in rules:
        calls = [call | {"id": _short(call["id"])} for call in calls]
    return message | ({"tool_calls": calls} if calls else {})


def _short(id: str) -> str:
    return hashlib.sha256(id.encode()).hexdigest()[:9]
