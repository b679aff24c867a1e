"""Endpoints that differ from OpenAI's own."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import httpcore
import pytest
from litellm.litellm_core_utils.streaming_handler import CustomStreamWrapper

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import (
    AssistantMessage,
    ContextOverflow,
    Interrupted,
    Retracted,
    Text,
    ToolMessage,
    UserMessage,
)
from collmbo_bot.core.tools import Media
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.raw_stream import RawStream
from collmbo_bot.settings import SetupError, parse_settings
from tests.fakes.models import (
    FakeModel,
    anthropic,
    call,
    compatible,
    cut,
    fail,
    hold,
    ollama,
    openai,
    say,
    think,
)
from tests.fakes.models.steps import end_with, keep_alive
from tests.fakes.models.wire import sse
from tests.llm.asking import HELLO, ask, called

PICTURE = UserMessage("A picture.", Media("image/png", "aGk="), "Look.")
SCAN = UserMessage("A scan.", Media("application/pdf", "aGk="), "Read.")


@pytest.fixture
def server(fakes, monkeypatch):
    """One server behind the variables of every provider that speaks Chat Completions."""
    fake = fakes["openai"]
    for prefix in ("OPENROUTER", "DEEPSEEK", "HOSTED_VLLM", "LM_STUDIO", "AZURE"):
        monkeypatch.setenv(f"{prefix}_API_KEY", openai.KEY)
        monkeypatch.setenv(f"{prefix}_API_BASE", fake.url + ("" if prefix == "AZURE" else "/v1"))
    return fake


@pytest.fixture
def local(monkeypatch):
    with FakeModel("ollama") as fake:
        monkeypatch.setenv("OLLAMA_API_BASE", fake.url)
        yield fake


def thread_of(tokens):
    return [
        m
        for n in range(tokens // 100)
        for m in (UserMessage(f"{n} " + "word " * 55), AssistantMessage("OK."))
    ]


@pytest.mark.parametrize("name", ["ollama/qwen3", "openai/qwen3"])
def test_ollama_reads_all_of_a_prompt_that_fills_the_window(local, connect, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_API_BASE", f"{local.url}/v1")
    model = connect(local, LLM_MODEL=name, LLM_REASONING_EFFORT="high")
    local.will(call("fetch-0", url="a"))

    answer = ask(model, *thread_of(model.input_tokens), HELLO)

    assert (model.input_tokens, local.lookups.count("/api/show")) == (24_576, 1)
    assert local.requests[0].text.startswith("0 word")
    assert answer.message.requests[0].arguments == '{"url": "a"}'


@pytest.mark.parametrize(
    ("shown", "variables", "window"),
    [
        ({"model_info": {"llama.context_length": 8192}}, {}, 8192),
        ({"parameters": 'stop  "x"\nnum_ctx     16384'}, {}, 16_384),
        ({"remote_host": "https://ollama.com"}, {}, ollama.TRAINED_WINDOW),
        ({}, {"LLM_CONTEXT_TOKENS": "12000"}, 12_000),
        ({}, {"LLM_EXTRA_PARAMS": '{"num_ctx": 6000}'}, 6000),
    ],
)
def test_the_window_that_is_filled_is_the_one_asked_of_ollama(local, connect, shown, variables, window):
    local.pages["/api/show"] = ollama.SHOWN | shown
    local.will(say("Hi."))

    ask(model := connect(local, **variables))

    assert local.requests[0].body["options"]["num_ctx"] == window
    assert window * 0.7 < model.input_tokens < window


def test_ollama_is_told_to_refuse_a_prompt_that_is_too_long_and_not_to_cut_it(local, connect):
    with pytest.raises(ContextOverflow):
        ask(connect(local), *thread_of(50_000), HELLO)


def test_an_ollama_that_starts_after_the_bot_is_asked_again(local, connect):
    local.pages["/api/show"] = 503
    model = connect(local)
    local.pages["/api/show"] = {"model_info": {"gemma3.context_length": 8192}, "capabilities": ["vision"]}
    local.will(say("A cat."))

    assert model.input_tokens == 6144
    ask(model, PICTURE)
    assert local.requests[0].messages[0].images


def test_an_ollama_stream_that_just_ends_is_asked_for_again(local, connect):
    local.will(cut("Half an", cleanly=True), say("Whole."))

    assert ask(connect(local)).message.text == "Whole."


def test_an_answer_that_ollama_dropped_is_asked_for_again(local, connect):
    # It counts the tokens of a call that it cannot read, and sends none of them.
    local.will(say(""), call("fetch-0", url="a"))

    assert ask(connect(local)).message.requests
    assert "no valid tool call" in local.requests[1].text


def test_prompts_fit_a_local_fallback_while_it_stands_in(fakes, local, connect):
    fakes["openai"].will(fail(429, retry_after=600))
    model = connect(fakes["openai"], LLM_FALLBACK_MODELS=local.name)

    with pytest.raises(ContextOverflow):
        ask(model, *thread_of(50_000), HELLO)
    assert model.input_tokens == 24_576


def listing(**entry):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 99_000}, {"id": "org/own", **entry}]}}


@pytest.mark.parametrize(
    ("pages", "sees"),
    [
        (listing(max_model_len=8192), False),
        (listing(context_length=8192, architecture={"input_modalities": ["text", "image"]}), True),
        (
            listing(id="any.gguf", owned_by="llamacpp", meta={"n_ctx_train": 131_072})
            | {"/props": {"default_generation_settings": {"n_ctx": 8192}, "modalities": {"vision": True}}},
            True,
        ),
        (
            listing(owned_by="organization_owner")
            | {
                "/api/v0/models/org/own": {
                    "type": "vlm",
                    "max_context_length": 131_072,
                    "loaded_context_length": 8192,
                }
            },
            True,
        ),
    ],
    ids=["vLLM", "OpenRouter", "llama.cpp", "LM Studio"],
)
def test_a_compatible_server_is_asked_for_its_window_once(server, connect, pages, sees):
    server.pages |= pages
    server.will(say("Hi."))

    ask(model := connect(server, LLM_MODEL="openai/org/own"), PICTURE)

    assert (model.input_tokens, bool(server.requests[0].messages[0].images)) == (6144, sees)
    assert server.lookups == list(pages)


@pytest.mark.parametrize(
    "page", [404, "text", {"data": 3}, [None], listing(max_model_len="big")["/v1/models"]]
)
def test_a_server_that_describes_nothing_keeps_the_assumed_window(server, connect, page):
    server.pages["/v1/models"] = page

    assert connect(server, LLM_MODEL="openai/org/own").input_tokens == 128_000 - 8192


@pytest.mark.parametrize(
    "complaint",
    [
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens.",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
        "The number of tokens to keep is greater than the context length (n_keep: 10247 >= n_ctx: 8192).",
        "However, the model is loaded with context length of only 8192 tokens, which is not enough.",
    ],
)
def test_the_window_that_a_refusal_names_is_used_from_then_on(server, connect, complaint):
    server.will(fail(400, complaint))

    with pytest.raises(ContextOverflow):
        ask(model := connect(server))
    assert model.input_tokens == 6144


def test_claude_on_bedrock_finishes_a_long_answer(fakes, connect):
    fakes["bedrock"].will(say("word " * 4200))

    assert not ask(connect(fakes["bedrock"])).cut_short


def test_claude_on_bedrock_sees_and_cites_a_scans_pages(fakes, connect):
    fakes["bedrock"].will(say("The total is 5."))

    assert ask(connect(fakes["bedrock"]), SCAN).message.text == "The total is 5."
    assert fakes["bedrock"].requests[0].messages[0].files == [("application/pdf", "aGk=")]


def test_a_call_that_bedrock_could_not_parse_is_asked_for_again(fakes, connect):
    fakes["bedrock"].will([say("Ordering."), end_with("malformed_tool_use")], say("Whole."))

    assert ask(connect(fakes["bedrock"])).message.text == "Whole."


@pytest.mark.parametrize(
    ("variables", "refusals"),
    [
        ({"LLM_MODEL": "openai/gpt-5.6"}, 1),
        ({"LLM_MODEL": "openai/gpt-5.6", "LLM_REASONING_EFFORT": "low"}, 0),
        ({"LLM_MODEL": "azure/latest"}, 1),
        ({"LLM_MODEL": "azure/latest", "LITELLM_MODEL_TYPE": "azure/gpt-5.6"}, 0),
        ({"LLM_MODEL": "azure/gpt-5.6"}, 0),
        ({"LLM_MODEL": "azure/gpt-5-pro"}, 0),
    ],
)
def test_a_model_that_needs_the_responses_api_gets_it_unstored(server, connect, variables, refusals):
    server.will([think("Hm."), call("fetch-0")], say("Done."))
    model = connect(server, **variables)

    said = ask(model).message
    assert ask(model, HELLO, said, ToolMessage(said.requests[0].id, "The page.")).message.text == "Done."

    assert len(server.rejections) == refusals
    assert [request.body["store"] for request in server.requests] == [False, False]
    assert server.requests[1].messages[1].thinking


def test_behind_a_gateway_without_that_api_it_calls_tools_without_reasoning(server, connect):
    server.respond_with(lambda request: fail(404) if "input" in request.body else call("fetch-0"))

    assert ask(connect(server, LLM_MODEL="openai/gpt-5.6")).message.requests
    assert server.requests[-1].body["reasoning_effort"] == "none"


@pytest.mark.parametrize(
    "name",
    [
        "deepseek/deepseek-v4-pro",
        "openai/deepseek-v4-pro",
        "openai/gemini-3.5-flash",
        "openrouter/anthropic/claude-sonnet-4.6",
        "openai/anthropic/claude-sonnet-4.6",
    ],
)
def test_what_a_service_wants_back_goes_back_in_later_turns_too(server, connect, name):
    server.will([think("One, two."), call("fetch-0"), call("fetch-0")], [think("So."), say("A.")], say("B."))
    model, thread = connect(server, LLM_MODEL=name), [HELLO]

    for _ in range(3):
        said = ask(model, *thread).message
        thread.append(replace(said, provider_state=json.loads(json.dumps(said.provider_state))))
        thread += [ToolMessage(each.id, "The page.") for each in said.requests] or [HELLO]

    assert (said.text, server.rejections) == ("B.", [])
    sent = json.dumps(server.requests[-1].body)
    assert (
        "thought_signature" in sent and "skip_" not in sent
        if "gemini" in name
        else ("One, two." in sent and "So." in sent)
    )


def test_claudes_thinking_through_a_litellm_proxy_is_kept_in_one_piece(server, connect, monkeypatch):
    pieces = [{"thinking": "One, "}, {"thinking": "two."}, {"thinking": "", "signature": "c2ln"}]
    deltas = [
        {"reasoning_content": p["thinking"], "thinking_blocks": [{"type": "thinking", **p}]} for p in pieces
    ]
    monkeypatch.setattr(compatible.OpenAi, "deltas", lambda *_: deltas)
    server.will(call("fetch-0"))

    kept = ask(connect(server)).message.provider_state["message"]

    assert kept["thinking_blocks"] == [{"type": "thinking", "thinking": "One, two.", "signature": "c2ln"}]


@pytest.mark.parametrize(("name", "refusals"), [("openai/devstral", 3), ("openai/gemini-3.5-flash", 1)])
def test_calls_that_another_model_made_are_put_as_an_endpoint_wants_them(server, connect, name, refusals):
    server.respond_with(lambda _: say("Hi."))
    model = connect(server, LLM_MODEL=name)

    assert [ask(model, HELLO, *called(), HELLO).message.text for _ in range(2)] == ["Hi.", "Hi."]
    assert (len(server.rejections), server.requests[1].results) == (refusals, ["The page."])


def test_an_answer_that_is_not_streamed_keeps_its_signature_and_cost_too(server, connect):
    server.will(call("fetch-0"), say("Hi."))

    said = ask(connect(server, LLM_MODEL="openai/gemini-3.5-flash"), stream=False).message
    usage = ask(connect(server, LLM_MODEL="openrouter/anthropic/claude-sonnet-4.6"), stream=False).usage

    assert (said.provider_state["call_fields"], usage.dollars) == (
        [{"extra_content": compatible.SIGNED}],
        0.0123,
    )


def test_deepseek_takes_a_thread_with_answers_that_it_did_not_write(server, connect):
    server.respond_with(lambda _: say("Hi."))
    model = connect(server, LLM_MODEL="openai/deepseek-v4-pro")

    for _ in range(2):
        assert ask(model, HELLO, AssistantMessage("Earlier."), HELLO).message.text == "Hi."
    assert len(server.rejections) == 1


@pytest.mark.parametrize(("second", "refusals"), [("openai/zai-glm-4.7", 1), ("openai/gpt-4.1", 0)])
def test_extra_fields_go_to_no_model_that_refuses_them_or_did_not_write_them(
    server, connect, second, refusals
):
    server.respond_with(lambda _: [think("Hm."), say("Hi.")])
    said = ask(connect(server, LLM_MODEL="openai/zai-glm-4.7")).message
    model = connect(server, LLM_MODEL=second)

    assert [ask(model, HELLO, said, HELLO).message.text for _ in range(2)] == ["Hi.", "Hi."]
    assert len(server.rejections) == refusals


@pytest.mark.parametrize("name", ["openai/gpt-4.1", "openrouter/openai/gpt-5.5"])
@pytest.mark.parametrize("reason", ["error", "network_error", "insufficient_system_resource", "abort"])
def test_an_answer_that_ends_in_an_error_is_asked_for_again(server, connect, name, reason):
    server.will([say("Half"), end_with(reason)], say("Whole."))
    events = []

    ask(connect(server, LLM_MODEL=name), events=events)

    assert events == [Text("Half"), Retracted(4), Text("Whole.")]


@pytest.mark.parametrize(
    "name", ["openai/gpt-5.5", "anthropic/claude-sonnet-4.6", "google/gemini-3.5-flash:online"]
)
def test_a_model_on_openrouter_sees_images_and_has_a_cost(server, connect, name):
    server.will(say("A cat."))

    dollars = ask(connect(server, LLM_MODEL=f"openrouter/{name}"), PICTURE).usage.dollars

    assert server.requests[0].messages[0].images
    assert dollars == 0.0123 if "claude" in name else dollars > 0


@pytest.mark.parametrize(
    ("complaint", "gone"),
    [
        ("Unsupported value: 'temperature' does not support 0.2 with this model.", "temperature"),
        (
            "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "max_tokens",
        ),
        ("Unrecognized request argument supplied: reasoning_effort", "reasoning_effort"),
        ("Unknown parameter: 'stream_options'.", "stream_options"),
        ("Your organization must be verified to stream this model.", "stream"),
    ],
)
def test_a_parameter_that_an_endpoint_refuses_is_left_out_from_then_on(server, connect, complaint, gone):
    server.respond_with(lambda request: fail(400, complaint) if request.body.get(gone) else say("Hi."))
    given = {"LLM_TEMPERATURE": "0.2", "LLM_MAX_TOKENS": "900", "LLM_REASONING_EFFORT": "low"}
    model = connect(server, LLM_MODEL="openai/house-model", **given)

    assert [ask(model).message.text for _ in range(2)] == ["Hi.", "Hi."]
    assert len(server.requests) == 3


def test_claude_behind_a_gateway_that_refuses_cache_marks_goes_without(server, connect):
    server.will(say("Hi."))

    assert ask(connect(server, LLM_MODEL="openai/claude-sonnet-4-6")).message.text == "Hi."
    assert "cache_control" in server.rejections[0]


def test_a_gateway_that_cannot_stream_is_read_all_the_same(server, connect, monkeypatch):
    read = openai.read
    monkeypatch.setattr(openai, "read", lambda *given: replace(read(*given), stream=False))
    server.respond_with(lambda _: say("Hi."))

    assert ask(connect(server)).message.text == "Hi."


@pytest.mark.parametrize("fake", ["responses", "anthropic", "gemini", "bedrock"], indirect=True)
def test_the_reasoning_effort_reaches_the_model(fake, connect):
    fake.will(say("Hi."))

    ask(connect(fake, LLM_REASONING_EFFORT="Low"))

    assert '"low"' in json.dumps(fake.requests[0].body).lower()


@pytest.mark.parametrize(
    ("fake", "variables", "params", "sent"),
    [
        ("openai", {}, {"top_p": 0.5, "top_k": 7}, '"top_k": 7'),
        ("openai", {"LLM_MODEL": "openai/gpt-5.5"}, {"tools": [{"type": "web_search"}]}, '"web_search"'),
        ("openai", {"LLM_MODEL": "openai/gpt-5.5"}, {"web_search_options": {}}, '"web_search'),
        ("responses", {}, {"extra_body": {"safety_identifier": "a"}}, '"store": false'),
        (
            "anthropic",
            {},
            {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
            "web_search_2025",
        ),
        ("gemini", {}, {"tools": [{"googleSearch": {}}]}, "googleSearch"),
    ],
    indirect=["fake"],
)
def test_extra_parameters_are_sent_beside_the_bots_tools(fake, connect, variables, params, sent):
    fake.will(say("Hi."))

    ask(connect(fake, LLM_EXTRA_PARAMS=json.dumps(params), **variables))

    assert sent in json.dumps(fake.requests[0].body)
    assert list(fake.requests[0].tools) == ["fetch-0"]


def test_a_search_that_claude_made_itself_is_no_call_for_the_bot(fakes, connect, monkeypatch):
    stream = anthropic.stream

    def searching(*given):
        for part in stream(*given):
            own = part.replace(b'"type": "tool_use"', b'"type": "server_tool_use"').replace(
                b'"toolu_', b'"srvtoolu_'
            )
            yield own if b"web_search" in part else part

    monkeypatch.setattr(anthropic, "stream", searching)
    fakes["anthropic"].will([call("web_search", query="a"), call("fetch-0", url="b")])

    [request] = ask(connect(fakes["anthropic"])).message.requests

    assert (request.name, json.loads(request.arguments)) == ("fetch-0", {"url": "b"})


@pytest.mark.parametrize("stream", [True, False])
def test_what_claude_found_by_its_own_search_goes_back_to_it(fakes, connect, monkeypatch, stream):
    page = {
        "type": "web_search_result",
        "url": "https://a.example",
        "title": "A",
        "encrypted_content": "c2ln",
    }
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "a"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [page]}
    query = {"type": "input_json_delta", "partial_json": '{"query": "a"}'}
    blocks, whole = anthropic._blocks, anthropic.whole
    monkeypatch.setattr(
        anthropic, "_blocks", lambda step: [(search | {"input": {}}, [query]), (found, []), *blocks(step)]
    )
    monkeypatch.setattr(
        anthropic, "whole", lambda *given: (a := whole(*given)) | {"content": [search, found, *a["content"]]}
    )
    fake = fakes["anthropic"]
    fake.will(call("fetch-0", url="b"), say("Done."))
    model = connect(fake)

    said = ask(model, stream=stream).message
    ask(model, HELLO, said, ToolMessage(said.requests[0].id, "The page."))

    *own, asked = fake.requests[1].body["messages"][1]["content"]
    assert (own, asked["input"], fake.rejections) == ([search, found], {"url": "b"}, [])


def test_extra_parameters_do_not_go_to_another_provider(fakes, connect):
    fakes["openai"].will(fail(401))
    fakes["anthropic"].will(say("Hi."))

    ask(
        connect(fakes["openai"], LLM_EXTRA_PARAMS='{"top_k": 7}', LLM_FALLBACK_MODELS=fakes["anthropic"].name)
    )

    assert "top_k" not in fakes["anthropic"].requests[0].body


@pytest.mark.parametrize("value", ["{top_p: 1}", "[]", '{"messages": []}', '{"tools": [{"function": {}}]}'])
def test_extra_parameters_that_cannot_work_stop_start_up(value):
    with pytest.raises(SetupError, match=r"^LLM_EXTRA_PARAMS: "):
        parse_settings({"LLM_EXTRA_PARAMS": value})


@pytest.mark.parametrize(
    ("fake", "part"),
    [
        ("openai", b": PROCESSING\n\n"),
        ("openai", sse({"id": "1", "choices": [{"index": 0, "delta": {"content": ""}}]})),
        ("responses", sse({"type": "keepalive"}, "keepalive")),
        ("anthropic", sse({"type": "ping"}, "ping")),
        ("gemini", b"\n"),
    ],
    indirect=["fake"],
)
def test_keep_alives_are_no_progress(fake, connect, part):
    fake.respond_with(lambda _: keep_alive(part))

    with pytest.raises(ModelError, match="too long"):
        ask(connect(fake, LLM_TIMEOUT_SECONDS="0.2"))


def test_a_slow_steady_answer_outlasts_the_silence_limit(fake, connect, monkeypatch):
    monkeypatch.setattr(fake, "token_interval", 0.05)
    fake.will(say("word " * 14))

    assert ask(connect(fake, LLM_TIMEOUT_SECONDS="0.5")).message.text == "word " * 14


@pytest.mark.parametrize("step", ["no headers", "keep-alives"])
def test_stop_interrupts_a_request_and_hangs_up(fake, model, step):
    stop = threading.Event()
    fake.will(say("Hi."), hold(threading.Event(), say("Hi.")) if step == "no headers" else keep_alive(b"\n"))
    ask(model)

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, model, stop=stop)
        fake.wait_for_requests(2)
        stop.set()

        assert isinstance(answer.exception(20), Interrupted)
    assert fake.hung_up.wait(20)
    assert len(fake.requests) == 2


@pytest.mark.parametrize(
    "name",
    [
        "azure/gpt-4.1",
        "azure/gpt-5.6",
        "deepseek/deepseek-v4-pro",
        "openrouter/openai/gpt-5.5",
        "ollama/qwen3",
    ],
)
def test_stop_interrupts_a_request_in_litellms_own_pools_too(server, local, connect, name):
    fake, stop = local if "ollama" in name else server, threading.Event()
    fake.will(hold(threading.Event(), say("Hi.")))

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, connect(fake, LLM_MODEL=name, LLM_TIMEOUT_SECONDS="30"), stop=stop)
        fake.wait_for_requests(1)
        stop.set()

        assert isinstance(answer.exception(20), Interrupted)


def test_keep_alives_count_for_a_while_when_claude_writes_a_long_argument(monkeypatch):
    # Each keep-alive takes a sixteenth of a second to come.
    monkeypatch.setattr("collmbo_bot.llm.progress.time", SimpleNamespace(monotonic=count(0, 1 / 16).__next__))
    timer, spent = ProgressTimer(1, threading.Event()), []
    block = sse({"type": "content_block_start", "content_block": {"type": "tool_use"}})
    list(RawStream(timer).relay(iter([block]), "text/event-stream"))

    with suppress(httpcore.ReadTimeout):
        while True:
            timer.read(spent.append)

    assert len(spent) == 5 * 16


def test_litellm_handles_only_a_few_chunks_of_a_long_answer(fake, model, monkeypatch):
    handled, handle = [], CustomStreamWrapper.chunk_creator
    monkeypatch.setattr(
        CustomStreamWrapper, "chunk_creator", lambda s, chunk: handled.append(1) or handle(s, chunk)
    )
    text = " ".join(f"語{n}" for n in range(300))
    fake.will([say(text), call("fetch-0", url="a")])
    events = []

    said = ask(model, events=events).message

    assert "".join(event.delta for event in events) == said.text == text
    assert (len(said.requests), len(handled) < 50) == (1, True)


def test_no_byte_or_word_is_lost_however_a_stream_is_divided():
    chance = random.Random(1)
    for _ in range(200):
        deltas = [chance.choice([{"text": f"語{n}"}] * 4 + [{"other": n}]) for n in range(1, 20)]
        parts = [chance.choice([b"", b": hi\n\n"]) + sse({"delta": d}) for d in deltas]
        body = b"".join(parts).replace(b"\n", chance.choice([b"\n", b"\r\n"]))
        cuts = sorted(chance.sample(range(len(body)), 9))
        chunks = (body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
        raw, seen = RawStream(ProgressTimer(1, threading.Event())), []

        for line in raw.relay(chunks, "text/event-stream"):
            if line.startswith(b"data:"):
                seen.append(delta := json.loads(line[5:])["delta"])
                seen += [{"text": text} for text in raw.text_after(delta["text"])] if "text" in delta else []

        assert seen == deltas
