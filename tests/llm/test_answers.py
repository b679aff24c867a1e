import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from collmbo_bot.core.messages import Prompt, Text, ToolMessage
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.llm.client import LiteLlmModel
from collmbo_bot.settings import SetupError, parse_settings
from tests.fakes.models import call, fail, hold, openai, raw_call, say, think
from tests.fakes.models.wire import Token
from tests.llm.asking import FETCH, HELLO, ask, called

both_ways = pytest.mark.parametrize("stream", [True, False])


@both_ways
def test_an_answer_arrives_with_its_calls_usage_and_cost(fake, model, stream, capfd):
    fake.will([say("少し 待って ください 。"), call("fetch-0", url="東京"), call("fetch-0", url="b")])
    events = []

    answer = ask(model, events=events, stream=stream)

    assert "".join(event.delta for event in events) == answer.message.text == "少し 待って ください 。"
    assert len(events) == (4 if stream else 1)
    assert [json.loads(each.arguments) for each in answer.message.requests] == [{"url": "東京"}, {"url": "b"}]
    assert len({each.id for each in answer.message.requests}) == 2
    assert (answer.usage.input_tokens, answer.usage.output_tokens) == (100, 20)
    assert 0 < answer.usage.dollars < 0.01
    assert not answer.cut_short
    assert (fake.requests[0].system, fake.requests[0].stream) == ("Be brief.", stream)
    assert capfd.readouterr().out == ""


def test_the_first_word_comes_before_the_rest_is_written_and_the_answer_can_be_dropped(fake, model):
    fake.will(hold(threading.Event(), say("One two three"), after=1), say("Next."))
    answer = model.complete(Prompt("", [HELLO]))

    assert next(answer) == Text("One")
    answer.close()
    assert ask(model).message.text == "Next."


def test_one_connection_serves_every_round(fake, model, monkeypatch):
    monkeypatch.setattr("collmbo_bot.llm.connections.DRAIN_SECONDS", 30)
    fake.will(say("A b."), call("fetch-0"), say("C."), say("D."))

    for stream in (True, True, False, True):
        ask(model, stream=stream)

    assert fake.connections == 1


def rewrite_stream(monkeypatch, rewrite):
    stream = openai.stream
    monkeypatch.setattr(openai, "stream", lambda *arguments: map(rewrite, stream(*arguments)))


def test_a_gateway_that_leaves_the_body_open_does_not_hold_up_the_answer(fakes, connect, monkeypatch):
    rewrite_stream(monkeypatch, lambda part: Token(part) if b"[DONE]" in part else part)
    fakes["openai"].will(hold(release := threading.Event(), say("Hi."), after=2))

    with ThreadPoolExecutor() as pool:
        try:
            assert pool.submit(ask, connect(fakes["openai"])).result(20).message.text == "Hi."
        finally:
            release.set()


def test_a_call_that_a_content_filter_cut_off_is_not_made(fakes, connect, monkeypatch):
    rewrite_stream(monkeypatch, lambda part: part.replace(b'"length"', b'"content_filter"'))
    fakes["openai"].will([say("", truncated=True), call("fetch-0")])

    answer = ask(connect(fakes["openai"]))

    assert (answer.cut_short, answer.message.requests) == (True, ())


def test_a_compatible_servers_reasoning_is_kept_with_its_calls(fakes, connect, monkeypatch):
    rewrite_stream(monkeypatch, lambda part: part.replace(b'"content"', b'"reasoning_content"'))
    fakes["openai"].will([say("Hm."), call("fetch-0")])

    said = ask(connect(fakes["openai"])).message

    assert (said.text, said.provider_state["message"]) == ("", {"reasoning_content": "Hm."})


@pytest.mark.parametrize("fake", ["responses"], indirect=True)
def test_openai_is_told_not_to_store_the_conversation(fake, model):
    fake.will(say("Hi."))

    ask(model)

    body = fake.requests[0].body
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])


def test_more_than_a_hundred_turns_can_wait_on_the_model_at_once(fakes, connect):
    fake, release = fakes["anthropic"], threading.Event()
    fake.respond_with(lambda _: hold(release, say("Hi.")))
    model = connect(fake)

    with ThreadPoolExecutor(105) as pool:
        answers = [pool.submit(ask, model, stream=False) for _ in range(105)]
        try:
            fake.wait_for_requests(105)
        finally:
            release.set()

    assert {answer.result().message.text for answer in answers} == {"Hi."}


@both_ways
def test_an_empty_answer_is_returned_as_it_is(fake, model, stream):
    fake.will(say(""))
    events = []

    answer = ask(model, events=events, stream=stream)

    assert (answer.message.text, answer.message.requests, events) == ("", (), [])


def test_empty_arguments_become_an_empty_object(fake, model):
    fake.will(raw_call("whoami-0", ""))

    [request] = ask(model, tools=[ToolSpec("whoami-0", "", {"type": "object"})]).message.requests

    assert (request.name, request.arguments) == ("whoami-0", "{}")


@both_ways
def test_broken_arguments_are_not_guessed_at_and_each_call_gets_its_own_id(fakes, connect, stream):
    broken = '{"amount": 10'
    fakes["openai"].will([raw_call("fetch-0", broken, id="same"), raw_call("fetch-0", "{}", id="same")])

    first, second = ask(connect(fakes["openai"]), stream=stream).message.requests

    assert first.arguments == broken
    assert first.id != second.id


@both_ways
@pytest.mark.parametrize("fake", ["openai", "responses", "anthropic", "bedrock"], indirect=True)
def test_a_call_that_ran_out_of_tokens_is_not_made(fake, model, stream):
    fake.will([say("Ordering", truncated=True), raw_call("fetch-0", "")])

    answer = ask(model, stream=stream)

    assert (answer.cut_short, answer.message.text, answer.message.requests) == (True, "Ordering", ())


@both_ways
@pytest.mark.parametrize("fake", ["responses", "anthropic", "gemini", "bedrock"], indirect=True)
def test_signed_thinking_goes_back_unchanged_after_being_stored(fake, model, stream):
    fake.will([think("I need the page."), call("fetch-0", url="a")], say("Done."))
    said = ask(model, stream=stream).message
    stored = replace(said, provider_state=json.loads(json.dumps(said.provider_state)))

    answer = ask(model, HELLO, stored, ToolMessage(said.requests[0].id, "The page."), stream=stream)

    assert (said.text, answer.message.text, fake.rejections) == ("", "Done.", [])
    [(thought, signature)] = fake.requests[1].messages[1].thinking
    assert thought == ("" if fake.provider == "gemini" else "I need the page.")
    assert signature in json.dumps(said.provider_state)


@pytest.mark.parametrize(
    ("first", "second"), [("anthropic", "bedrock"), ("anthropic", "gemini"), ("gemini", "openai")]
)
def test_a_fallback_takes_over_mid_turn_without_the_other_models_thinking(fakes, connect, first, second):
    fakes[first].will([think("Hm."), call("fetch-0")], fail(401))
    fakes[second].will(say("Done."))
    model = connect(fakes[first], LLM_FALLBACK_MODELS=fakes[second].name)
    said = ask(model).message

    assert ask(model, HELLO, said, ToolMessage(said.requests[0].id, "The page.")).message.text == "Done."
    [(_, signature)] = fakes[first].requests[1].messages[1].thinking
    assert signature not in json.dumps(fakes[second].requests[0].body)
    assert fakes[second].rejections == []


def test_a_final_round_cannot_call_tools_and_still_has_the_results(fake, model):
    fake.will(say("So far: a page."))

    ask(model, HELLO, *called(), final=True)

    [request] = fake.requests
    assert not (request.may_call and request.tools)
    assert "The page." in request.text


@pytest.mark.parametrize(
    ("fake", "mark"), [("anthropic", "cache_control"), ("bedrock", "cachePoint")], indirect=["fake"]
)
def test_the_tools_the_system_prompt_and_the_thread_are_marked_for_caching(fake, model, mark):
    fake.will(say("Hi."))

    ask(model, HELLO, *called())

    body = fake.requests[0].body
    for part in (body.get("tools") or body["toolConfig"], body["system"], body["messages"][-1]):
        assert json.dumps(part).count(mark) == 1


def test_a_parameter_is_sent_only_when_it_is_set(fake, connect):
    fake.will(say("A."), say("B."))

    ask(connect(fake))
    ask(connect(fake, LLM_TEMPERATURE="0", LLM_MAX_TOKENS="4321"))

    unset, given = (json.dumps(request.body) for request in fake.requests)
    assert "temperature" not in unset
    # That stand-in plays a reasoning model, which refuses a temperature.
    assert ('"temperature": 0' in given) == (fake.provider != "responses")
    assert "4321" in given


def test_nova_gets_names_without_hyphens_and_its_calls_come_back_with_them(fakes, connect):
    fake = fakes["bedrock"]
    model = connect(fake, LLM_MODEL="bedrock/us.amazon.nova-pro-v1:0")
    fake.respond_with(lambda request: [*map(call, request.tools), call("not_loaded_3")])
    tools = [FETCH, replace(FETCH, name="get-price-1"), replace(FETCH, name="get_price-1")]

    answer = ask(model, HELLO, *called(), tools=tools)

    assert [r.name for r in answer.message.requests] == [
        "fetch-0",
        "get-price-1",
        "get_price-1",
        "not_loaded-3",
    ]
    assert fake.requests[0].messages[1].calls[0].name == "fetch_0"


def test_the_model_type_gives_an_alias_its_dialect_limits_and_price(fakes, connect):
    fake = fakes["openai"]
    fake.will(say("Hi."))
    model = connect(fake, LLM_MODEL="openai/house-model", LITELLM_MODEL_TYPE="gemini/gemini-3.5-flash")

    answer = ask(
        model, tools=[ToolSpec("a-0", "", {"properties": {"url": {"type": "string", "format": "uri"}}})]
    )

    assert "format" not in fake.requests[0].tools["a-0"].schema["properties"]["url"]
    assert model.input_tokens > 900_000
    assert answer.usage.dollars > 0
    assert connect(fake, LLM_MODEL="openai/house-model").input_tokens < 128_000


def test_an_inference_profile_works_as_the_model_that_it_stands_for(fakes, connect):
    fake = fakes["bedrock"]
    fake.will(call("fetch-0"))
    arn = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"
    model = connect(fake, LLM_MODEL=f"bedrock/{arn}", LITELLM_MODEL_TYPE="us.anthropic.claude-sonnet-4-6")

    answer = ask(model)

    assert (fake.requests[0].model, answer.message.requests[0].name) == (arn, "fetch-0")
    assert answer.usage.dollars > 0


@pytest.mark.parametrize("setting", ["LLM_MODEL", "LLM_FALLBACK_MODELS"])
def test_a_model_that_cannot_be_placed_stops_start_up_with_one_line(fakes, connect, setting, capfd):
    with pytest.raises(SetupError, match=rf"^{setting}: .*'gtp-9'.*provider/model.*$"):
        connect(fakes["openai"], **{setting: "gtp-9"})
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("fake", ["openai", "anthropic", "gemini"], indirect=True)
def test_a_missing_key_is_named_at_start_up(fake, connect, monkeypatch):
    key = f"{fake.provider.upper()}_API_KEY"
    for name in (key, "GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)

    with pytest.raises(SetupError, match=key):
        connect(fake)


def test_the_rehearsal_at_start_up_sends_nothing_and_leaves_a_working_model(fake):
    fake.will(say("Hi."))

    with closing(LiteLlmModel(parse_settings(fake.env), Secrets())) as model:
        assert fake.connections == 0
        assert ask(model).message.text == "Hi."
