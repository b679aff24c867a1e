import json

import pytest

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Server, ToolSpec
from collmbo_bot.engine.arguments import mended, parse_arguments, schema_problems
from collmbo_bot.engine.proposals import tool_meant

TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}
POSITIVE = {"type": "integer", "minimum": 1}
ROW = {"type": "object", "properties": {"n": NUMBER, "note": TEXT}}
LEFT_OUT = object()


def tool(schema=None, name="order", server="broker", index=0, read_only=True):
    schema = {"type": "object", "properties": {"x": schema or {}}, "$defs": {"row": ROW}}
    return Tool(Server(server, server), name, ToolSpec(f"{name}-{index}", "", schema), read_only)


@pytest.mark.parametrize(
    ("schema", "written", "meant"),
    [
        (TEXT, None, LEFT_OUT),
        (NUMBER, "", LEFT_OUT),
        (NUMBER, "null", LEFT_OUT),
        (POSITIVE, 0, LEFT_OUT),
        (POSITIVE, "0", LEFT_OUT),
        ({"enum": ["buy", "sell"]}, "", LEFT_OUT),
        ({"anyOf": [POSITIVE, NULL]}, "", LEFT_OUT),
        ({"type": "string", "enum": ["buy", "sell"]}, "BUY", "buy"),
        (TEXT | {"format": "uri"}, "<https://a.example/x>", "https://a.example/x"),
        (TEXT | {"format": "uri"}, "[a](https://a.example/x_(y))", "https://a.example/x_(y)"),
        (NUMBER, "12.5", 12.5),
        ({"anyOf": [POSITIVE, NULL]}, "5", 5),
        ({"type": "boolean"}, "False", False),
        ({"type": "array", "items": TEXT}, "BTC/USD", ["BTC/USD"]),
        ({"type": "array", "items": ROW}, '[{"n": "1", "note": null}]', [{"n": 1}]),
        ({"anyOf": [{"$ref": "#/$defs/row"}, NULL]}, {"n": "1", "note": "2"}, {"n": 1, "note": "2"}),
    ],
)
def test_a_refused_value_with_one_meaning_is_mended(schema, written, meant):
    arguments = mended(tool(schema), {"x": written})

    assert json.dumps(arguments) == json.dumps({} if meant is LEFT_OUT else {"x": meant})
    assert schema_problems(tool(schema).spec, arguments) == []


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (TEXT | {"nullable": True, "enum": ["a"]}, None),
        ({"allOf": [{"$ref": "#/$defs/row"}], "nullable": True}, None),
        ({"anyOf": [{"properties": {"n": NUMBER | {"nullable": True}}}]}, {"n": None}),
        ({"anyOf": [NUMBER, TEXT]}, "5"),
        *((TEXT, each) for each in ("", "null", "007", '{"a": 1}')),
        (NUMBER, 0),
        (TEXT, "<https://a.example>"),
    ],
)
def test_a_value_that_the_schema_accepts_is_never_changed(schema, value):
    assert schema_problems(tool(schema).spec, {"x": value}) == []
    assert mended(tool(schema), {"x": value}) == {"x": value}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        *((NUMBER, each) for each in ("1,000", "$5", "007", "NaN", "true", "0.12345678901234567891", True)),
        (TEXT, 1.1),
        (POSITIVE, 0),
        ({"type": "array", "minItems": 1}, []),
        ({"type": "array"}, "a, b"),
        ({"type": "array", "items": TEXT}, [None]),
        ({"enum": ["m", "M"]}, " m"),
    ],
)
def test_a_doubtful_value_of_a_write_is_left_to_be_refused(schema, value):
    write = tool(schema, read_only=False)

    assert mended(write, {"x": value}) == {"x": value}
    assert schema_problems(write.spec, {"x": value})


def test_arguments_come_out_of_an_envelope():
    assert mended(tool(NUMBER), {"name": "order-0", "arguments": '{"x": "1"}'}) == {"x": 1}


TOOLS = [tool(name="get_price"), tool(), tool(server="bank", index=1)]


@pytest.mark.parametrize(
    "written",
    [
        "get_price",
        "Get-Price_0",
        "functions.get_price-0:1",
        "default_api.get_price",
        "mcp__broker__get_price",
        "get_price-0<|channel|>commentary",
        "get_price-0get_price-0",
    ],
)
def test_a_name_that_fits_one_tool_finds_it(written):
    assert tool_meant(written, TOOLS) is TOOLS[0]


@pytest.mark.parametrize("written", ["order", "get_price-1", "bank.get_price", "get_prices", ""])
def test_a_name_that_fits_several_tools_or_none_finds_nothing(written):
    assert tool_meant(written, TOOLS) is None


def test_an_argument_with_two_values_is_refused_and_a_mere_repeat_is_not():
    assert parse_arguments('{"qty": 5, "qty": 5}') == {"qty": 5}
    with pytest.raises(ValueError, match="'qty' has two values"):
        parse_arguments('{"order": {"qty": 5, "qty": 50}}')
