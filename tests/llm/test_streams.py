"""Chat Completions streams that bend OpenAI's framing, as gateways and local servers are reported to send them."""

import json
import queue
import threading

import httpx
import litellm
import pytest
from litellm.integrations.custom_logger import CustomLogger

from collmbo_bot.core.errors import ModelError
from collmbo_bot.llm.chat_reader import ChatReader
from collmbo_bot.llm.progress import ProgressTimer
from tests.fakes.models import openai, say
from tests.llm.asking import ask
from tests.llm.test_meaning import seen

HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "house"}
DONE = b"data: [DONE]\n\n"
URL = '{"url": "a"}'


def event(**fields):
    return f"data: {json.dumps(HEAD | fields, ensure_ascii=False)}\n\n".encode()


def chunk(finish=None, **delta):
    return event(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])


def calling(arguments, finish=None, name=None, **labels):
    function = {"name": name, "arguments": arguments}
    return chunk(finish, tool_calls=[{"index": 0, "function": function} | labels])


def words(finish=None, **beside):
    return [chunk(finish, content=each, **beside) for each in ("One", " two", " three.")]


END = [chunk("stop"), DONE]
OPENING = calling("", name="fetch-0", id="call_1", type="function")
WHOLE = [{"index": 0, "message": {"role": "assistant", "content": "One two three."}, "finish_reason": "stop"}]
ANSWERS = {
    "stop on every chunk": [*words("stop"), DONE],
    "stop after the reasoning": [chunk("stop", reasoning_content="Hm."), *words(), *END],
    "stop on an empty first chunk": [chunk("stop", role="assistant", content=""), *words(), *END],
    "an empty reason": [*words(""), *END],
    "a reason in words": [*words("null"), *END],
    "no reason": [*words(), DONE],
    "no DONE": [*words(), chunk("stop")],
    "an unknown reason": [*words(), chunk("eos_token"), DONE],
    "empty calls": [*words(tool_calls=[]), *END],
    "null fields": [*words(tool_calls=None, function_call=None, role=None), *END],
    "a blank old-style call": [*words(function_call={"name": "", "arguments": ""}), *END],
    "a blank call": [*words(tool_calls=[{"id": "", "type": "", "function": {"name": ""}}]), *END],
    "an empty role": [*words(role=""), *END],
    "null choices": [*words(), chunk("stop"), event(choices=None, usage=openai.USAGE), DONE],
    "no choices": [event(), *words(), *END],
    "a null delta": [*words(), event(choices=[{"index": 0, "delta": None, "finish_reason": "stop"}]), DONE],
    "filter results": [
        event(id="", model="", created=0, object="", choices=[], prompt_filter_results=[]),
        *words(),
        event(choices=[{"index": 0, "finish_reason": None, "content_filter_results": {}}]),
        *END,
    ],
    "null counts": [*words(), chunk("stop"), event(choices=[], usage=dict.fromkeys(openai.USAGE)), DONE],
    "a null event": [*words(), b"data: null\n\n", *END],
    "an empty event": [b"data: \n\n", *words(), *END],
    "a comment as data": [b"data: : keep-alive\n\n", *words(), *END],
    "a ping": [b'event: ping\ndata: {"type": "ping"}\n\n', *words(), *END],
    "a null error": [event(choices=[], error=None), *words(), *END],
    "no space": [each.replace(b"data: ", b"data:") for each in (*words(), *END)],
    "a byte order mark": [b"\xef\xbb\xbf", *words(), *END],
    "the whole message at the end": [*words(), event(choices=WHOLE), DONE],
    "only a whole message": [event(choices=WHOLE), DONE],
    "an event on several lines": [
        each.replace(b', "choices"', b',\ndata: "choices"') for each in (*words(), *END)
    ],
    "no blank lines": [each[:-1] for each in (*words(), *END)],
    "lines that end in CR": [each.replace(b"\n", b"\r") for each in (*words(), *END)],
    "lines of bare JSON": [each.removeprefix(b"data: ")[:-1] for each in (*words(), chunk("stop"))],
    "half a character in a field": [chunk(reasoning="あ").replace("あ".encode(), b"\xe3"), *words(), *END],
    "an event after DONE": [*words(), *END, event(choices=[], cost="0")],
}
CALLS = {
    "no reason": [OPENING, calling(URL), DONE],
    "stop on every chunk": [
        chunk("stop", content=""),
        OPENING,
        calling(URL[:5], "stop"),
        calling(URL[5:], "stop"),
        DONE,
    ],
    "the reason before the arguments": [OPENING, chunk("tool_calls"), calling(URL), DONE],
    "an object for arguments": [calling(json.loads(URL), name="fetch-0", id="call_1", type="function"), *END],
    "an empty type": [OPENING, calling(URL, name="", id="", type=""), *END],
    "a null index": [calling(URL, name="fetch-0", id="call_1", type="function", index=None), *END],
    "a number for an id": [calling(URL, name="fetch-0", id=7, type="function"), *END],
    "a null function": [OPENING, calling(URL), chunk(tool_calls=[{"index": 0, "function": None}]), *END],
    "the old style": [
        chunk(function_call={"name": "fetch-0", "arguments": URL}),
        chunk("function_call"),
        DONE,
    ],
}
BROKEN = {
    "an end with neither a reason nor DONE": words(),
    "an error object": [*words(), b'data: {"error": {"message": "Upstream failed.", "code": 502}}\n\n', DONE],
    "an error in words": [*words(), b'data: {"error": "Upstream failed."}\n\n', DONE],
    "an error of vLLM's": [
        *words(),
        b'data: {"object": "error", "message": "Engine dead.", "code": 500}\n\n',
        DONE,
    ],
    "an error event": [*words(), b'event: error\ndata: {"message": "Upstream failed."}\n\n', DONE],
    "an error line of llama.cpp's": [*words(), b'error: {"code": 500, "message": "Slot failed."}\n\n', DONE],
    "an error in the choice": [
        *words(),
        event(choices=[{"index": 0, "delta": {}, "error": {"code": 502}}]),
        DONE,
    ],
    "an event that is no JSON": [*words(), b"data: <html>\n\n", *END],
    "choices that are no list": [*words(), event(choices="none"), *END],
    "an error by its type": [*words(), b'data: {"type": "error", "message": "Upstream failed."}\n\n', DONE],
    "a gateway's error in the middle": [*words(), b'{"detail": "Upstream failed."}\n'],
    "a gateway's error for a body": [b'{"code": 1001, "msg": "Upstream failed.", "success": false}'],
    "bare JSON that just ends": [each.removeprefix(b"data: ") for each in words()],
    "half an event": [*words(), chunk(content=" four")[:60]],
}


@pytest.fixture(params=["openai", "hosted_vllm"])
def play(request, fakes, connect, monkeypatch):
    """Answer each request with the next of these bodies. LiteLLM has one sender for OpenAI, and one for the rest."""
    fake = fakes["openai"]
    monkeypatch.setenv("HOSTED_VLLM_API_KEY", openai.KEY)
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", f"{fake.url}/v1")

    def play(*bodies):
        left = list(bodies)
        monkeypatch.setattr(openai, "stream", lambda *_: left.pop(0))
        fake.will(*[say("")] * len(bodies))
        said = ask(connect(fake, LLM_MODEL=f"{request.param}/house"), events=(events := [])).message
        assert seen(events) == said.text
        return said

    return play


@pytest.mark.parametrize("kind", ANSWERS)
def test_an_answer_arrives_whole(play, kind):
    said = play(ANSWERS[kind])

    assert (said.text, said.requests) == ("One two three.", ())


def test_digits_that_come_as_numbers_are_text(play):
    assert play([*(chunk(content=each) for each in ("Pay ", 1, 0, 0, " yen.")), *END]).text == "Pay 100 yen."


@pytest.mark.parametrize("kind", CALLS)
def test_a_call_arrives_whole(play, kind):
    [request] = play(CALLS[kind]).requests

    assert (request.name, json.loads(request.arguments)) == ("fetch-0", {"url": "a"})


@pytest.mark.parametrize("kind", BROKEN)
def test_an_answer_that_broke_off_is_asked_for_again(play, kind):
    assert play(BROKEN[kind], [chunk(content="Whole."), *END]).text == "Whole."


def test_a_text_with_no_reason_broke_off_if_its_server_gives_reasons(fakes, connect, monkeypatch):
    bodies = [[*words(), *END], [chunk(content="Half"), DONE], [chunk(content="Whole."), *END]]
    monkeypatch.setattr(openai, "stream", lambda *_: bodies.pop(0))
    fakes["openai"].respond_with(lambda _: say(""))
    model = connect(fakes["openai"])

    assert [ask(model).message.text for _ in range(2)] == ["One two three.", "Whole."]


@pytest.mark.parametrize("label", ["application/json", "text/event-stream", "text/plain"])
@pytest.mark.parametrize(
    "body", [b"".join([*words(), *END]), json.dumps({"choices": WHOLE}, indent=1).encode()]
)
def test_a_body_is_read_as_what_it_is_whatever_its_label(label, body):
    response = httpx.Response(200, headers={"content-type": label}, content=iter([body]))
    reader = ChatReader(response, ProgressTimer(1, threading.Event()), must_finish=True)

    assert "".join(reader) == reader.answer().message["content"] == "One two three."


def test_a_line_separator_inside_an_answer_ends_no_event(play):
    text = "One\u2028two\x85three\u2029four"

    assert play([chunk(content=text), *END]).text == text


def counts(prompt=1000, answer=10, total=None, **beside):
    usage = {"prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": total or prompt + answer}
    return event(choices=[], usage=usage | beside)


@pytest.fixture
def answering(fakes, connect, monkeypatch):
    """Return a model whose every answer is these events."""

    def answering(*events):
        monkeypatch.setattr(openai, "stream", lambda *_: events)
        fakes["openai"].respond_with(lambda _: say(""))
        return connect(fakes["openai"], LLM_MODEL="openai/house")

    return answering


REASONED = {"completion_tokens_details": {"reasoning_tokens": 500}}
CACHED = {"prompt_tokens_details": {"cached_tokens": 900}}


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        pytest.param([counts(total=1510, **REASONED)], (1000, 510, 0, 0), id="reasoning beside the answer"),
        pytest.param([counts(answer=510, **REASONED)], (1000, 510, 0, 0), id="reasoning within it"),
        pytest.param([counts(answer=0, **CACHED), counts(prompt=0)], (1000, 10, 900, 0), id="in two halves"),
        pytest.param([counts(answer=1), counts(), counts(0, 0)], (1000, 10, 0, 0), id="zeros at the end"),
        pytest.param([counts(cost_in_usd_ticks=5 * 10**9)], (1000, 10, 0, 0.5), id="xAI's cost"),
        pytest.param([counts(cost={"total_cost": 0.5})], (1000, 10, 0, 0.5), id="Perplexity's cost"),
    ],
)
def test_all_that_a_provider_bills_is_counted(answering, events, expected):
    usage = ask(answering(*words(), chunk("stop"), *events, DONE)).usage

    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.dollars) == expected


def test_an_errors_status_may_come_as_text(answering):
    with pytest.raises(ModelError, match="busy"):
        ask(answering(b'data: {"error": {"message": "Slow down.", "code": "429"}}\n\n'))


def test_a_whole_body_with_no_choice_was_filtered(answering):
    assert ask(answering(b'{"choices": []}')).cut_short


def test_a_callback_gets_the_streams_events_and_then_its_id_reasoning_cost_and_start(answering, monkeypatch):
    pieces, ends = queue.Queue(), queue.Queue()

    class Handler(CustomLogger):
        def log_stream_event(self, kwargs, response_obj, start_time, end_time):
            pieces.put(response_obj.choices[0].delta.content)

        def log_success_event(self, kwargs, response_obj, start_time, end_time):
            ends.put((response_obj, kwargs["response_cost"], kwargs["completion_start_time"] < end_time))

    model = answering(chunk(reasoning_content="Hm."), *words(), chunk("stop"), counts(cost=0.25), DONE)
    for name in ("input_callback", "success_callback", "failure_callback"):
        monkeypatch.setattr(litellm, name, [])
    for name in ("_async_success_callback", "_async_failure_callback"):
        monkeypatch.setattr(litellm, name, [])
    monkeypatch.setattr(litellm, "callbacks", [Handler()])
    heard = set()

    class Waiting(list):
        def append(self, event):
            while event.delta not in heard:
                heard.add(pieces.get(timeout=10))

    ask(model, events=Waiting())

    response, cost, started_before_the_end = ends.get(timeout=10)
    assert heard - {""} == {"One", " two", " three."}
    assert (response.id, response.choices[0].message.reasoning_content) == ("chatcmpl-1", "Hm.")
    assert (cost, started_before_the_end) == (0.25, True)
