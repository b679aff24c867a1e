"""Streams that are read while many others are open, over plain HTTP and over TLS."""

import asyncio
import threading
from contextlib import ExitStack, closing
from itertools import chain, pairwise
from types import SimpleNamespace

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from collmbo_bot.core.messages import Prompt, completion_of
from collmbo_bot.llm.pacing import Pacer
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.raw_stream import split_lines
from tests.fakes.serving import Served, self_signed
from tests.llm.asking import HELLO
from tests.llm.test_streams import END, chunk


@pytest.fixture(params=["http", "https"])
def stream(request, connect, tmp_path, monkeypatch):
    """An answer that has begun, in a crowd. `send` writes each of its arguments as a packet of its own."""
    tls = self_signed(tmp_path / "server.pem") if request.param == "https" else None
    if tls:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    responses, peers, ended = [], set(), asyncio.Queue()

    async def serve(http):
        peers.add(http.transport)
        responses.append(response := web.StreamResponse(headers={"Content-Type": "text/event-stream"}))
        await response.prepare(http)
        await response.write(chunk(role="assistant", content="First"))
        await ended.get()
        return response

    async def write(packets, end):
        for packet in packets:
            await responses[-1].write(packet)
        if end:
            await responses[-1].write_eof()
            ended.put_nowait(None)

    def begin():
        answer = model.complete(Prompt("Be brief.", [HELLO], ()))
        assert next(answer).delta == "First"
        return answer

    app = web.Application()
    app.router.add_post("/v1/chat/completions", serve)
    with closing(Served(app, tls=tls)) as server, ExitStack() as crowd:
        env = {"OPENAI_API_KEY": "key", "OPENAI_API_BASE": f"{server.url}/v1"}
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        model = connect(SimpleNamespace(env=env), LLM_MODEL="openai/house")
        for _ in range(50):
            crowd.enter_context(Pacer(ProgressTimer(1, threading.Event())))
        yield SimpleNamespace(
            begin=begin, send=lambda *packets, end=False: server.run(write(packets, end)), peers=peers
        )


def test_the_tokens_that_arrived_meanwhile_are_read_together(stream):
    answer, tokens = stream.begin(), [f" {number}" for number in range(200)]
    stream.send(*(chunk(content=token) for token in tokens))

    pieces = []
    while "".join(pieces) != "".join(tokens):
        pieces.append(next(answer).delta)

    assert len(pieces) < 20
    stream.send(*END, end=True)
    assert completion_of(answer).message.text == "".join(["First", *tokens])


@pytest.mark.parametrize("then", [b": ping\n\n", chunk(reasoning_content="Hm."), chunk(content=" on")[:40]])
def test_words_show_while_the_model_is_silent_after_them(stream, then):
    with closing(stream.begin()) as answer:
        stream.send(chunk(content=" and"), then)

        assert next(answer).delta == " and"


def test_the_next_request_reuses_the_connection(stream):
    for _ in range(3):
        answer = stream.begin()
        stream.send(chunk(content=" and last."), *END, end=True)
        assert completion_of(answer).message.text == "First and last."

    assert len(stream.peers) == 1


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"a", b"\r", b"\n"])).map(b"".join), st.lists(st.integers(0, 30)))
def test_a_body_has_the_same_lines_wherever_it_is_cut(body, cuts):
    chunks = (body[start:end] for start, end in pairwise([0, *sorted(cuts), None]))

    assert [*filter(None, chain.from_iterable(split_lines(chunks)))] == body.splitlines(keepends=True)
