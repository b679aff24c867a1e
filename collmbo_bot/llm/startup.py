"""Readies LiteLLM, so that it keeps quiet and the first turn pays for no imports."""

import codecs
import logging
import warnings
from contextlib import suppress

import httpx
import litellm
import openai
from litellm.llms.custom_httpx.http_handler import HTTPHandler

from collmbo_bot.core.messages import AssistantMessage, Prompt, ToolMessage, ToolRequest, UserMessage
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.llm.answers import read_completion
from collmbo_bot.llm.declarations import Declarations
from collmbo_bot.llm.requests import write_request
from collmbo_bot.llm.routes import Route

# No real transport takes this scheme, so nothing leaves even if LiteLLM ignores the client that it is given.
_NOWHERE = "rehearsal://nowhere"
_CHUNK = b'data: {"id":"1","created":1,"model":"m","choices":[{"index":0,"delta":%b,"finish_reason":%b}]}\n\n'
_OPENAI_STREAM = _CHUNK % (b'{"content":"Hi"}', b"null") + _CHUNK % (b"{}", b'"stop"') + b"data: [DONE]\n\n"


def configure_litellm() -> None:
    litellm.suppress_debug_info = True
    litellm.disable_streaming_logging = True
    litellm.disable_token_counter = True
    # The first connection would load this.
    codecs.lookup("idna")
    # SDK clients that it has cached would go on using an earlier pool.
    litellm.in_memory_llm_clients_cache.flush_cache()
    # Pydantic remarks on LiteLLM's types, and the second remark quotes the answer.
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier|Pydantic serializer warnings", UserWarning)
    # Its own handlers print to stdout, and its lines quote prompts and keys. We log each failure ourselves.
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).disabled = True
    for name in ("httpx", "httpcore", "openai", "botocore"):
        logging.getLogger(name).setLevel(logging.WARNING)


def rehearse(route: Route) -> None:
    """Play one round in memory. LiteLLM imports and builds much of what it needs on first use."""
    tools = [ToolSpec("tool", "A tool.", {"properties": {"text": {"type": "string"}}})]
    history = [
        UserMessage("Hi"),
        AssistantMessage("", (ToolRequest("1", "tool", "{}"),)),
        ToolMessage("1", "Hi"),
    ]
    toolset = Declarations(route.dialect).offer(tools, ())
    request = write_request(Prompt("Hi", history, tools), route, toolset) | {
        "max_retries": 0,
        "api_base": _NOWHERE,
    }
    headers = {"content-type": "text/event-stream"}
    content = _OPENAI_STREAM if route.provider == "openai" else b""
    with httpx.Client(
        transport=httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=content))
    ) as nowhere:
        stages = {
            "openai": {"client": openai.OpenAI(api_key="none", http_client=nowhere)},
            "anthropic": {"client": HTTPHandler(client=nowhere)},
            "gemini": {"client": HTTPHandler(client=nowhere)},
            "bedrock": {
                "client": HTTPHandler(client=nowhere),
                "aws_access_key_id": "none",
                "aws_secret_access_key": "none",
            },
        }
        for stage in filter(None, (stages.get(route.provider), {"mock_response": "Hi"})):
            with suppress(Exception):
                chunks = list(litellm.completion(**request, **stage))
                read_completion(litellm.stream_chunk_builder(chunks), route, toolset)
