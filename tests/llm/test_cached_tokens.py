"""Each provider reports cache hits in its own way. `Usage` counts them within the input tokens."""

import pytest

from tests.fakes.models import anthropic, bedrock, gemini, openai, responses, say
from tests.llm.asking import ask

# Of 100 tokens, 60 came from the cache. Anthropic and Bedrock leave those out of their count of input tokens.
REPORTS = {
    "openai": (openai, {"prompt_tokens_details": {"cached_tokens": 60}}),
    "responses": (responses, {"input_tokens_details": {"cached_tokens": 60}}),
    "anthropic": (anthropic, {"input_tokens": 40, "cache_read_input_tokens": 60}),
    "gemini": (gemini, {"cachedContentTokenCount": 60}),
    "bedrock": (bedrock, {"inputTokens": 40, "cacheReadInputTokens": 60}),
}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("provider", REPORTS)
def test_cache_hits_are_counted(fakes, connect, monkeypatch, provider, stream):
    module, report = REPORTS[provider]
    monkeypatch.setattr(module, "USAGE", module.USAGE | report)
    for name, value in fakes[provider].env.items():
        monkeypatch.setenv(name, value)
    fakes[provider].will(say("Hi."))

    usage = ask(connect(fakes[provider]), stream=stream).usage

    assert (usage.input_tokens, usage.cached_tokens) == (100, 60)
