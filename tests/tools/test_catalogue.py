import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collmbo_bot.core.toolbox import LocalTool, Tool
from collmbo_bot.core.tools import BUILT_IN, Outcome, Result, Server, ToolSpec
from collmbo_bot.tools.config import Remote, ServerConfig
from collmbo_bot.tools.offer.catalogue import ListedTool, Listing, ToolCatalogue
from collmbo_bot.tools.offer.specs import wire_size


def tool(name, description="", **properties):
    return ListedTool(name, description, {"type": "object", "properties": properties})


def listing(index, tools, name=None, exclude=(), key=None, **rest):
    name = name or f"server{index}"
    config = ServerConfig(
        Server(name, f"{name}#1"), index, Remote("http://localhost/"), exclude=exclude, key_parameter=key
    )
    return Listing(config, tools, **rest)


def crowd(name="routine_job_number_{}", description="Does routine work. " * 40, each=60):
    return [listing(i, [tool(name.format(n), description) for n in range(each)]) for i in range(1, 11)]


def names(offer):
    return [spec.name for spec in offer.specs]


def on_the_wire(offer):
    functions = [{"name": s.name, "description": s.description, "parameters": s.schema} for s in offer.specs]
    return len(json.dumps([[{"type": "function", "function": f} for f in functions], offer.notes]))


def load(catalogue, **arguments):
    return catalogue.local(catalogue.find("load_tools")).run(arguments, None)


SPECIAL = [
    tool("listOpenOrders", "Shows what is waiting to fill."),
    tool("天気", "都市の天気予報を返します。"),
    tool("huge", "Makes a page.", title={"type": "string", "description": "x" * 50_000 + "END"}),
]


@pytest.fixture(scope="module")
def large():
    return ToolCatalogue([listing(0, SPECIAL), *crowd()])


def test_while_tools_are_few_the_model_gets_every_spec_whole():
    clock = Tool(BUILT_IN, "clock", ToolSpec("clock", "", {}), read_only=True)
    local = LocalTool(clock, lambda arguments, caller: Result(Outcome.OK, "noon"))
    tools = [tool("buy", "long " * 2000), tool("buy"), tool("wipe")]
    catalogue = ToolCatalogue([listing(3, [tool("buy")]), listing(0, tools, exclude=("wipe",))], [local])

    offer = catalogue.offer("おはよう", [])

    assert names(offer) == ["clock", "buy-0", "buy-3"]
    assert offer.specs[1].description == "long " * 2000
    assert '-3 belong to the server "server3"' in offer.notes
    assert catalogue.find("wipe-0") is None
    assert catalogue.local(clock) is local
    assert catalogue.local(catalogue.find("buy-0")) is None


@pytest.mark.parametrize(
    ("name", "key", "length"),
    [
        ("idempotency_key", {"type": "string", "maxLength": 64}, 36),
        ("idempotencyKey", {"type": ["string", "null"]}, 36),
        ("client_order_id", {"anyOf": [{"type": "string", "maxLength": 20}, {"type": "null"}]}, 20),
    ],
)
def test_the_model_never_sees_the_idempotency_key_of_a_write(name, key, length):
    schema = {"type": "object", "properties": {"symbol": {}, name: key}, "required": [name, "symbol"]}

    buy = ToolCatalogue([listing(0, [ListedTool("buy", "", schema)], key="client_order_id")]).find("buy-0")

    assert buy.spec.schema == {"type": "object", "properties": {"symbol": {}}, "required": ["symbol"]}
    assert (buy.key_parameter, buy.key_length) == (name, length)
    assert name in schema["properties"]


@pytest.mark.parametrize(
    "listed",
    [
        ListedTool("look_up", "", {"properties": {"idempotency_key": {}}}, read_only_hint=True),
        tool("cancel", client_order_id={"type": "string"}),
        tool("buy", idempotency_key={"type": "integer"}),
    ],
)
def test_a_key_that_names_an_earlier_call_or_is_no_string_stays_with_the_model(listed):
    found = ToolCatalogue([listing(0, [listed], key="client_order_id")]).find(f"{listed.name}-0")

    assert (found.key_parameter, found.spec.schema) == (None, listed.schema)


def test_a_stored_call_finds_its_own_server_after_the_list_is_reordered():
    catalogue = ToolCatalogue([listing(0, [tool("buy")], "live"), listing(1, [tool("buy")], "paper")])

    assert catalogue.locate("paper#1", "buy").spec.name == "buy-1"
    assert catalogue.locate("paper#2", "buy") is None


def test_the_model_learns_of_instructions_and_of_a_server_that_is_down():
    listings = [listing(0, [tool("a")], instructions="Status first.\nThen fetch."), listing(1, [], down=True)]

    notes = ToolCatalogue(listings).offer("", []).notes

    assert "> Status first.\n> Then fetch." in notes
    assert '"server1" is down' in notes


def test_endless_instructions_are_cut_without_costing_another_servers_and_can_be_read_in_full():
    listings = [listing(0, [], instructions="a\n" * 50_000 + "END"), listing(1, [], instructions="Brief.")]
    catalogue = ToolCatalogue(listings)

    offer = catalogue.offer("", [])

    assert len(offer.notes) < 13_000
    assert "> Brief." in offer.notes
    assert names(offer) == ["load_tools"]
    assert load(catalogue, server="server0").text.endswith("END")


def test_no_request_has_more_specs_than_providers_take():
    catalogue = ToolCatalogue([listing(0, [ListedTool(f"t{n}", "", {}) for n in range(200)])])

    assert 100 < len(catalogue.offer("", [f"t{n}-0" for n in range(200)]).specs) < 128


def test_just_past_the_budget_a_request_in_any_language_still_gets_most_specs():
    config = ServerConfig(Server("desk", "desk#1"), 0, Remote("https://example.com/mcp"))
    tools = [ListedTool(f"tool{n}", "word " * 180, {"type": "object"}) for n in range(30)]

    specs = ToolCatalogue([Listing(config, tools)]).offer("注文して", ()).specs

    assert 25 <= len(specs) < 30
    assert sum(map(wire_size, specs)) < 28_000


def test_among_six_hundred_tools_every_name_is_in_sight_and_can_be_called(large):
    words = large.offer("これをお願い", []).notes.split()
    every = [f"routine_job_number_{n}-{i}" for n in range(60) for i in range(1, 11)]

    assert set(every) <= set(words)
    assert all(large.find(name) for name in every)
    assert any(word.endswith("(天気)") for word in words)


@pytest.mark.parametrize(
    ("asked", "found"),
    [("any open order?", "listOpenOrders"), ("東京の天気は？", "天気"), ("ＯＲＤＥＲＳ", "listOpenOrders")],
)
def test_the_likeliest_tool_is_offered_at_once(large, asked, found):
    assert [large.find(name).name for name in names(large.offer(asked, []))] == ["load_tools", found]


def test_calling_an_offered_tool_changes_nothing_that_a_prompt_cache_holds(large):
    first = large.offer("routine work", [])

    assert large.offer("routine work", names(first)[::-2]) == first
    assert large.offer("something else", ["huge-0"]).notes == first.notes


def test_the_latest_wanted_tool_has_the_first_claim_on_the_room(large):
    wanted = [f"routine_job_number_{n}-4" for n in range(60)]

    offered = names(large.offer("", ["gone-9", *wanted]))

    assert wanted[-1] in offered
    assert wanted[0] not in offered


@pytest.mark.parametrize(
    "arguments",
    [
        {"names": ["listOpenOrders-0"]},
        {"names": ["listOpenOrders"]},
        {"names": ["open_orders"]},
        {"keywords": "fill"},
    ],
)
def test_a_tool_is_loaded_by_name_by_a_near_name_or_by_keyword(large, arguments):
    assert load(large, **arguments).loads == ("listOpenOrders-0",)


def test_what_load_tools_calls_loaded_is_what_the_next_round_gets(large):
    asked = [f"routine_job_number_{n}-2" for n in range(60)]

    result = load(large, names=asked)

    assert set(names(large.offer("orders", result.loads))) >= {asked[0], *result.loads}
    assert asked[-1] in result.text.partition("No room")[2]


def test_a_search_that_finds_nothing_says_where_to_look(large):
    result = load(large, keywords="zebra")

    assert result.outcome is Outcome.FAILED
    assert "server10" in result.text


def test_a_spec_larger_than_the_whole_budget_is_still_within_reach(large):
    result = load(large, names=["huge-0"])
    offer = large.offer("", result.loads)

    assert "xEND" in result.text
    assert offer.specs[1].schema == {"type": "object", "properties": {"title": {"type": "string"}}}
    assert on_the_wire(offer) < 30_000


@settings(max_examples=8)
@given(
    name=st.sampled_from(["t{}", "very_" * 11 + "{}", "道具の名前{}"]),
    description=st.sampled_from(["", "work " * 300, "説明" * 2500]),
    each=st.sampled_from([60, 100]),
)
def test_whatever_the_tools_are_like_a_request_stays_small_and_the_last_tool_is_in_reach(
    name, description, each
):
    listings = crowd(name, description, each)
    catalogue = ToolCatalogue(listings)
    tools = [tool.spec.name for tool in catalogue.tools_of(listings[-1].config.server)]

    offer = catalogue.offer("work 説明", [*tools, *load(catalogue, names=tools[-1:]).loads])

    assert on_the_wire(offer) < 30_000
    assert tools[-1] in names(offer)
    assert tools[-1] in offer.notes or "more: load_tools lists them" in offer.notes
    assert tools[-1] in load(catalogue, server="server10").text
