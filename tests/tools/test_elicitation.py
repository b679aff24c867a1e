import asyncio
import threading
from dataclasses import replace

import pytest
from mcp.shared.exceptions import MCPError

from collmbo_bot.core.questions import Choice, Field, Question
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Outcome
from collmbo_bot.tools.client.elicitation import ask_caller, question_from
from collmbo_bot.tools.client.limits import MAX_QUESTIONS
from collmbo_bot.tools.client.request_record import RequestRecord
from tests.fakes.mcp_servers.script import LEGACY, MODERN
from tests.fakes.mcp_servers.scripted import McpServer
from tests.harness.toolbox import ShiftedMonotonicClock, StubCaller, ToolboxUnderTest, eventually

FORM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "lots": {"type": "integer", "default": 1}},
}


@pytest.fixture(scope="module", params=[MODERN, LEGACY])
def server(request):
    server = McpServer(revision=request.param)
    together = threading.Barrier(2, timeout=10)

    @server.tool
    def confirm(account, meet=False):
        if meet:
            together.wait()
        answer = server.ask(f"Trade on {account}?", FORM)
        return {"action": answer.action, **(answer.content or {})}

    server.tool(lambda url: server.ask("Sign the terms.", url=url).action, name="visit")
    with server:
        yield server


@pytest.fixture(scope="module")
def host(server):
    with ToolboxUnderTest(broker=server) as host:
        yield host.ready()


def test_concurrent_callers_each_get_their_own_question_and_defaults_fill_the_gaps(host):
    people = {name: StubCaller(name=name) for name in ("Aki", "Bo")}
    calls = {
        name: host.begin("confirm-0", person, account=name, meet=True) for name, person in people.items()
    }
    for name, person in people.items():
        assert calls[name].result().text == f'{{"action": "accept", "lots": 1, "name": "{name}"}}'
        assert [question.message for question in person.questions] == [f"Trade on {name}?"]


@pytest.mark.parametrize("action", ["decline", "cancel"])
def test_a_refusal_reaches_the_server_without_values(host, action):
    assert (
        host.call("confirm-0", StubCaller(action, name="x"), account="a").text == f'{{"action": "{action}"}}'
    )


def test_only_a_web_page_is_offered_as_a_link(host):
    person = StubCaller()
    assert host.call("visit-0", person, url="https://broker.test/terms").text == "accept"
    assert host.call("visit-0", person, url="javascript:alert(1)").text == "decline"
    assert person.questions == [Question("Sign the terms.", url="https://broker.test/terms")]


def test_a_link_that_holds_a_shared_key_is_shown_to_nobody(server):
    person = StubCaller()
    with ToolboxUnderTest(broker=server, secret="avmcp_8f3kQ29x") as host:
        assert host.call("visit-0", person, url="https://broker.test/u/avmcp_8f3kQ29x").text == "decline"
    assert person.questions == []


def test_the_time_limit_waits_while_the_person_thinks(server, host, monkeypatch):
    clock, checks, check = ShiftedMonotonicClock(monkeypatch), [], RequestRecord.stop_if_due
    monkeypatch.setattr(RequestRecord, "stop_if_due", lambda record: checks.append(check(record)))

    def until_checked():
        before = len(checks)
        return eventually(lambda: len(checks) > before)

    class Thinker(StubCaller):
        def ask(self, question):
            clock.ahead = 1000
            until_checked()
            return super().ask(question)

    server.tool(lambda: server.ask("Sure?", FORM) and until_checked(), name="think")
    tool = replace(host.catalogue().find("confirm-0"), name="think")
    assert host.send(tool, {}, Thinker()).text == "True"


def test_a_call_cannot_bury_the_person_in_questions():
    person, record = StubCaller(), RequestRecord(open_questions=MAX_QUESTIONS)

    assert asyncio.run(ask_caller(Question("Again?"), record, person)).action == "cancel"
    assert person.questions == []


def test_a_form_with_a_required_field_of_no_known_kind_is_not_shown():
    schema = {"properties": {"tree": {"type": "object"}, "odd": 7, "name": {"type": "string"}}}

    assert question_from({"requestedSchema": schema}, Secrets()).fields == (Field("name", "name"),)
    assert question_from({"requestedSchema": schema | {"required": ["tree"]}}, Secrets()) is None


def test_a_call_that_needs_a_visit_first_shows_the_link_and_is_not_repeated():
    def order():
        visit = {
            "mode": "url",
            "message": "Link it.",
            "url": "https://broker.test/link",
            "elicitationId": "1",
        }
        raise MCPError(-32042, "Visit first", {"elicitations": [visit]})

    server, person = McpServer(revision=LEGACY), StubCaller()
    server.tool(order)
    with server, ToolboxUnderTest(broker=server) as host:
        result = host.call("order-0", person)
    assert (result.outcome, len(server.calls)) == (Outcome.FAILED, 1)
    assert "make the call again" in result.text
    assert person.questions == [Question("Link it.", url="https://broker.test/link")]


UP = (Choice("u", "Up"),)
PLAIN = (Choice("u", "u"),)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": "string", "format": "email", "maxLength": 9}, {"format": "email", "maximum": 9}),
        ({"type": "string", "format": "hostname", "default": 3}, {}),
        ({"type": "number", "minimum": 0, "default": 0.5}, {"kind": "number", "minimum": 0, "default": 0.5}),
        ({"type": "integer", "default": 2.0}, {"kind": "integer", "default": 2}),
        ({"type": "boolean", "default": False}, {"kind": "boolean", "default": False}),
        ({"type": "string", "enum": ["u"]}, {"kind": "choice", "choices": PLAIN}),
        ({"type": "string", "enum": ["u"], "enumNames": ["Up"]}, {"kind": "choice", "choices": UP}),
        ({"type": "string", "oneOf": [{"const": "u", "title": "Up"}]}, {"kind": "choice", "choices": UP}),
        (
            {"type": "array", "items": {"enum": ["u"]}, "minItems": 1},
            {"kind": "choices", "choices": PLAIN, "minimum": 1},
        ),
        (
            {"type": "array", "items": {"anyOf": [{"const": "u", "title": "Up"}]}},
            {"kind": "choices", "choices": UP},
        ),
    ],
)
def test_every_kind_of_field_is_understood(schema, expected):
    params = {"message": "?", "requestedSchema": {"properties": {"f": schema}, "required": ["f"]}}
    assert question_from(params, Secrets()).fields == (Field("f", "f", required=True, **expected),)
