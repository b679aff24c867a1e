"""What a model turns out to be unable to do at all. Only a refusal tells: LiteLLM's table lacks most local models."""

import re
from collections.abc import Collection
from dataclasses import replace
from enum import Enum

from collmbo_bot.core.messages import Prompt

NO_TOOLS = "You cannot call any tool here, whatever is said above. If a request needs one, say so."


class UnsupportedFeature(Enum):
    """Something that a model cannot do. Each value is for the log."""

    STREAMED_CALLS = "cannot stream while it is offered tools, so its answers will come whole"
    STREAMING = "cannot stream, so its answers will come whole"
    CALLS = "cannot call tools, so it will only chat. If the name is an alias, set LITELLM_MODEL_TYPE"


_WORDS = {
    # OpenAI, for some models and accounts.
    UnsupportedFeature.STREAMING: r"must be verified to stream|'stream\W+ does not support true",
    # Bedrock.
    UnsupportedFeature.STREAMED_CALLS: r"support tool use in streaming mode",
    UnsupportedFeature.CALLS: "|".join(
        [
            # Ollama, Bedrock and OpenRouter.
            r"(does not|doesn.{1,2}t|No endpoints found that) support tool(s| use)\b",
            # Gemini, and LiteLLM itself.
            r"Function calling is not (enabled|supported by)",
            r"does not support parameters: \[[^]]*'tools'",
            # vLLM and llama.cpp, started without the switch for tools.
            r"tool choice requires --enable-auto-tool-choice|tools param requires --jinja",
        ]
    ),
}


def unsupported_feature_in(complaint: str) -> UnsupportedFeature | None:
    return next((each for each, words in _WORDS.items() if re.search(words, complaint)), None)


def within(prompt: Prompt, unsupported_features: Collection[UnsupportedFeature]) -> Prompt:
    if UnsupportedFeature.STREAMING in unsupported_features:
        prompt = replace(prompt, stream=False)
    if prompt.tools and UnsupportedFeature.CALLS in unsupported_features:
        return replace(prompt, system=f"{prompt.system}\n\n{NO_TOOLS}", tools=())
    if prompt.tools and UnsupportedFeature.STREAMED_CALLS in unsupported_features:
        return replace(prompt, stream=False)
    return prompt
