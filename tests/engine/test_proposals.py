import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Server, ToolSpec
from collmbo_bot.engine.arguments import parse_arguments
from collmbo_bot.engine.proposals import propose
from collmbo_bot.files.references import FileReferences
from tests.contracts.proxy import Site
from tests.fakes.models import raw_call, say


def test_a_schema_that_refers_to_a_url_makes_the_bot_fetch_nothing_and_its_tool_still_works():
    with closing(Site()) as site:
        schema = {"properties": {"n": {"$ref": site.page("/n.json", json.dumps({"type": "string"}))}}}
        tool = Tool(Server("odd", "odd#1"), "count", ToolSpec("count-0", "", schema), read_only=True)
        catalogue = SimpleNamespace(find=lambda name: tool)

        [call] = propose(
            (ToolRequest("id", "count-0", '{"n": 1}'),), catalogue, FileReferences(None, "thread"), 0
        )

        assert (call.arguments, call.result) == ({"n": 1}, None)
        assert not site.visits


def test_arguments_nested_without_end_are_refused():
    with pytest.raises(ValueError, match="nested too deeply"):
        parse_arguments('{"a":' * 100_000)


def test_the_server_gets_the_mended_call_and_the_model_learns_the_right_name(bot, model, broker):
    model.will(raw_call("functions.order", '{"usd": "5"}'), say("Bought."))

    leg = bot.approved()

    assert (leg.text, [received.arguments for received in broker.calls]) == ("Bought.", [{"usd": 5}])
    assert model.requests[1].messages[1].calls[0].name == "order-0"


def test_joined_arguments_run_as_several_reads_but_never_as_several_writes(bot, model, broker):
    reads, writes = '{"symbol": "BTC"}{"symbol": "ETH"}', '{"usd": 5}{"usd": 50}'
    model.will(raw_call("price-0", reads), raw_call("order-0", writes), say("Sorry."))

    assert bot.ask().text == "Sorry."
    assert sorted(each.arguments["symbol"] for each in broker.calls) == ["BTC", "ETH"]
    assert "on its own" in model.requests[2].results[-1]
