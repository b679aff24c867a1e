"""How services that copy Chat Completions differ from OpenAI. The model's name picks the service."""

import json
import re
from itertools import pairwise

from tests.fakes.models import wire
from tests.fakes.models.wire import require

SIGNED = {"google": {"thought_signature": wire.signature("google", "")}}
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class OpenAi:
    # The fields that a message may have beyond OpenAI's.
    takes = frozenset()
    usage = {}  # noqa: RUF012

    def check(self, message):
        """Refuse an assistant message that lacks what the service wants back."""

    def check_order(self, roles):
        pass

    def deltas(self, step):
        """The deltas that come before the text."""
        return []

    def on_call(self, index):
        return {}

    def without_own_parameters(self, body):
        return body


class Cerebras(OpenAi):
    """It writes a field that it refuses to read."""

    def deltas(self, step):
        return [{"reasoning_content": half} for half in wire.halves(step.thinking)]


class DeepSeek(Cerebras):
    takes = frozenset({"reasoning_content"})

    def check(self, message):
        complaint = "The `reasoning_content` in the thinking mode must be passed back to the API."
        require("reasoning_content" in message, complaint)


class Gemini(OpenAi):
    """Of parallel calls, only the first is signed."""

    def check(self, message):
        for call in message.get("tool_calls", [])[:1]:
            require(
                call.get("extra_content") in (SIGNED, UNSIGNED),
                "Function call is missing a thought_signature.",
            )

    def on_call(self, index):
        return {} if index else {"extra_content": SIGNED}


class OpenRouter(OpenAi):
    takes = frozenset({"reasoning", "reasoning_details"})
    usage = {"cost": 0.0123, "is_byok": False}  # noqa: RUF012

    def without_own_parameters(self, body):
        return json.loads(
            json.dumps(body), object_pairs_hook=lambda p: {k: v for k, v in p if k != "cache_control"}
        )

    def check(self, message):
        for detail in message.get("reasoning_details") or [{}] * bool(message.get("tool_calls")):
            signed = wire.signature("openrouter", detail.get("text"))
            require(detail.get("signature") == signed, "Invalid `signature` in `thinking` block")

    def deltas(self, step):
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        for half in wire.halves(step.thinking):
            yield {"reasoning": half, "reasoning_details": [detail | {"text": half, "signature": ""}]}
        signed = wire.signature("openrouter", step.thinking)
        yield {"reasoning": None, "reasoning_details": [detail | {"signature": signed}]}


class Mistral(OpenAi):
    """Its rules hold wherever its models run, and LM Studio adds one."""

    def check(self, message):
        complaint = "Invalid 'content': 'content' field must be a string or an array of objects."
        require(message.get("content") is not None, complaint)
        for call in message.get("tool_calls", []):
            complaint = f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
            require(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]), complaint)

    def check_order(self, roles):
        require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")


def habits(model):
    starts = {"deepseek": DeepSeek, "zai-glm": Cerebras, "gemini": Gemini, "anthropic/": OpenRouter}
    starts["devstral"] = Mistral
    return next((kind for start, kind in starts.items() if model.startswith(start)), OpenAi)()
