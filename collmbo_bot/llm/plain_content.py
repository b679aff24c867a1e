"""Gets all of a model's words through LiteLLM as one plain text, tags and all."""

from typing import Any

from litellm.litellm_core_utils.llm_response_utils import convert_dict_to_response
from litellm.llms.ollama.chat.transformation import OllamaChatCompletionResponseIterator

from collmbo_bot.core.tools import Json

_parse_ollama_chunk = OllamaChatCompletionResponseIterator.chunk_parser


def pass_on_content() -> None:
    """Replace the two readers in LiteLLM that lose text. It has no setting for either."""
    convert_dict_to_response.extract_reasoning_content = _reasoning_and_content  # type: ignore[attr-defined,assignment]
    OllamaChatCompletionResponseIterator.chunk_parser = _ollama_chunk  # type: ignore[method-assign]


def words_of(message: Json) -> str:
    """Return the text of a Chat Completions message or delta, which may be a refusal or a list of parts."""
    # A gateway that parses each token as JSON sends digits as a number.
    if type(message.get("content")) is int:
        return str(message["content"])
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    parts = [part if isinstance(part, dict) else {"text": part} for part in content]
    return "".join(p.get("text") or "" for p in parts if p.get("type", "text") in ("text", "output_text"))


def _reasoning_and_content(message: Json) -> tuple[str | None, str | None]:
    return message.get("reasoning_content") or message.get("reasoning"), words_of(message) or None


def _ollama_chunk(self: OllamaChatCompletionResponseIterator, chunk: Json) -> Any:
    """LiteLLM deletes both think tags, and takes all but the first piece between them for the answer."""
    content = chunk.get("message", {}).pop("content", None)
    parsed = _parse_ollama_chunk(self, chunk)
    parsed.choices[0].delta.content = content or None
    return parsed
