import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.tools import Server, Tool, ToolSpec
from collmbo_bot.engine.proposals import parse_arguments, propose
from collmbo_bot.files.handover import Handover
from tests.contracts.proxy import Site


def test_a_schema_that_refers_to_a_url_makes_the_bot_fetch_nothing_and_its_tool_still_works():
    with closing(Site()) as site:
        schema = {"properties": {"n": {"$ref": site.page("/n.json", json.dumps({"type": "string"}))}}}
        tool = Tool(Server("odd", "odd#1"), "count", ToolSpec("count-0", "", schema), read_only=True)
        catalogue = SimpleNamespace(find=lambda name: tool)

        [call] = propose((ToolRequest("id", "count-0", '{"n": 1}'),), catalogue, Handover(None, "thread"))

        assert (call.arguments, call.result) == ({"n": 1}, None)
        assert not site.visits


def test_arguments_nested_without_end_are_refused():
    with pytest.raises(ValueError, match="nested too deeply"):
        parse_arguments('{"a":' * 100_000)
