"""One configured model: who serves it, what it can do, and what it costs."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import litellm
from litellm.exceptions import BadRequestError
from litellm.litellm_core_utils.get_supported_openai_params import get_supported_openai_params
from litellm.responses.bridge_check import responses_api_bridge_check
from litellm.secret_managers.main import get_secret_str
from litellm.utils import get_optional_params, validate_environment

from collmbo_bot.core.messages import Usage
from collmbo_bot.llm.dialects import CLAUDE, OPENAI, Dialect, dialect_of
from collmbo_bot.llm.endpoints import OLLAMA_WINDOW, Endpoint, ServedModel
from collmbo_bot.llm.message_rules import MessageRule
from collmbo_bot.settings import Settings, SetupError

UNKNOWN_WINDOW = 128_000
# Roles, profiles and managed identities stand in for a key, and only a request can tell.
_KEYLESS = ("bedrock", "sagemaker", "vertex_ai", "azure")
OLLAMA = "ollama_chat"
# Behind these, any model may run with any window, so the server is asked. Each has its default address.
_ASKED = {
    OLLAMA: "http://localhost:11434",
    "openrouter": "https://openrouter.ai/api/v1",
    "llamafile": "http://127.0.0.1:8080/v1",
    **dict.fromkeys(["openai", "openai_like", "hosted_vllm", "lm_studio", "litellm_proxy"]),
}
# Their models have the same window through any gateway.
_HOSTED = ("openai", "anthropic", "gemini", "openrouter")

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
    # In tokens.
    window: int
    # Set if the server could not say what it runs, so that the route can be found again.
    ask_again_with: Settings | None = field(default=None, repr=False)
    # The options to go back to if the endpoint turns out to have no Responses API.
    chat_options: Mapping[str, Any] | None = None
    # The rest is learnt from refusals.
    refused: frozenset[str] = frozenset()
    message_rules: frozenset[MessageRule] = frozenset()

    @property
    def input_tokens(self) -> int:
        answer = self.options.get("max_tokens") or self.options.get("max_completion_tokens")
        answer = answer or min(self.facts.get("max_output_tokens") or 8192, self.window // 4)
        return int(max(self.window - answer, self.window // 2))

    @property
    def uses_responses(self) -> bool:
        return "/responses/" in self.options.get("model", "")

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
        return self.is_native or (self.uses_responses and self.provider == "openai")

    @property
    def marks_cache(self) -> bool:
        takes_marks = self.dialect.cache_points and "cache_control" not in self.refused
        return takes_marks and bool(self.facts.get("supports_prompt_caching"))

    @property
    def has_price(self) -> bool:
        priced = any(self.facts.get(key) for key in ("input_cost_per_token", "tiered_pricing"))
        # OpenRouter names the cost with each answer.
        return priced or self.provider == "openrouter"

    def takes(self, mime_type: str) -> bool:
        if mime_type in ("audio/wav", "audio/mpeg", "audio/mp3"):
            return bool(self.facts.get("supports_audio_input"))
        if mime_type == "application/pdf":
            return bool(self.facts.get("supports_pdf_input"))
        return mime_type in self.dialect.image_types and bool(self.facts.get("supports_vision"))

    def usage(self, reported: Any, billed: Mapping[str, Any]) -> Usage:
        """Count what LiteLLM `reported`. The provider's own figures, `billed`, may name the cost."""
        if reported is None:
            return Usage()
        dollars = billed.get("cost")
        if isinstance(dollars, int | float) and dollars >= 0:
            # With the operator's own key behind OpenRouter, the cost is only OpenRouter's fee.
            upstream = billed.get("is_byok") and (billed.get("cost_details") or {}).get(
                "upstream_inference_cost"
            )
            dollars += upstream or 0
        else:
            dollars = 0.0
            # LiteLLM raises a bare Exception for a model that has no price.
            with suppress(Exception):
                dollars = sum(litellm.cost_per_token(model=self.real_name, usage_object=reported))
        # LiteLLM puts every provider's count here, and includes it in `prompt_tokens`.
        cached = getattr(reported.prompt_tokens_details, "cached_tokens", None) or 0
        return Usage(
            reported.prompt_tokens or 0, reported.completion_tokens or 0, dollars, cached_tokens=cached
        )


def find_routes(settings: Settings) -> list[Route]:
    """The model, then its fallbacks."""
    fallbacks = map(settings.for_model, settings.llm_fallback_models)
    return [find_route(settings), *(find_route(each, "LLM_FALLBACK_MODELS") for each in fallbacks)]


def find_route(settings: Settings, setting: str = "LLM_MODEL") -> Route:
    # Offered any tool, LiteLLM's older way to Ollama forces every answer into JSON.
    name = re.sub("^ollama/", "ollama_chat/", settings.require("llm_model"))
    alias_of, extra = settings.litellm_model_type, dict(settings.llm_extra_params or {})
    model, provider = _provider(name, setting, has_key="api_key" in extra)
    real_name, facts = _facts(*([alias_of, f"{provider}/{alias_of}"] if alias_of else []), *_names(name))
    endpoint = _endpoint(provider, facts, extra)
    served = endpoint.describe(model, is_ollama=provider == OLLAMA) if endpoint else ServedModel()
    options: dict[str, Any] = {"base_model": real_name} if alias_of and facts else {}
    if served.ollama_url and provider != OLLAMA:
        provider = OLLAMA
        options |= {"model": f"{OLLAMA}/{model}", "api_base": served.ollama_url}
        options |= {"extra_headers": dict(endpoint.headers)} if endpoint else {}
    window = settings.llm_context_tokens or served.window
    if provider == OLLAMA:
        window = options["num_ctx"] = extra.get("num_ctx") or window or OLLAMA_WINDOW
        # Or it would drop the oldest messages of a prompt that is too long, and not say so.
        options["extra_body"] = {"truncate": False}
        # About a model that is not in its table, LiteLLM would ask Ollama again and again.
        litellm.model_cost.setdefault(f"{OLLAMA}/{model}", {"litellm_provider": OLLAMA, "mode": "chat"})
    if not (window := window or facts.get("max_input_tokens")):
        advice = "Name the real model in LITELLM_MODEL_TYPE, or set LLM_CONTEXT_TOKENS."
        log.warning(
            "LiteLLM doesn't know %s: assuming %d tokens, text only. %s", name, UNKNOWN_WINDOW, advice
        )
    window, dialect = int(window or UNKNOWN_WINDOW), dialect_of(alias_of or name)
    if provider == "bedrock" and dialect is CLAUDE and facts.get("max_output_tokens"):
        # Unless told otherwise, Bedrock cuts Claude's answers at 4,096 tokens.
        options["max_tokens"] = min(facts["max_output_tokens"], window // 4)
    options |= _sampling(settings, model, provider, can_think=served.thinking, is_known=bool(facts))
    if dropped := settings.litellm_drop_params:
        options["additional_drop_params"] = list(dropped)
    supported = get_supported_openai_params(model, provider) or ()
    route = Route(
        name,
        provider,
        dialect,
        {**facts, **({} if served.vision is None else {"supports_vision": served.vision})},
        real_name,
        _merged(options, extra),
        can_forbid_calls="tool_choice" in set(supported) - set(dropped) and provider != "bedrock",
        window=window,
        ask_again_with=settings if served.unavailable else None,
    )
    if not _needs_responses(route, model):
        return route
    behind_gateway = provider == "openai" and _base_url(provider, extra) is not None
    return over_responses(route, or_chat=behind_gateway and "responses/" not in name)


def over_responses(route: Route, *, or_chat: bool) -> Route:
    """Return the route through the Responses API. `or_chat` is for an endpoint that may lack that."""
    model = re.sub(f"^({route.provider}/)?(responses/)?", "", route.name)
    # That API alone stores each conversation unless told not to. Thinking then has to travel with it.
    thinks = route.facts.get("supports_reasoning") or not route.facts
    unstored = {"store": False} | ({"include": ["reasoning.encrypted_content"]} if thinks else {})
    options = _merged({"model": f"{route.provider}/responses/{model}", "extra_body": unstored}, route.options)
    if (search := options.pop("web_search_options", None)) is not None:
        # There, a search is a tool.
        options["tools"] = [*options.get("tools", []), {"type": "web_search", **search}]
    return replace(route, options=options, chat_options=route.options if or_chat else None)


def _provider(name: str, setting: str, *, has_key: bool) -> tuple[str, str]:
    """Return the model's name at its provider, and the provider."""
    try:
        model, provider, *_ = litellm.get_llm_provider(name)
    except BadRequestError:
        advice = "Write it as provider/model, such as openai/gpt-5.5."
        raise SetupError(f"{setting}: LiteLLM cannot tell who serves {name!r}. {advice}") from None
    missing = [key for key in validate_environment(name)["missing_keys"] if key.endswith("API_KEY")]
    if missing and not has_key and not provider.startswith(_KEYLESS):
        keys = " or ".join(sorted(missing))
        raise SetupError(
            f"{keys} is not set, and {setting} needs it for {name}. Put it in .env or the environment."
        )
    return model, provider


def _names(name: str) -> list[str]:
    """Return the names that LiteLLM's table may have for a model: its own, then its maker's."""
    provider, _, model = name.replace("/responses/", "/").partition("/")
    if provider == OLLAMA:
        # LiteLLM would ask the server, for the trained window and not the one in use.
        return []
    if provider not in _ASKED or not model:
        return [name, f"{provider}/{model}"]
    # Such as OpenRouter's anthropic/claude-sonnet-4.6:online.
    made = re.sub("^google/", "gemini/", model.partition(":")[0])
    hosted = re.match("(openai/)?(gpt-\\d|o\\d)|(anthropic/)?claude|(gemini/)?gemini", made)
    return [name, f"{provider}/{model}", *([made, made.replace(".", "-")] if hosted else [])]


def _base_url(provider: str, extra: Mapping[str, Any]) -> str | None:
    """Return where requests go, from the same variables as LiteLLM."""
    own = get_secret_str("OPENAI_BASE_URL") if provider == "openai" else None
    return extra.get("api_base") or own or _variable(provider, "API_BASE") or _ASKED.get(provider)


def _variable(provider: str, name: str) -> str | None:
    return get_secret_str(f"{provider.removesuffix('_chat').upper()}_{name}")


def _endpoint(provider: str, facts: Mapping[str, Any], extra: Mapping[str, Any]) -> Endpoint | None:
    """Return the server to ask about the model, unless the table's word is enough."""
    is_hosted = provider != OLLAMA and facts.get("litellm_provider") in _HOSTED
    if provider not in _ASKED or is_hosted or not (url := _base_url(provider, extra)):
        return None
    key = extra.get("api_key") or _variable(provider, "API_KEY")
    return Endpoint(url, ({"Authorization": f"Bearer {key}"} if key else {}) | extra.get("extra_headers", {}))


def _sampling(
    settings: Settings, model: str, provider: str, *, can_think: bool | None, is_known: bool
) -> dict[str, Any]:
    """Return those of the operator's settings that the model takes, together."""
    wanted: dict[str, Any] = {
        "reasoning_effort": None if can_think is False else settings.llm_reasoning_effort,
        "temperature": settings.llm_temperature,
        "max_tokens": settings.llm_max_tokens,
    }
    # Of a model that LiteLLM doesn't know, only the server can say whether it takes an effort.
    is_open = wanted["reasoning_effort"] and not is_known and provider != OLLAMA
    taken: dict[str, Any] = {"allowed_openai_params": ["reasoning_effort"]} if is_open else {}
    for key, value in wanted.items():
        if value is None:
            continue
        try:
            get_optional_params(model=model, custom_llm_provider=provider, **taken, **{key: value})
            taken[key] = value
        except BadRequestError:
            log.warning("%s does not take %s=%s, so that is not sent to it.", model, key, value)
    return taken


def _needs_responses(route: Route, model: str) -> bool:
    """Whether OpenAI's model takes the bot's tools, or the operator's, only in the Responses API."""
    if route.provider not in ("openai", "azure"):
        return False
    searches = "web_search_options" in route.options and "search" not in model
    if (searches or route.options.get("tools")) and route.facts.get("litellm_provider") in (
        "openai",
        "azure",
    ):
        return True
    tools = [{"type": "function", "function": {"name": "tool"}}]
    effort = route.options.get("reasoning_effort")
    return any(
        responses_api_bridge_check(each, route.provider, tools=tools, reasoning_effort=effort)[0].get("mode")
        == "responses"
        for each in {model, route.real_name.rpartition("/")[2]}
    )


def _merged(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    """Return both sets of options. The second wins, but adds to an object such as `extra_body`."""
    nested = [key for key in ours if isinstance(ours[key], dict) and isinstance(theirs.get(key), dict)]
    return {**ours, **theirs, **{key: ours[key] | theirs[key] for key in nested}}


def _facts(*names: str) -> tuple[str, Mapping[str, Any]]:
    for name in names:
        # A bare Exception again, for a model that is not in its table.
        with suppress(Exception):
            if (facts := litellm.get_model_info(name)).get("max_input_tokens"):
                return name, facts
    return next(iter(names), ""), {}
