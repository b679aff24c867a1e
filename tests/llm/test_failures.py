import logging
import threading

import httpx
import pytest

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import ContextOverflow, Prompt, Retracted, Text
from collmbo_bot.llm.failures import diagnose
from collmbo_bot.llm.routes import find_routes
from collmbo_bot.settings import parse_settings
from tests.fakes.models import FakeModel, break_off, cut, fail, garble, hold, openai, overflow, say
from tests.fakes.models.server import WIRES
from tests.llm.asking import HELLO, ask


@pytest.mark.parametrize("stream", [True, False])
def test_a_busy_or_failing_provider_is_asked_again_when_it_says(fake, model, pauses, stream):
    fake.will(fail(429, retry_after=7), fail(503), say("Hi."))

    assert ask(model, stream=stream).message.text == "Hi."
    assert pauses[0] == 7
    assert 0.75 <= pauses[1] <= 1.25


@pytest.mark.parametrize("broken", [cut("Half an"), cut("Half an", True), break_off("Half an", "Oops.")])
def test_a_cut_stream_is_retracted_and_asked_for_again(fake, model, broken):
    fake.will(broken, say("Whole."))
    events = []

    assert ask(model, events=events).message.text == "Whole."
    assert events == [Text("Half"), Text(" an"), Retracted(7), Text("Whole.")]


def test_a_stream_that_ends_before_its_first_word_is_asked_for_again(fake, model):
    fake.will(cut("", cleanly=True), say("Whole."))

    assert ask(model).message.text == "Whole."


@pytest.mark.parametrize(("value", "long"), [("Fri, 01 Jan 2100 00:00:00 GMT", True), ("soon", False)])
def test_a_wait_can_be_given_as_a_date(value, long):
    response = httpx.Response(429, headers={"Retry-After": value})

    wait = diagnose(httpx.HTTPStatusError("", request=None, response=response)).retry_after

    assert wait > 3600 if long else wait is None


@pytest.fixture
def responses(monkeypatch):
    responses, send = [], httpx.Client.send
    monkeypatch.setattr(httpx.Client, "send", lambda *a, **k: responses.append(r := send(*a, **k)) or r)
    return responses


def test_no_stream_is_left_for_the_garbage_collector_which_could_lock_the_pool(fake, model, responses):
    fake.will(break_off("Half", "Oops."), hold(threading.Event(), say("One two"), after=1))
    answer = model.complete(Prompt("", [HELLO]))

    assert [next(answer) for _ in range(3)] == [Text("Half"), Retracted(4), Text("One")]
    answer.close()
    assert [response.is_closed for response in responses] == [True, True]


@pytest.mark.parametrize(
    ("name", "provider", "code"),
    [
        ("azure/responses/gpt-5.5", "responses", "server_error"),
        ("openrouter/openai/gpt-4o", "openai", 502),
    ],
)
def test_nor_is_one_left_in_litellms_own_pool(fakes, connect, responses, monkeypatch, name, provider, code):
    fake, prefix = fakes[provider], name.partition("/")[0].upper()
    monkeypatch.setenv(f"{prefix}_API_KEY", openai.KEY)
    monkeypatch.setenv(f"{prefix}_API_BASE", fake.url)
    send = httpx.Client.send

    def send_as_to_openai(client, request, **options):
        request.url = httpx.URL(fake.url + WIRES[provider].ROUTE)
        request.headers["Authorization"] = f"Bearer {openai.KEY}"
        return send(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", send_as_to_openai)
    fake.will(break_off("Half", "Oops.", code), hold(threading.Event(), say("One two"), after=1))
    answer = connect(fake, LLM_MODEL=name).complete(Prompt("", [HELLO]))

    assert [next(answer) for _ in range(3)] == [Text("Half"), Retracted(4), Text("One")]
    answer.close()
    assert [response.is_closed for response in responses] == [True, True]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("fake", ["gemini"], indirect=True)
def test_an_answer_whose_call_the_provider_threw_away_is_asked_for_again(fake, model, stream):
    fake.will(garble("I am placing the order."), say("Whole."))

    assert ask(model, stream=stream).message.text == "Whole."


@pytest.mark.parametrize("after", [0, 1], ids=["from the start", "midway"])
def test_a_silent_model_is_given_up_at_the_time_limit(fake, connect, pauses, monkeypatch, after):
    release = threading.Event()
    # A server of its own: on a slow machine, a request can reach it after the test is over.
    with FakeModel(fake.provider) as silent:
        silent.respond_with(lambda _: hold(release, say("One two"), after))
        for name, value in silent.env.items():
            monkeypatch.setenv(name, value)

        with pytest.raises(ModelError, match="too long"):
            ask(connect(silent, LLM_TIMEOUT_SECONDS="0.1"))
        release.set()
    assert len(pauses) == 1


def test_each_kind_of_failure_has_its_own_notice(fake, model):
    kinds = [
        (400, 1, "could not take"),
        (401, 1, "credentials"),
        (403, 1, "credentials"),
        (404, 1, "its name"),
    ]
    for status, tries, notice in [*kinds, (429, 3, "busy"), (500, 3, "could not be reached")]:
        fake.reset()
        fake.respond_with(lambda _, status=status: fail(status))

        with pytest.raises(ModelError, match=notice):
            ask(model)
        assert len(fake.requests) == tries


NO_QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("fake", "step", "notice"),
    [
        ("openai", fail(429, NO_QUOTA, code="insufficient_quota"), "out of credit"),
        ("responses", break_off("", NO_QUOTA, code="insufficient_quota"), "out of credit"),
        ("anthropic", fail(400, "Your credit balance is too low."), "out of credit"),
        ("anthropic", fail(400, "You have reached your specified API usage limits."), "out of credit"),
        ("anthropic", fail(429, code="enforced_spend_limit_reached"), "out of credit"),
        ("gemini", fail(429, "Your prepayment credits are depleted."), "out of credit"),
        ("bedrock", fail(400, "The provided model identifier is invalid."), "its name"),
        (
            "bedrock",
            fail(400, "Invocation of model ID x with on-demand throughput isn’t supported."),
            "its name",
        ),
        ("anthropic", fail(400, "Output blocked by content filtering policy"), "content filter"),
        ("openai", fail(429, "Request too large for gpt-4.1 on tokens per min (TPM)."), "too long for"),
        ("anthropic", fail(413), "too long for"),
        ("gemini", fail(400, "Request payload size exceeds the limit."), "too long for"),
        ("bedrock", fail(400, "input length and `max_tokens` exceed context limit"), "too long for"),
        ("bedrock", fail(400, "too many total text bytes"), "too long for"),
    ],
    indirect=["fake"],
)
def test_a_failure_that_waiting_cannot_mend_is_named_at_once(fake, model, step, notice):
    fake.will(step)

    with pytest.raises((ModelError, ContextOverflow), match=notice):
        ask(model)
    assert fake.rejections == []


def test_geminis_rate_limit_is_waited_out_for_as_long_as_its_body_says(fakes, connect, pauses, monkeypatch):
    error = {"code": 429, "message": NO_QUOTA, "details": [{"retryDelay": "14s"}]}
    monkeypatch.setattr("tests.fakes.models.gemini.error", lambda *_: {"error": error})
    fakes["gemini"].will(fail(429), say("Hi."))

    assert (ask(connect(fakes["gemini"])).message.text, pauses) == ("Hi.", [14])


def test_a_wrong_key_is_reported_as_such(fake, model, monkeypatch):
    monkeypatch.setenv(next(name for name in fake.env if "KEY" in name), "not-the-right-key")

    with pytest.raises(ModelError, match="credentials"):
        ask(model)


@pytest.mark.parametrize("stream", [True, False])
def test_a_prompt_that_is_too_long_is_handed_back_to_be_shortened(fake, model, stream):
    fake.will(overflow())

    with pytest.raises(ContextOverflow):
        ask(model, stream=stream)


def test_a_key_in_an_errors_url_reaches_neither_the_notice_nor_the_log(fake, model, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    fake.will(fail(400, "No good: https://models.example/v1/chat?api_key=made-up-key-123&x=1"))

    with pytest.raises(ModelError) as raised:
        ask(model)

    assert "No good: https://models.example" in caplog.text
    assert "made-up-key" not in f"{raised.value}{caplog.text}{capfd.readouterr()}"
    assert raised.value.__context__ is None


def test_a_long_wait_goes_to_the_fallback_which_then_answers_first_for_a_while(fakes, connect, pauses):
    fakes["openai"].will(fail(429, retry_after=600))
    fakes["anthropic"].will(say("One."), say("Two."))
    model = connect(fakes["openai"], LLM_FALLBACK_MODELS=fakes["anthropic"].name)

    assert [ask(model).message.text for _ in range(2)] == ["One.", "Two."]
    assert (len(fakes["openai"].requests), pauses) == (1, [])


@pytest.mark.parametrize(
    ("fake", "status", "complaint"),
    [
        ("openai", 400, "library/gemma3:latest does not support tools"),
        ("openai", 400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'),
        ("openai", 404, "No endpoints found that support tool use."),
        ("openai", 500, "tools param requires --jinja flag"),
        ("gemini", 400, "Function calling is not enabled for models/gemma-3-27b-it"),
        ("bedrock", 400, "This model doesn't support tool use."),
    ],
    indirect=["fake"],
)
def test_a_model_that_cannot_call_tools_still_chats(fake, model, pauses, caplog, status, complaint):
    fake.respond_with(lambda request: fail(status, complaint) if request.tools else say("Hi."))

    assert [ask(model).message.text for _ in range(2)] == ["Hi.", "Hi."]
    assert ([bool(request.tools) for request in fake.requests], pauses) == ([True, False, False], [])
    assert "cannot call any tool" in fake.requests[-1].system
    assert caplog.text.count("will only chat") == 1


def test_a_model_for_which_litellm_sends_no_tools_still_chats(fakes, connect):
    fakes["bedrock"].will(say("Hi."))
    model = connect(fakes["bedrock"], LLM_MODEL="bedrock/converse/amazon.titan-text-express-v1")

    assert ask(model).message.text == "Hi."


def test_a_model_that_cannot_stream_calls_keeps_its_tools(fakes, connect):
    fake, complaint = fakes["bedrock"], "This model doesn't support tool use in streaming mode."
    fake.respond_with(lambda request: fail(400, complaint) if request.stream else say("Hi."))

    assert ask(connect(fake)).message.text == "Hi."
    assert list(fake.requests[-1].tools) == ["fetch-0"]


def test_ollama_is_reached_by_its_chat_api(fakes, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", fakes["openai"].url)

    [route] = find_routes(parse_settings({"LLM_MODEL": "ollama/llama3.1"}))

    assert route.provider == "ollama_chat"
