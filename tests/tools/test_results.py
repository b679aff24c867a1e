import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import types

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Media, Outcome, Server, ToolSpec
from collmbo_bot.tools import results
from collmbo_bot.tools.results import prompt_result, resource_result
from tests.fakes.mcp_servers.scripted import McpServer
from tests.harness.toolbox import ToolboxUnderTest


def tool_result(reply, name="place_order", arguments=None, read_only=False):
    tool = Tool(Server("broker", "broker"), name, ToolSpec(name, "", {}), read_only)
    return results.tool_result(reply, tool, arguments or {})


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
    with server, ToolboxUnderTest(forge=server) as host:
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


ROWS = [{"symbol": f"S{n}", "price": n + 0.5} for n in range(30)]


@pytest.mark.parametrize(
    ("text", "structured"),
    [
        (json.dumps(ROWS), {"rows": ROWS}),
        (f"Found these:\n```json\n{json.dumps(ROWS)}\n```", {"rows": ROWS}),
        ("\n".join(f"| {row['symbol']} | {row['price']:.2f} |" for row in ROWS), {"rows": ROWS}),
        (json.dumps(ROWS[:20]), {"rows": ROWS, "next": "more"}),
        ("S7 is a file.", {"content": "S7 is a file."}),
    ],
)
def test_data_given_as_text_and_as_structured_content_is_shown_once(text, structured):
    shown = tool_result(reply(text, structuredContent=structured)).text

    assert shown.count("S7") == 1
    assert ("S29" in shown) == ("rows" in structured)


def test_a_text_that_differs_from_the_structured_content_by_a_sign_hides_neither():
    assert tool_result(reply("pnl: 5", structuredContent={"pnl": -5})).text == 'pnl: 5\n\n{"pnl": -5}'


def every_wrapping(value):
    text = json.dumps(value)
    return [
        reply(text),
        reply(f'{{"step": 1}}\n{text}\nAsk the person what to do next.'),
        reply("Here is the answer.", f"```json\n{text}\n```"),
        reply(structuredContent={"result": value}),
        reply(text, structuredContent={"result": text}),
        reply(json.dumps({"_meta": {}, "data": {"legs": [{"status": "filled"}, value]}})),
        {"content": [{"type": "resource", "resource": {"uri": "x://1", "text": text}}]},
    ]


@pytest.mark.parametrize(
    "value",
    [
        {"error": "insufficient funds"},
        {"id": 7, "Error": {"Code": "Throttled"}},
        {"error": True},
        {"errors": ["no"], "data": None},
        {"userErrors": [{"field": "sku"}]},
        {"errorMessage": "no"},
        {"errcode": 40001, "errmsg": "bad token"},
        {"status": "error"},
        {"status": "REJECTED"},
        {"status": False},
        {"orderStatus": "failed"},
        {"state": "PAYMENT_FAILED"},
        {"result": "NG"},
        {"status": "失敗"},
        {"object": "error"},
        {"success": False},
        {"success": "false"},
        {"ok": 0},
        {"isError": True},
        {"statusCode": 403},
        {"status": "422"},
        {"code": -2010, "msg": "Account has insufficient balance."},
        {"code": "POSITION_NOT_FOUND"},
        {"retCode": 10001},
        {"exit_code": 1},
        {"sent": 3, "failed": 2},
        {"reject_reason": "halted"},
    ],
    ids=json.dumps,
)
def test_a_write_whose_json_signals_an_error_has_failed_however_that_is_wrapped(value):
    assert {tool_result(each).outcome for each in every_wrapping(value)} == {Outcome.FAILED}


@pytest.mark.parametrize(
    "value",
    [
        {"id": 7, "error": None, "errors": [], "failed_at": None, "failed": 0, "isError": False},
        {"error": "", "errors": {}, "error_code": "0", "exception": "None"},
        {"error": {"code": 0, "message": ""}},
        {"errcode": 0, "errmsg": "ok"},
        {"code": 0, "msg": "done"},
        {"code": 200, "message": "Created"},
        {"code": 1, "msg": "success"},
        {"code": "7203", "name": "トヨタ", "status": "accepted"},
        {"status": "canceled", "timeout": 30, "exit_code": 0, "statusCode": 201},
        {"status": "NO_ERROR"},
        {"currency_code": "NOK", "country_code": "NG", "warnings": [{"code": "INVALID_ZIP"}]},
        "エラーはありません",
        "fix-error",
        {"title": "Error: the login failed", "labels": ["error"], "message": "Fix the failure"},
        {"tracking_error": 0.02, "error_rate": 0.1, "on_error": "stop", "ignore_errors": True},
        {"status": "queued", "last_error": "old", "history": [{"status": "failed"}]},
        "Error: plain text is never searched",
    ],
    ids=json.dumps,
)
def test_a_write_whose_json_signals_no_error_has_succeeded(value):
    assert {tool_result(each).outcome for each in every_wrapping(value)} == {Outcome.OK}


def test_what_a_write_was_asked_to_record_is_no_error():
    def outcome(value, *call):
        return tool_result(reply(json.dumps(value)), *call).outcome

    assert outcome({"status": "rejected"}, "reject_request") is Outcome.OK
    assert outcome({"state": "FAILED"}, "set_status", {"status": "failed"}) is Outcome.OK
    assert outcome({"id": 1, "error": "disk full"}, "report", {"error": "disk full"}) is Outcome.OK
    assert outcome({"status": "error"}, "report", {"level": "error"}) is Outcome.FAILED
    assert outcome({"error": "denied"}, "report", {"type": "error"}) is Outcome.FAILED
    assert outcome({"error": "no such request"}, "reject_request") is Outcome.FAILED


@pytest.mark.parametrize(
    "given_reply",
    [
        reply('{"_meta": {}, "data": {"error": {"message": "no", "http_status": 504}}}'),
        reply('{"_meta": {}, "data": {"error": {"message": "slow", "timeout": true}}}'),
        reply('{"success": false, "http_status": 504}'),
        reply("Request timed out", isError=True),
    ],
)
def test_a_write_whose_server_lost_the_answer_is_unknown(given_reply):
    result = tool_result(given_reply)

    assert (result.outcome, result.is_answer) == (Outcome.UNKNOWN, True)


@pytest.mark.parametrize(
    ("given_reply", "outcome"),
    [
        (reply("no", isError=True), Outcome.FAILED),
        (reply(isError=True), Outcome.FAILED),
        (reply('{"ok": false, "error": {"code": "X"}}'), Outcome.FAILED),
        (reply(structuredContent={"success": False}), Outcome.FAILED),
        (reply(structuredContent={"result": {"ok": False}}), Outcome.FAILED),
        (reply('{"error": "no such symbol"}'), Outcome.FAILED),
        (reply('{"status": "error", "message": "no such symbol"}'), Outcome.FAILED),
        (reply('{"_meta": {}, "data": {"error": {"message": "no", "http_status": 504}}}'), Outcome.FAILED),
        (reply('{"ok": true, "data": {"ok": false}}'), Outcome.OK),
        (reply('{"status": "FAILED"}'), Outcome.OK),
        (reply('{"errors": 12}'), Outcome.OK),
        (reply('{"job": 7, "error": {"message": "the job that was looked up failed"}}'), Outcome.OK),
        (reply('{"error": null}'), Outcome.OK),
        (reply('{"ok": false}', '{"ok": true}'), Outcome.OK),
    ],
)
def test_a_read_has_failed_only_if_the_error_is_not_its_data(given_reply, outcome):
    assert tool_result(given_reply, read_only=True).outcome is outcome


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


@pytest.mark.parametrize(
    ("data", "told"),
    [
        ("売上".encode("utf-8-sig")[:-1], True),
        ("売上".encode("utf-16")[:-1], True),
        ("売上 �".encode(), False),
    ],
)
def test_the_model_is_told_when_a_text_file_lost_characters(data, told):
    file = {"uri": "x://t", "mimeType": "text/csv", "blob": encoded(data)}

    result = tool_result({"content": [{"type": "resource", "resource": file}]})

    assert ("could not be decoded" in result.text) is told
