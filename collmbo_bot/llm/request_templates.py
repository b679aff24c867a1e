"""Sends a request as LiteLLM has just written its like, since writing one takes LiteLLM most of a request's CPU."""

import json
import threading
from dataclasses import dataclass

import httpx
from cachetools import TTLCache
from pydantic_core import to_json

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.failures import provider_error
from collmbo_bot.llm.message_rules import CALL_FIELDS, MESSAGE_FIELDS

# Short, since a credential in the headers may expire.
LIFETIME_SECONDS = 30
# One for each model and set of tools in use.
_MAX_TEMPLATES = 32


@dataclass(frozen=True)
class Template:
    """A request that LiteLLM wrote, without its messages."""

    url: httpx.URL
    headers: httpx.Headers
    timeout: Json
    # The JSON of the body, up to the value of "messages".
    start: bytes

    def send(self, client: httpx.Client, messages: list[Json]) -> httpx.Response:
        body = b"".join([self.start, to_json(messages), b"}"])
        request = httpx.Request(
            "POST", self.url, headers=self.headers, content=body, extensions={"timeout": self.timeout}
        )
        response = client.send(request, stream=True)
        if not response.is_success:
            response.read()
            raise provider_error(response.status_code, response.text, response.headers)
        return response


class RequestTemplates:
    """The templates of recent requests to OpenAI's Chat Completions, whose messages need no translation."""

    def __init__(self) -> None:
        self._templates: TTLCache[bytes, Template] = TTLCache(_MAX_TEMPLATES, LIFETIME_SECONDS)
        self._lock = threading.Lock()

    @staticmethod
    def key(request: Json) -> bytes | None:
        """Return what requests with one template share. None if LiteLLM might rewrite a message of this one."""
        if not all(map(_is_plain, request["messages"])):
            return None
        return to_json(request | {"messages": None})

    def get(self, key: bytes) -> Template | None:
        with self._lock:
            return self._templates.get(key)

    def add(self, key: bytes, messages: list[Json], sent: httpx.Request) -> None:
        """Keep the template of a request that was accepted, if its messages went as they were given."""
        body = json.loads(sent.content)
        if body.pop("messages") != messages:
            return
        headers = httpx.Headers([each for each in sent.headers.raw if each[0].lower() != b"content-length"])
        start = to_json(body).removesuffix(b"}") + b',"messages":'
        with self._lock:
            self._templates[key] = Template(sent.url, headers, sent.extensions["timeout"], start)

    def discard(self, key: bytes) -> None:
        with self._lock:
            self._templates.pop(key, None)


def _is_plain(message: Json) -> bool:
    return (
        message.keys() <= set(MESSAGE_FIELDS)
        and isinstance(message.get("content", ""), str)
        and all(call.keys() == set(CALL_FIELDS) for call in message.get("tool_calls", ()))
    )
