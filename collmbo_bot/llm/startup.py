"""Readies LiteLLM, so that it keeps quiet and the first turn pays for no imports."""

import codecs
import json
import logging
import warnings
from contextlib import suppress
from typing import Any

import httpx
import litellm
import openai
from litellm.litellm_core_utils.prompt_templates.factory import BedrockConverseMessagesProcessor
from litellm.llms.custom_httpx.http_handler import HTTPHandler

from collmbo_bot.core.messages import AssistantMessage, Message, Prompt, ToolMessage, ToolRequest, UserMessage
from collmbo_bot.core.tools import Json, ToolSpec
from collmbo_bot.llm.declarations import Declarations
from collmbo_bot.llm.litellm_accounting import skip_unread_timings
from collmbo_bot.llm.plain_content import pass_on_content
from collmbo_bot.llm.requests import write_request
from collmbo_bot.llm.routes import Route

_convert_file = BedrockConverseMessagesProcessor.process_file_message

# No real transport takes this scheme, so nothing leaves even if LiteLLM ignores the client that it is given.
_NOWHERE = "rehearsal://nowhere"
_CHAT_EVENTS = (
    {"id": "1", "choices": [{"index": 0, "delta": {"content": "Hi"}}]},
    {"id": "1", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
)
_ITEM = {"type": "message", "id": "1", "role": "assistant", "status": "completed", "content": []}
_RESPONSE = {"id": "1", "created_at": 1, "object": "response", "status": "completed", "output": [_ITEM]}
_RESPONSES_EVENTS = (
    {"type": "response.created", "response": _RESPONSE},
    {"type": "response.output_item.added", "output_index": 0, "item": _ITEM},
    {
        "type": "response.output_text.delta",
        "item_id": "1",
        "output_index": 0,
        "content_index": 0,
        "delta": "Hi",
    },
    {"type": "response.output_item.done", "output_index": 0, "item": _ITEM},
    {"type": "response.completed", "response": _RESPONSE},
)


def configure_litellm() -> None:
    litellm.suppress_debug_info = True
    litellm.disable_streaming_logging = True
    litellm.disable_token_counter = True
    skip_unread_timings()
    BedrockConverseMessagesProcessor.process_file_message = staticmethod(_with_citations)  # type: ignore[method-assign]
    pass_on_content()
    # A tokenizer of 13 MB that its import parses, and that nothing reads again.
    vars(litellm.utils).pop("json_data", None)
    # The first connection would load this.
    codecs.lookup("idna")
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
    history: list[Message] = [
        UserMessage("Hi"),
        AssistantMessage("", (ToolRequest("1", "tool", "{}"),)),
        ToolMessage("1", "Hi"),
    ]
    toolset = Declarations(route.dialect).offer(tools, ())
    request: Json = write_request(Prompt("Hi", history, tools), route, toolset) | {
        "max_retries": 0,
        "api_base": _NOWHERE,
    }
    with httpx.Client(transport=httpx.MockTransport(_play)) as nowhere:
        for stage in filter(None, (_stage(route, nowhere), {"mock_response": "Hi"})):
            with suppress(Exception):
                chunks = list(litellm.completion(**request | stage))
                response: Any = litellm.stream_chunk_builder(chunks)
                route.usage(response.usage, {})


def _stage(route: Route, nowhere: Any) -> Json:
    """The arguments that keep a request in memory. None are known for providers that sign in first."""
    handler = {"client": HTTPHandler(client=nowhere)}
    match route.provider:
        case "openai" if not route.takes_client:
            return {"client": openai.OpenAI(api_key="none", base_url=_NOWHERE, http_client=nowhere)}
        case "openai" | "anthropic" | "gemini":
            return handler
        case "bedrock":
            return {**handler, "aws_access_key_id": "none", "aws_secret_access_key": "none"}
    return {}


def _play(request: httpx.Request) -> httpx.Response:
    scripts = {"completions": _CHAT_EVENTS, "responses": _RESPONSES_EVENTS}
    events = scripts.get(request.url.path.rpartition("/")[2], ())
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=body)


def _with_citations(message: Any) -> Any:
    """Let a request turn on citations, without which Bedrock gives Claude only the text of a PDF.

    LiteLLM has no parameter for this, and signs the body that it writes.
    """
    block: Any = _convert_file(message)
    if citations := message.get("citations"):
        block["document"]["citations"] = citations
    return block
