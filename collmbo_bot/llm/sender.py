"""Sends one request to a model, and picks the reader for its response."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy

import litellm

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.chat_reader import ChatReader, is_chat_response
from collmbo_bot.llm.connections import Pool, watching
from collmbo_bot.llm.litellm_accounting import has_callbacks, reporting, unrecorded
from collmbo_bot.llm.litellm_reader import LiteLlmReader
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.raw_stream import RawStream
from collmbo_bot.llm.request_templates import RequestTemplates
from collmbo_bot.llm.routes import Route


class Sender:
    """Holds the connections and the templates that all requests share."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._pool = Pool()
        self._templates = RequestTemplates()

    @contextmanager
    def send(self, request: Json, route: Route, timer: ProgressTimer) -> Iterator[ChatReader | LiteLlmReader]:
        """Send LiteLLM's arguments. The response is closed at the end."""
        may_reuse = route.provider == "openai" and not route.uses_responses and not has_callbacks()
        key = self._templates.key(request) if may_reuse else None
        with watching(raw := RawStream(timer)), ExitStack() as stack:
            if key and (template := self._templates.get(key)):
                # After any failure, LiteLLM writes the next request.
                stack.push(lambda failure, *_: self._templates.discard(key) if failure else None)
                yield ChatReader(template.send(self._pool.client, request["messages"]), timer)
                return
            messages = deepcopy(request["messages"]) if key else []
            client = {"client": self._pool.handler} if route.takes_client else {}
            response = litellm.completion(
                **request | client, **unrecorded(request), timeout=self._timeout, max_retries=0
            )
            if request.get("stream"):
                stack.enter_context(closing(response))
            if not (raw.response and is_chat_response(raw.response)):
                # When one of these providers' streams just ends, LiteLLM makes up a "stop".
                yield LiteLlmReader(response, raw, must_finish=route.is_native)
                return
            if key:
                self._templates.add(key, messages, raw.response.request)
            reader = ChatReader(raw.response, timer)
            if request.get("stream") and has_callbacks():
                stack.enter_context(reporting(response.logging_obj, reader.answer))
            yield reader

    def close(self) -> None:
        self._pool.close()
