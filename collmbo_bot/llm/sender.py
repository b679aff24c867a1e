"""Sends one request to a model, and picks the reader for its response."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any

import litellm

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.chat_reader import ChatReader, is_chat_response
from collmbo_bot.llm.connections import Pool, watching
from collmbo_bot.llm.litellm_accounting import has_callbacks, report_delta, reporting, unrecorded
from collmbo_bot.llm.litellm_reader import LiteLlmReader
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.raw_stream import RawStream
from collmbo_bot.llm.request_templates import RequestTemplates
from collmbo_bot.llm.routes import Route


class RequestSender:
    """Holds the connections and the templates that all requests share."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._pool = Pool()
        self._templates = RequestTemplates()
        # The models whose servers have said why a text ended. Some never do.
        self._giving_reasons: set[str] = set()

    @contextmanager
    def send(self, request: Json, route: Route, timer: ProgressTimer) -> Iterator[ChatReader | LiteLlmReader]:
        """Send LiteLLM's arguments. The response is closed at the end."""
        with watching(raw := RawStream(timer)), self._sent(request, route, raw) as response:
            if not (raw.response and is_chat_response(raw.response)):
                # When one of these providers' streams just ends, LiteLLM makes up a "stop".
                yield LiteLlmReader(response, raw, must_finish=route.is_native)
                return
            record = response.logging_obj if request.get("stream") and has_callbacks() else None
            reader = ChatReader(
                raw.response,
                timer,
                must_finish=route.name in self._giving_reasons,
                on_delta=partial(report_delta, record) if record else None,
            )
            with reporting(record, reader.answer) if record else nullcontext():
                yield reader
            if reader.reason == "stop":
                self._giving_reasons.add(route.name)

    @contextmanager
    def _sent(self, request: Json, route: Route, raw: RawStream) -> Iterator[Any]:
        """Send from a template, or else through LiteLLM, and yield what that returns."""
        may_reuse = route.provider == "openai" and not route.uses_responses and not has_callbacks()
        key = self._templates.key(request) if may_reuse else None
        if key and (template := self._templates.get(key)):
            try:
                yield template.send(self._pool.client, request["messages"])
            except Exception:
                self._templates.discard(key)
                raise
            return
        messages = deepcopy(request["messages"]) if key else []
        client = {"client": self._pool.handler} if route.takes_client else {}
        response = litellm.completion(
            **request | client, **unrecorded(request), timeout=self._timeout, max_retries=0
        )
        with closing(response) if request.get("stream") else nullcontext():
            if key and raw.response and is_chat_response(raw.response):
                self._templates.add(key, messages, raw.response.request)
            yield response

    def close(self) -> None:
        self._pool.close()
