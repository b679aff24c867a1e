"""VECTOR_STORE_IDS: searches vector stores through LiteLLM."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import litellm
import litellm.vector_stores
from litellm.types.utils import LlmProviders
from litellm.utils import ProviderConfigManager

from collmbo_bot.core.modules import describe_error
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Outcome, Result, ToolSpec
from collmbo_bot.llm.startup import configure_litellm
from collmbo_bot.settings import Settings, SetupError

log = logging.getLogger(__name__)

NOTHING = "The search worked, and found nothing."
_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "What to look for.", "minLength": 1}},
    "required": ["query"],
    "additionalProperties": False,
}


class KnowledgeBase:
    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        configure_litellm()
        self._settings, self._secrets = settings, secrets
        self._provider = _checked(settings.require("vector_store_provider"))
        self.spec = ToolSpec("collmbo_search_knowledge_base", settings.vector_store_tool_description, _SCHEMA)

    def search(self, query: str) -> Result:
        stores = list(dict.fromkeys(self._settings.vector_store_ids))
        with ThreadPoolExecutor(len(stores), "search") as threads:
            searches = [threads.submit(self._passages, store, query) for store in stores]
        passages, failures = [], []
        for store, search in zip(stores, searches, strict=True):
            if error := search.exception():
                # The provider's words may quote the query, which stays out of the log.
                log.warning("The search of %s failed: %s", store, type(error).__name__)
                failures.append(
                    f"[The search of {store} failed, so it may hold more: {describe_error(error, self._secrets)}]"
                )
            else:
                passages += search.result()
        outcome = Outcome.FAILED if failures and not passages else Outcome.OK
        return Result(outcome, "\n\n".join(failures + passages) or NOTHING)

    def _passages(self, store: str, query: str) -> list[str]:
        found: Any = litellm.vector_stores.search(
            vector_store_id=store,
            query=query,
            custom_llm_provider=self._provider,
            timeout=self._settings.llm_timeout_seconds,
            aws_region_name=self._settings.environment.get("AWS_REGION_NAME"),
        )
        return [
            f"From {hit['filename']}:\n{part['text']}" if hit.get("filename") else part["text"]
            for hit in found["data"]
            for part in hit.get("content") or ()
            if part.get("text")
        ]


def _checked(provider: str) -> str:
    name, _, api = provider.partition("/")
    with suppress(ValueError):
        if ProviderConfigManager.get_provider_vector_stores_config(LlmProviders(name), api or None):
            return provider
    raise SetupError(
        f"VECTOR_STORE_PROVIDER: LiteLLM cannot search {provider!r}. Name one such as openai or bedrock."
    )
