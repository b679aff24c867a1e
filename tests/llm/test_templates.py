"""A request that is sent from a template is the one that LiteLLM would have sent, and fails as that would."""

import json
import random

import httpx
import litellm
import pytest

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import AssistantMessage, ContextOverflow, UserMessage
from collmbo_bot.core.tools import Media, ToolSpec
from tests.fakes.models import fail, overflow, say
from tests.llm.asking import FETCH, HELLO, ask, called

TEXTS = [
    "Hi",
    " ",
    "日本語",
    "a\n\nb",
    '{"a": 1}',
    "\0\u2028",
    "half \ud83d",
    "<think>",
    "file-abc",
    "😀" * 99,
]
PATTERNED = ToolSpec("find-0", "Find.", {"properties": {"name": {"type": "string", "pattern": r"^\p{L}+$"}}})
PICTURE = UserMessage("A picture.", Media("image/png", "aGk="), "Look.")


@pytest.fixture
def fake(fakes):
    return fakes["openai"]


@pytest.fixture
def written(monkeypatch):
    """One entry for each request that LiteLLM writes."""
    written, complete = [], litellm.completion
    monkeypatch.setattr(litellm, "completion", lambda **given: written.append(1) or complete(**given))
    return written


@pytest.fixture
def without_templates(fake, connect, monkeypatch):
    def connect_without(**variables):
        with monkeypatch.context() as patch:
            patch.setattr("collmbo_bot.llm.request_templates.LIFETIME_SECONDS", 0)
            return connect(fake, **variables)

    return connect_without


def conversation(chance):
    messages = [UserMessage(chance.choice(TEXTS) + "?")]
    for number in range(chance.randrange(4)):
        text = chance.choice(TEXTS)
        said, result = called(f"call_{number}", arguments=json.dumps({"url": text}), result=text)
        messages += chance.choice(
            [
                [said, result],
                [AssistantMessage(text, said.requests), result],
                [AssistantMessage(text + "."), HELLO],
                [PICTURE],
            ]
        )
    return messages


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"LLM_MODEL": "openai/gpt-5.1", "LLM_MAX_TOKENS": "900"},
        {"LLM_MODEL": "openai/house", "LLM_TEMPERATURE": "0.2", "LITELLM_DROP_PARAMS": "tool_choice"},
        {"LLM_EXTRA_PARAMS": '{"top_k": 7, "extra_headers": {"x-team": "a"}, "extra_body": {"seed": 1}}'},
    ],
)
def test_a_template_sends_what_litellm_would(
    fake, connect, without_templates, written, monkeypatch, variables
):
    sent, send, chance = [], httpx.Client.send, random.Random(1)
    models = [connect(fake, **variables), without_templates(**variables)]
    monkeypatch.setattr(
        httpx.Client, "send", lambda c, request, **k: sent.append(request) or send(c, request, **k)
    )
    fake.respond_with(lambda _: say("Hi."))

    for _ in range(25):
        messages = conversation(chance)
        options = {"tools": chance.choice([(), (FETCH, PATTERNED)]), "final": chance.random() < 0.2}
        for model in models:
            ask(model, *messages, **options)

        ours, litellms = sent[-2:]
        assert (ours.url, json.loads(ours.content)) == (litellms.url, json.loads(litellms.content))
        assert {**ours.headers, "content-length": ""} == {**litellms.headers, "content-length": ""}
    assert len(written) < 40


@pytest.mark.parametrize(
    "step",
    [
        *map(fail, (400, 401, 402, 403, 404, 408, 413, 422, 500, 503)),
        fail(429, retry_after=7),
        fail(429, "You exceeded your current quota.", code="insufficient_quota"),
        fail(
            400,
            "Your request was rejected as a result of our safety system.",
            code="content_policy_violation",
        ),
        overflow(),
    ],
)
def test_an_error_means_the_same_and_litellm_writes_the_next_request(
    fake, connect, without_templates, written, pauses, step
):
    outcomes = []
    for model in (connect(fake), without_templates()):
        fake.reset()
        fake.respond_with(lambda _: say("Hi."))
        ask(model)
        fake.respond_with(lambda _: step)
        written.clear(), pauses.clear()

        with pytest.raises((ModelError, ContextOverflow)) as caught:
            ask(model)
        outcomes.append((repr(caught.value), len(fake.requests), 7 in pauses, len(written)))

    (*ours, written_for_ours), (*litellms, written_for_all) = outcomes
    assert (ours, written_for_ours) == (litellms, written_for_all - 1)
