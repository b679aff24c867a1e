"""Lets a request turn on a document's citations, without which Bedrock gives Claude only a PDF's text."""

from typing import Any

from litellm.litellm_core_utils.prompt_templates.factory import BedrockConverseMessagesProcessor

_convert = BedrockConverseMessagesProcessor.process_file_message


def pass_on_citations() -> None:
    """LiteLLM has no parameter for this, and signs the body that it writes."""
    BedrockConverseMessagesProcessor.process_file_message = staticmethod(_with_citations)  # type: ignore[method-assign]


def _with_citations(message: Any) -> Any:
    block: Any = _convert(message)
    if citations := message.get("citations"):
        block["document"]["citations"] = citations
    return block
