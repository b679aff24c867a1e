import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import types

from collmbo_bot.core.tools import Media, Outcome
from collmbo_bot.tools.results import prompt_result, resource_result, tool_result
from tests.fakes.mcp_servers.scripted import McpServer
from tests.tools.hosting import Host


def encoded(data):
    return base64.b64encode(data).decode()


def reply(*texts, **more):
    return {"content": [{"type": "text", "text": text} for text in texts], **more}


def test_every_kind_of_content_arrives():
    png, svg, wav, pdf = map(encoded, (b"\x89PNG", b"<svg/>", b"RIFF", b"%PDF"))
    csv = encoded("品名,数量\nりんご,3".encode("cp932"))
    blocks = [
        "summary",
        types.ImageContent(data=png, mime_type="image/png"),
        types.ImageContent(data=svg, mime_type="image/svg+xml"),
        types.AudioContent(data=wav, mime_type="audio/wav"),
        types.EmbeddedResource(resource=types.BlobResourceContents(uri="file:///a/report.pdf", blob=pdf)),
        types.EmbeddedResource(
            resource=types.BlobResourceContents(uri="x://t", blob=csv, mime_type="text/csv")
        ),
        types.EmbeddedResource(resource=types.TextResourceContents(uri="x://note", text="a note")),
        types.ResourceLink(uri="forge://result/7", name="Result 7"),
    ]
    server = McpServer()
    server.tool(lambda: blocks, name="report")
    with server, Host(forge=server) as host:
        result = host.call("report-0")
    assert result.outcome is Outcome.OK
    assert result.media == (
        Media("image/png", png),
        Media("image/svg+xml", svg),
        Media("audio/wav", wav),
        Media("application/pdf", pdf, "report.pdf"),
    )
    for expected in ("summary", "<svg/>", "りんご,3", "x://note", "a note", "forge://result/7 | Result 7"):
        assert expected in result.text


@pytest.mark.parametrize(
    ("texts", "structured", "expected"),
    [
        (['{ "a": 1 }'], {"a": 1}, '{ "a": 1 }'),
        (["hello"], {"result": "hello"}, "hello"),
        (["1", "2"], {"result": [1, 2]}, "1\n\n2"),
        (["One order."], {"id": "注文"}, 'One order.\n\n{"id": "注文"}'),
        ([], {"result": []}, '{"result": []}'),
    ],
)
def test_structured_content_is_added_only_where_it_says_more(texts, structured, expected):
    assert tool_result(reply(*texts, structuredContent=structured)).text == expected


@pytest.mark.parametrize(
    ("given_reply", "outcome"),
    [
        (reply("no", isError=True), Outcome.FAILED),
        (reply('{"ok": false, "error": {"code": "X"}}'), Outcome.FAILED),
        (reply(structuredContent={"success": False}), Outcome.FAILED),
        (reply(structuredContent={"result": {"ok": False}}), Outcome.FAILED),
        (reply('{"ok": true, "data": {"ok": false}}'), Outcome.OK),
        (reply('{"ok": 0}'), Outcome.OK),
        (reply('{"error": {"message": "no"}}'), Outcome.FAILED),
        (reply('{"_meta": {}, "data": {"error": {"message": "no", "http_status": 422}}}'), Outcome.FAILED),
        (reply('{"_meta": {}, "data": {"error": {"message": "no", "http_status": 504}}}'), Outcome.UNKNOWN),
        (reply('{"_meta": {}, "data": {"error": {"message": "slow", "timeout": true}}}'), Outcome.UNKNOWN),
        (reply('{"job": 7, "error": {"message": "the job that was looked up failed"}}'), Outcome.OK),
        (reply('{"error": null}'), Outcome.OK),
        (reply('{"ok": false}', '{"ok": true}'), Outcome.OK),
    ],
)
def test_a_result_that_says_it_failed_gets_no_tick(given_reply, outcome):
    assert tool_result(given_reply).outcome is outcome


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (
            "401 for https://api.test/v1/quote?symbol=SPY&apikey=demo1",
            "401 for https://api.test/v1/quote?symbol=SPY&apikey=[secret]",
        ),
        ("no route to postgres://app:hunter2@db/main", "no route to postgres://app:[secret]@db/main"),
        (
            "410: https://hooks.test/services/T1/x9Kq2Lx7Tz1Vb8Nm3Rw6",
            "410: https://hooks.test/services/T1/[secret]",
        ),
        ("sent Authorization: Bearer eyJhbGciOi.J9x7Tz1Vb8", "sent Authorization: Bearer [secret]"),
        ("Sign in at https://id.test/auth?client_id=7&state=x9Kq2Lx7Tz1Vb8Nm3Rw6", None),
        ("Failed to fetch https://example.com/docs/missing - status code 404", None),
    ],
)
def test_a_tools_error_loses_the_keys_that_it_quotes_and_nothing_else(error, told):
    assert tool_result(reply(error, isError=True)).text == (told or error)
    assert tool_result(reply(error)).text == error


WORDS = st.sampled_from(
    [
        "content",
        "contents",
        "messages",
        "type",
        "text",
        "image",
        "resource",
        "data",
        "blob",
        "uri",
        "mimeType",
        "result",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(WORDS, JSON, max_size=4), max_size=3), JSON)
def test_any_reply_gives_some_text(blocks, structured):
    odd = {"content": blocks, "contents": blocks, "messages": blocks, "structuredContent": structured}
    for read in (tool_result, resource_result, prompt_result):
        assert read(json.loads(json.dumps(odd))).text


def test_a_broken_file_costs_only_itself():
    blocks = [{"type": "image", "data": "A", "mimeType": "image/png"}, {"type": "text", "text": "Filled."}]

    result = tool_result({"content": blocks})

    assert (result.outcome, result.media) == (Outcome.OK, ())
    assert result.text.endswith("its base64 is broken.]\n\nFilled.")
