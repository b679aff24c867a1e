"""One configured model: who serves it, what it can do, and what it costs."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import litellm
from litellm.exceptions import BadRequestError, UnsupportedParamsError
from litellm.litellm_core_utils.get_supported_openai_params import get_supported_openai_params
from litellm.responses.bridge_check import responses_api_bridge_check
from litellm.utils import get_optional_params, validate_environment

from collmbo_bot.core.messages import Usage
from collmbo_bot.llm.dialects import OPENAI, Dialect, dialect_of
from collmbo_bot.settings import Settings, SetupError

UNKNOWN_WINDOW = 128_000
# Roles, profiles and managed identities stand in for a key, and only a request can tell.
_KEYLESS = ("bedrock", "sagemaker", "vertex_ai", "azure")
_RESPONSES = "openai/responses/"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Route:
    name: str
    provider: str
    dialect: Dialect
    # LiteLLM's entry for the real model, and the name that found it. Empty for one that it doesn't know.
    facts: Mapping[str, Any]
    real_name: str
    # The settings that go with every request.
    options: Mapping[str, Any]
    can_forbid_calls: bool

    @property
    def input_tokens(self) -> int:
        window = self.facts.get("max_input_tokens") or UNKNOWN_WINDOW
        answer = self.options.get("max_tokens") or min(
            self.facts.get("max_output_tokens") or 8192, window // 4
        )
        return int(max(window - answer, window // 2))

    @property
    def is_openai(self) -> bool:
        return self.provider in ("openai", "azure") and self.dialect is OPENAI

    @property
    def is_native(self) -> bool:
        """LiteLLM speaks to the provider itself, in the provider's own terms."""
        return self.provider in ("anthropic", "gemini", "vertex_ai", "bedrock")

    @property
    def takes_client(self) -> bool:
        """With each call. The OpenAI SDK gets LiteLLM's `client_session` instead."""
        return self.is_native or self.options.get("model", "").startswith(_RESPONSES)

    @property
    def marks_cache(self) -> bool:
        return self.dialect.cache_points and bool(self.facts.get("supports_prompt_caching"))

    @property
    def has_price(self) -> bool:
        return any(self.facts.get(key) for key in ("input_cost_per_token", "tiered_pricing"))

    def takes(self, mime_type: str) -> bool:
        if mime_type in ("audio/wav", "audio/mpeg", "audio/mp3"):
            return bool(self.facts.get("supports_audio_input"))
        if mime_type == "application/pdf":
            return bool(self.facts.get("supports_pdf_input"))
        return mime_type in self.dialect.image_types and bool(self.facts.get("supports_vision"))

    def usage(self, reported: Any) -> Usage:
        if reported is None:
            return Usage()
        dollars = 0.0
        # LiteLLM raises a bare Exception for a model that has no price.
        with suppress(Exception):
            dollars = sum(litellm.cost_per_token(model=self.real_name, usage_object=reported))
        return Usage(reported.prompt_tokens or 0, reported.completion_tokens or 0, dollars)


def find_routes(settings: Settings) -> list[Route]:
    """The model, then its fallbacks."""
    first = _route("LLM_MODEL", settings.require("llm_model"), settings.litellm_model_type, settings)
    return [
        first,
        *(_route("LLM_FALLBACK_MODELS", name, None, settings) for name in settings.llm_fallback_models),
    ]


def _route(setting: str, name: str, real_name: str | None, settings: Settings) -> Route:
    # Offered any tool, LiteLLM's older way to Ollama forces every answer into JSON.
    name = re.sub("^ollama/", "ollama_chat/", name)
    try:
        model, provider, *_ = litellm.get_llm_provider(name)
    except BadRequestError:
        advice = "Write it as provider/model, such as openai/gpt-5.5."
        raise SetupError(f"{setting}: LiteLLM cannot tell who serves {name!r}. {advice}") from None
    missing = [key for key in validate_environment(name)["missing_keys"] if key.endswith("API_KEY")]
    if missing and not provider.startswith(_KEYLESS):
        keys = " or ".join(sorted(missing))
        raise SetupError(
            f"{keys} is not set, and {setting} needs it for {name}. Put it in .env or the environment."
        )
    priced_name, facts = (
        _facts(real_name, f"{provider}/{real_name}", name)
        if real_name
        else _facts(name, name.replace("/responses/", "/"))
    )
    if not facts:
        advice = "Name the real model in LITELLM_MODEL_TYPE."
        log.warning(
            "LiteLLM doesn't know %s: assuming %d tokens, text only. %s", name, UNKNOWN_WINDOW, advice
        )
    options: dict[str, Any] = {"base_model": priced_name} if real_name and facts else {}
    for key, value in (("temperature", settings.llm_temperature), ("max_tokens", settings.llm_max_tokens)):
        if value is not None and _accepts(model, provider, {key: value}):
            options[key] = value
    if provider == "openai":
        options |= _responses_options(model, facts)
    if dropped := settings.litellm_drop_params:
        options["additional_drop_params"] = list(dropped)
    supported = get_supported_openai_params(model, provider) or ()
    can_forbid_calls = "tool_choice" in set(supported) - set(dropped) and provider != "bedrock"
    return Route(name, provider, dialect_of(real_name or name), facts, priced_name, options, can_forbid_calls)


def _responses_options(model: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    """For a model that LiteLLM would send to OpenAI's Responses API once it is offered a tool."""
    tool = {"type": "function", "function": {"name": "tool"}}
    bridge, model = responses_api_bridge_check(model, "openai", tools=[tool])
    if bridge.get("mode") != "responses":
        return {}
    # That API alone stores each conversation unless told not to. Thinking then has to travel with it.
    unstored = {"store": False, "include": ["reasoning.encrypted_content"]}
    return {"model": _RESPONSES + model} | (
        {"extra_body": unstored} if facts.get("supports_reasoning") else {}
    )


def _facts(*names: str) -> tuple[str, Mapping[str, Any]]:
    for name in names:
        # A bare Exception again, for a model that is not in its table.
        with suppress(Exception):
            if (facts := litellm.get_model_info(name)).get("max_input_tokens"):
                return name, facts
    return names[0], {}


def _accepts(model: str, provider: str, option: dict[str, Any]) -> bool:
    try:
        get_optional_params(model=model, custom_llm_provider=provider, **option)
    except UnsupportedParamsError:
        log.warning("%s does not take %s, so that is not sent to it.", model, option)
        return False
    return True
