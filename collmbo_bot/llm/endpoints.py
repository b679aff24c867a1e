"""Asks a model's own server what LiteLLM's table cannot know: the window in use, and whether it sees images."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx
from litellm.llms.custom_httpx.http_handler import get_ssl_configuration

from collmbo_bot.core.tools import Json

TIMEOUT_SECONDS = 3
# Ollama sets aside memory for the whole window, and a model's trained one can need tens of gigabytes.
OLLAMA_WINDOW = 32_768
# What LM Studio gives a model that it loads on demand.
LM_STUDIO_WINDOW = 4096
# The names under which vLLM, OpenRouter and Together, Groq, Mistral and LiteLLM's proxy list a window.
_WINDOW_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")


@dataclass(frozen=True)
class ServedModel:
    """What a server says of one model. None where it does not say."""

    window: int | None = None
    vision: bool | None = None
    thinking: bool | None = None
    # Where Ollama's own API is, which alone lets a request choose the window.
    ollama_url: str | None = None
    # The server was down or still loading, so it is worth asking again.
    unavailable: bool = False


@dataclass(frozen=True)
class Endpoint:
    """A model's own server, such as Ollama or llama.cpp."""

    url: str
    headers: Mapping[str, str]

    def describe(self, model: str, *, is_ollama: bool) -> ServedModel:
        try:
            if is_ollama:
                # A model that is not there yet may be on its way.
                return self._ollama(model) or ServedModel(unavailable=True)
            return self._compatible(model)
        except httpx.HTTPError:
            return ServedModel(unavailable=True)
        except (AttributeError, TypeError, ValueError, httpx.InvalidURL):
            # Any server may be there, with any answer.
            return ServedModel()

    @property
    def _root(self) -> str:
        return re.sub(r"(/v1|/api/chat|/api)?/*$", "", self.url)

    def _compatible(self, model: str) -> ServedModel:
        listed = self._json(f"{self.url.rstrip('/')}/models").get("data") or []
        named = [each for each in listed if each.get("id") in (model, f"{model}:latest")]
        # llama.cpp serves its one model under any name.
        entry: Json = next(iter(named or [e for e in listed if e.get("owned_by") == "llamacpp"]), {})
        if entry.get("owned_by") == "llamacpp":
            props = self._json(str(httpx.URL(f"{self._root}/props", params={"model": model})))
            window = props.get("default_generation_settings", {}).get("n_ctx")
            return ServedModel(int(window or 0) or None, props.get("modalities", {}).get("vision"))
        if entry.get("owned_by") == "organization_owner" and (
            state := self._json(f"{self._root}/api/v0/models/{model}")
        ):
            window = state.get("loaded_context_length")
            return ServedModel(
                int(window or LM_STUDIO_WINDOW), state.get("type") == "vlm", unavailable=not window
            )
        if window := next((entry[key] for key in _WINDOW_KEYS if entry.get(key)), None):
            inputs = (entry.get("architecture") or {}).get("input_modalities")
            return ServedModel(int(window), "image" in inputs if inputs else None)
        # Every name on Ollama has a tag.
        return (":" in entry.get("id", "") and self._ollama(model)) or ServedModel()

    def _ollama(self, model: str) -> ServedModel | None:
        shown = self._json(f"{self._root}/api/show", {"model": model})
        if not shown.keys() & {"model_info", "capabilities"}:
            return None
        info = shown.get("model_info") or {}
        trained = next((int(n) for key, n in info.items() if key.endswith(".context_length")), OLLAMA_WINDOW)
        chosen = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
        wanted = int(chosen[1]) if chosen else trained if shown.get("remote_host") else OLLAMA_WINDOW
        able = shown.get("capabilities")
        return ServedModel(
            min(wanted, trained), able and "vision" in able, able and "thinking" in able, self._root
        )

    def _json(self, url: str, body: Json | None = None) -> Json:
        """Return the answer, or an empty object if the server has no such route."""
        response = httpx.request(
            "POST" if body else "GET",
            url,
            json=body,
            headers=self.headers,
            timeout=TIMEOUT_SECONDS,
            verify=get_ssl_configuration(),
        )
        if response.is_server_error:
            response.raise_for_status()
        found: Any = None
        with suppress(ValueError):
            found = response.json() if response.is_success else None
        return {"data": found} if isinstance(found, list) else found or {}
