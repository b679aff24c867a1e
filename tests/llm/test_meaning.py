"""What compatible servers and small models really send, through real LiteLLM."""

import json

import pytest

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import Retracted, ToolMessage
from tests.fakes.models import FakeModel, anthropic, call, openai, raw_call, say
from tests.fakes.models.wire import sse
from tests.llm.asking import HELLO, ask

both_ways = pytest.mark.parametrize("stream", [True, False])
A, B = '{"url": "a"}', '{"url": "b"}'


@pytest.fixture
def fake(fakes):
    return fakes["openai"]


@pytest.fixture
def send(fake, model, monkeypatch):
    """Answer with these very deltas, or with the one message. Other keywords go beside `choices`."""

    def send(*deltas, stream=True, **beside):
        head = {"id": "chatcmpl-1", "created": 1, "model": "gpt-4.1"} | beside

        def chunks(*_):
            for delta, finish in [*((each, None) for each in deltas), ({}, "stop")]:
                choice = {"index": 0, "delta": delta, "finish_reason": finish}
                yield sse(head | {"object": "chat.completion.chunk", "choices": [choice]})
            yield b"data: [DONE]\n\n"

        choice = {"index": 0, "message": {"role": "assistant"} | deltas[0], "finish_reason": "stop"}
        monkeypatch.setattr(openai, "stream", chunks)
        monkeypatch.setattr(openai, "whole", lambda *_: head | {"choices": [choice], "usage": openai.USAGE})
        fake.will(say(""))
        said = ask(model, events=(events := []), stream=stream).message
        assert seen(events) == said.text
        return said

    return send


def seen(events):
    text = ""
    for event in events:
        text = text[: -event.length] if isinstance(event, Retracted) else text + event.delta
    return text


def part(arguments=None, name=None, **labels):
    return {"tool_calls": [labels | {"function": {"name": name, "arguments": arguments}}]}


def named(arguments="", **labels):
    return part(arguments, "fetch-0", **labels)


def pages(said):
    assert {each.name for each in said.requests} == {"fetch-0"}
    assert len({each.id for each in said.requests}) == len(said.requests)
    return "".join(json.loads(each.arguments).get("url", "-") for each in said.requests)


DELTAS = {
    "no index": ("ab", named(id="1"), part(A), named(id="2"), part(B[:4]), part(B[4:])),
    "no id": ("ab", named(A, index=0), named(B, index=1)),
    "neither": ("ab", named(A), named(B)),
    "no id and no arguments": ("-", named(index=0)),
    "one index": ("ab", named(A, index=0, id="1"), named(B, index=0, id="2")),
    "one index and one id": ("ab", named(A, index=0, id="1"), named(B, index=0, id="1")),
    "one index, no arguments": ("-b", named(index=0, id="1"), named(B, index=0, id="2")),
    "two equal calls": ("aa", named(A, index=0, id="1"), named(A, index=0, id="2")),
    "interleaved": ("ab", named(index=0, id="1"), named(index=1, id="2"), part(A, index=0), part(B, index=1)),
    "interleaved by id": ("ab", named(id="1"), named(id="2"), part(A, id="1"), part(B, id="2")),
    "index only at first": ("ab", named(A, index=0, id="1"), named(index=1, id="2"), part(B)),
    "a rising index": ("a", named(index=0, id="1"), part(A[:4], index=1), part(A[4:], index=2)),
    "a new id each time": ("a", named(id="1"), named(A[:4], id="2"), part(A[4:], id="3")),
    "an empty id and name": ("a", named(index=0, id="1"), part(A, "", index=0, id="")),
    "a repeated name": ("a", named(A[:4], index=0, id="1"), named(A[4:], index=0), named(index=0)),
    "a name in pieces": ("a", part("", "fet", index=0, id="1"), part("", "ch-0", index=0), part(A, index=0)),
    "a late name": ("a", part(A[:4], index=0, id="1"), named(A[4:], index=0)),
    "cumulative": ("a", named(A[:4], id="1"), part(A[:9]), part(A)),
    "all again at the end": ("a", named(A[:4], id="1"), part(A[4:]), named(A, id="1")),
    "an empty object first": ("a", named("{}", id="1"), part(A[:4]), part(A[4:])),
    "an empty object last": ("a", named(A, id="1"), part("{}")),
    "an object": ("a", named({"url": "a"}, index=0, id="1")),
}


@pytest.mark.parametrize("habit", DELTAS)
def test_deltas_make_the_calls_that_were_meant(send, habit):
    meant, *deltas = DELTAS[habit]

    assert pages(send(*deltas)) == meant


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (f"```json\n{A}\n```", "a"),
        (json.dumps(A), "a"),
        (json.dumps(json.dumps(A)), "a"),
        (f"[{A}]", "a"),
        (f"{A}\n</tool_call>", "a"),
        ('{"url": "a, }", "more": [1,],}', "a, }"),
        ("{'url': 'it\\'s \"None\"', raw: True}", 'it\'s "None"'),
        ('{"url": "a\nb"}', "a\nb"),
        (A + B, "ab"),
        (A + A, "a"),
    ],
)
def test_arguments_with_one_meaning_become_json(fake, model, written, meant):
    fake.will(raw_call("fetch-0", written), say("Done."))

    said = ask(model, stream=False).message
    ask(model, HELLO, said, *(ToolMessage(each.id, "A page.") for each in said.requests))

    assert pages(said) == meant
    assert "invalid_arguments" not in json.dumps(fake.requests[1].body)


@pytest.mark.parametrize(
    "written", ['{"usd": 10', '{"usd": 1,000}', r'{"a": "\d+",}', '{"a": 1}{"a": 1, "b": 2}', '{"a": 1} or 2']
)
def test_arguments_in_doubt_stay_as_written(fake, model, written):
    fake.will(raw_call("fetch-0", written))

    assert [each.arguments for each in ask(model, stream=False).message.requests] == [written]


@both_ways
def test_content_in_parts_gives_its_text_without_its_thinking(send, stream):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}

    assert send({"content": [thinking, {"type": "text", "text": "Five."}]}, stream=stream).text == "Five."


@both_ways
def test_a_refusal_is_the_answer(send, stream):
    assert send({"refusal": "I cannot help."}, stream=stream).text == "I cannot help."


@both_ways
@pytest.mark.parametrize("text", ["<think>Let me see.</think> Five.", "Let me see.\n</think>\n\nFive."])
def test_reasoning_in_the_text_is_no_part_of_the_answer(send, text, stream):
    assert send(*({"content": each} for each in (text if stream else [text])), stream=stream).text == "Five."


def test_ollamas_reasoning_tags_are_read_the_same_way_and_its_call_needs_no_arguments(connect, monkeypatch):
    with FakeModel("ollama") as ollama:
        monkeypatch.setenv("OLLAMA_API_BASE", ollama.env["OLLAMA_API_BASE"])
        ollama.will([say("<think> Let me see. </think> Write `<think>` first."), call("fetch-0")])

        said = ask(connect(ollama)).message

    assert (said.text, pages(said)) == ("Write `<think>` first.", "-")


@both_ways
@pytest.mark.parametrize("form", ["One moment. <tool_call>%s</tool_call>", "%s", "```json\n%s\n```"])
def test_a_call_written_as_text_is_not_run_and_the_model_is_asked_again(fake, model, form, stream):
    fake.will(say(form % '{"name": "fetch-0", "arguments": {"url": "a"}}'), call("fetch-0", url="b"))

    said = ask(model, events=(events := []), stream=stream).message

    assert (pages(said), seen(events)) == ("b", "")
    assert "no valid tool call" in fake.requests[1].text


def test_a_model_that_only_ever_writes_calls_as_text_ends_in_a_notice(fake, model):
    fake.respond_with(lambda _: say('<tool_call>{"name": "fetch-0"}</tool_call>'))

    with pytest.raises(ModelError, match="no answer"):
        ask(model, events=(events := []))

    assert events == []


def test_json_that_is_no_call_is_an_answer(send):
    text = '{"name": "Alice", "arguments": ["a"]}'

    assert send({"content": text}).text == text


def test_a_call_made_both_ways_is_made_once(send):
    said = send({"content": 'Looking. <tool_call>{"name": "fetch-0"}</tool_call>'}, named(A, id="1"))

    assert (said.text, pages(said)) == ("Looking.", "a")


def cited(url, start=0, end=0):
    return {
        "type": "url_citation",
        "url_citation": {"url": url, "title": "", "start_index": start, "end_index": end},
    }


@both_ways
def test_numbered_citations_become_links(send, stream):
    urls = ["https://a.example/x (y)", "https://b.example", "javascript:alert(1)"]

    said = send({"content": "Up[1][2], `x[1]` [3] [9]."}, citations=urls, stream=stream)

    assert said.text == "Up[[1]](https://a.example/x%20%28y%29)[[2]](https://b.example), `x[1]` [3] [9]."


@both_ways
@pytest.mark.parametrize(
    ("text", "annotation", "meant"),
    [
        ("Up [1].", cited("https://a.example"), "Up [[1]](https://a.example)."),
        ("Up [4].", cited("https://a.example", 3, 6), "Up [[4]](https://a.example)."),
        ("Up.", cited("https://a.example", 0, 3), "Up.\n\n[[1]](https://a.example)"),
        ("[Up](https://a.example).", cited("https://a.example"), "[Up](https://a.example)."),
    ],
)
def test_annotations_become_links(send, text, annotation, meant, stream):
    assert send({"content": text, "annotations": [annotation]}, stream=stream).text == meant


def test_the_sources_of_claudes_web_search_follow_its_answer(fakes, connect, monkeypatch):
    citation = {"type": "web_search_result_location", "url": "https://a.example", "cited_text": "Up"}
    event = {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "citations_delta", "citation": citation},
    }
    stream = anthropic.stream

    def with_citation(*arguments):
        for each in stream(*arguments):
            yield from [sse(event), each] if b"content_block_stop" in each else [each]

    monkeypatch.setattr(anthropic, "stream", with_citation)
    fakes["anthropic"].will(say("Up."))

    assert ask(connect(fakes["anthropic"])).message.text == "Up.\n\n[[1]](https://a.example)"
