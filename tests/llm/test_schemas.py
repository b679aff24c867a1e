import gc
import json
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import ToolMessage
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.llm.declarations import QUOTATION, Declarations, declare
from collmbo_bot.llm.dialects import CLAUDE, GEMINI, OPENAI
from tests.fakes.models import call, fail, gemini, say, wire
from tests.llm.asking import FETCH, HELLO, ask, called

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def of(**properties):
    return {"type": "object", "properties": properties}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def sent(schema, dialect):
    return json.loads(declare(ToolSpec("a-0", "A tool.", schema), dialect).schema)


EXPLODING = of(a=ref("d0")) | {
    "$defs": {f"d{n}": of(**{key: ref(f"d{n + 1}") for key in "abcdefgh"}) for n in range(30)} | {"d30": TEXT}
}
AWKWARD = {
    "no-items": of(tags={"type": "array"}),
    "no-properties": {"type": "object"},
    "nothing": {},
    "booleans": of(anything=True, never=False, list={"type": "array", "items": True}),
    "tuple": of(point={"type": "array", "items": [TEXT, NUMBER], "additionalItems": False}),
    "nullable": of(a={"type": ["string", "null"], "enum": ["", "x", None]}, b=NUMBER | {"nullable": True}),
    "nested-unions": of(a={"oneOf": [TEXT, {"allOf": [of(b=TEXT), of(c=NUMBER)]}]}),
    "root-union": {"anyOf": [of(a=TEXT) | {"required": ["a"]}, of(b=TEXT)]},
    "root-ref": {"$ref": "#/definitions/a~1b", "definitions": {"a/b": of(a=TEXT)}},
    "recursive": of(name=TEXT, children={"type": "array", "items": {"$ref": "#"}}),
    "circular": of(a=ref("a")) | {"$defs": {"a": ref("b"), "b": ref("a")}},
    "dangling": of(a=ref("gone"), b={"$ref": "https://schemas.example/b.json"}) | {"required": ["c"]},
    "draft-4": of(a=NUMBER | {"minimum": 0, "exclusiveMinimum": True, "required": True}),
    "nonsense": {"type": 3, "properties": {"a": {"type": "int", "pattern": "(", "enum": 1}}, "required": "a"},
    "not-json": of(a={"default": float("nan")}),
    "exploding": EXPLODING,
    "3d": of(**{"$filter": TEXT, "銘柄": TEXT}),
}


def test_awkward_schemas_are_accepted_the_first_time(fake, model):
    fake.will(say("Good morning."))

    answer = ask(model, tools=[ToolSpec(name, "", schema) for name, schema in AWKWARD.items()])

    assert (answer.message.text, fake.rejections) == ("Good morning.", [])
    tools = fake.requests[0].tools
    assert len(tools) == len(AWKWARD)
    assert {name for name, tool in tools.items() if QUOTATION in tool.description} <= {"not-json"}


def test_gemini_loses_rejected_formats_at_any_depth_and_keeps_a_property_named_format(fakes, connect):
    fakes["gemini"].will(say("Hi."))
    link, when = TEXT | {"format": "uri"}, TEXT | {"format": "date-time"}
    schema = of(format=TEXT, when=when, pages={"type": "array", "items": of(format=link)})

    ask(connect(fakes["gemini"]), tools=[ToolSpec("a-0", "", schema)])

    pages = {"type": "array", "items": of(format=TEXT | {"description": "(format: uri)"})}
    assert fakes["gemini"].requests[0].tools["a-0"].schema == of(format=TEXT, when=when, pages=pages)


def test_a_long_description_arrives_whole_and_optional_arguments_stay_optional(fake, model):
    fake.will(say("Hi."))
    description = "説明。" * 2000
    schema = of(a=TEXT | {"description": description}, b=TEXT) | {"required": ["a"]}

    ask(model, tools=[ToolSpec("a-0", description, schema)])

    assert fake.requests[0].tools["a-0"] == wire.Tool(description, schema)


def test_arguments_whose_names_a_provider_would_lose_come_back_under_their_own(fake, model):
    arguments = {"$filter": "x", "銘柄": "x", "2d-size": "x", "strict": "x"}
    tools = [ToolSpec("a-0", "", of(**dict.fromkeys(arguments, TEXT)) | {"required": list(arguments)})]
    fake.respond_with(lambda r: call("a-0", **dict.fromkeys(r.tools["a-0"].schema["properties"], "x")))

    said = ask(model, tools=tools).message
    ask(model, HELLO, said, ToolMessage(said.requests[0].id, "Done."), tools=tools)

    assert json.loads(said.requests[0].arguments) == arguments
    again = fake.requests[1]
    assert set(again.messages[1].calls[0].arguments) == set(again.tools["a-0"].schema["required"])


@pytest.mark.parametrize(
    ("given_schema", "expected"),
    [
        (
            {"anyOf": [TEXT, {"type": "null"}], "description": "D."},
            TEXT | {"description": "D.", "nullable": True},
        ),
        ({"oneOf": [TEXT, NUMBER]}, {"anyOf": [TEXT, NUMBER]}),
        ({"allOf": [of(a=TEXT), of(b=TEXT) | {"required": ["b"]}]}, of(a=TEXT, b=TEXT) | {"required": ["b"]}),
        (
            {"allOf": [of(a=TEXT) | {"required": ["a"]}, of(b=TEXT) | {"required": ["b"]}]},
            of(a=TEXT, b=TEXT) | {"required": ["a", "b"]},
        ),
        (TEXT | {"pattern": "(?!x)"}, TEXT | {"description": "(pattern: (?!x))"}),
        ({"const": "buy"}, TEXT | {"enum": ["buy"]}),
        (NUMBER | {"enum": [1, 5]}, NUMBER | {"description": "(enum: [1,5])"}),
        (NUMBER | {"exclusiveMinimum": 0}, NUMBER | {"description": "(exclusiveMinimum: 0)"}),
        (
            {"type": "object", "additionalProperties": NUMBER},
            {"type": "object", "description": '(any other key holds: {"type":"integer"})'},
        ),
        (
            of(strict=TEXT),
            {"type": "object", "description": '(the optional key "strict" holds: {"type":"string"})'},
        ),
    ],
)
def test_gemini_is_told_the_same_thing_in_its_own_terms(given_schema, expected):
    assert sent(of(x=given_schema), GEMINI)["properties"]["x"] == expected


def test_a_union_at_the_root_becomes_one_object_whose_forms_are_described():
    buy = of(side={"const": "buy"}, cash=NUMBER) | {"required": ["side", "cash"]}
    sell = of(side={"const": "sell"}, shares=NUMBER) | {"required": ["side"]}

    declared = declare(ToolSpec("a-0", "Order.", {"oneOf": [buy, sell]}), CLAUDE)

    side = {"anyOf": [{"const": "buy"}, {"const": "sell"}]}
    assert json.loads(declared.schema) == of(side=side, cash=NUMBER, shares=NUMBER) | {"required": ["side"]}
    assert '{side="buy", cash}; or {side="sell", shares?}' in declared.description


def test_unused_definitions_are_left_out():
    schema = of(a=ref("a")) | {"$defs": {"a": of(b=ref("b")), "b": TEXT, "unused": of(c=ref("b"))}}

    assert set(sent(schema, OPENAI)["$defs"]) == {"a", "b"}


def test_exploding_references_give_a_bounded_schema_that_names_what_it_leaves_out():
    text = json.dumps(sent(EXPLODING, GEMINI))

    assert len(text) < 60_000
    assert "same shape as" in text


def test_a_schema_that_is_too_large_keeps_its_types_and_has_its_start_quoted():
    declared = declare(ToolSpec("a-0", "", of(a=TEXT | {"description": "x" * 100_000})), OPENAI)

    assert json.loads(declared.schema) == of(a=TEXT)
    assert 8000 < len(declared.description) < 8100


def test_a_schema_is_worked_on_once_and_forgotten_with_its_tool():
    declarations, spec = Declarations(GEMINI), ToolSpec("a-0", "", of(a=TEXT))
    kept = weakref.ref(declarations.offer([spec], ()).by_alias["a-0"])
    assert declarations.offer([spec], ()).by_alias["a-0"] is kept()

    del spec
    gc.collect()

    assert kept() is None


def test_past_the_providers_limit_the_tools_in_use_are_kept(fakes, connect):
    fakes["openai"].will(say("Hi."))
    tools = [ToolSpec(f"tool{n}-0", "", {}) for n in range(130)]

    ask(connect(fakes["openai"]), HELLO, *called(name="tool129-0"), tools=tools)

    assert len(fakes["openai"].requests[0].tools) == 128
    assert "tool129-0" in fakes["openai"].requests[0].tools


COMPLAINTS = {
    "openai": "Invalid schema for function 'odd-0': no good.",
    "responses": "Invalid schema for function 'odd-0': no good.",
    "anthropic": "tools.1.custom.input_schema: no good.",
    "gemini": "* GenerateContentRequest.tools[0].function_declarations[1].parameters: no good.",
    "bedrock": "The value at toolConfig.tools.1.toolSpec.inputSchema is no good.",
}


def test_a_schema_that_the_provider_refuses_is_quoted_then_left_out_and_that_is_remembered(
    fake, model, caplog
):
    fake.will(*[fail(400, COMPLAINTS[fake.provider])] * 2, say("Hi."), say("Hi."))
    tools = [FETCH, ToolSpec("odd-0", "Odd.", of(a=TEXT | {"minLength": 3}))]

    assert [ask(model, tools=tools).message.text for _ in range(2)] == ["Hi.", "Hi."]

    _, quoting, *rest = fake.requests
    assert quoting.tools["odd-0"].schema["properties"] == {"a": TEXT}
    assert '"minLength":3' in quoting.tools["odd-0"].description
    assert [request.tools for request in rest] == [{"fetch-0": quoting.tools["fetch-0"]}] * 2
    assert "refused the tool odd-0" in caplog.text


def test_a_provider_that_refuses_tool_after_tool_is_given_up(fakes, connect, monkeypatch):
    monkeypatch.setattr("collmbo_bot.llm.client.MAX_ADJUSTMENTS", 2)
    (fake := fakes["anthropic"]).respond_with(lambda _: fail(400, "tools.0.custom.input_schema: no good."))

    with pytest.raises(ModelError, match="could not take"):
        ask(connect(fake), tools=[ToolSpec(f"tool{n}-0", "", {}) for n in range(3)])
    assert len(fake.requests) == 3


def test_a_complaint_about_no_schema_in_particular_has_them_all_quoted(fake, model):
    fake.will(fail(400, "The specified schema produces a constraint that has too many states."), say("Hi."))

    assert ask(model).message.text == "Hi."
    assert QUOTATION in fake.requests[1].tools["fetch-0"].description


names = st.sampled_from(["a", "b", "format", "type", "items"])
scalars = st.none() | st.booleans() | st.integers(-1, 2) | st.sampled_from(["", "a", "string", "array", "#"])
values = st.recursive(
    scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(names, v, max_size=2), max_leaves=4
)
leaves = st.sampled_from(
    [
        True,
        TEXT,
        NUMBER | {"minimum": 1},
        {"type": ["string", "null"]},
        {"enum": ["a", 1]},
        {"type": "array"},
        ref("leaf"),
    ]
)


def compounds(inner):
    some = st.lists(inner, min_size=1, max_size=2)
    properties, required = st.dictionaries(names, inner, max_size=2), st.lists(names, max_size=1)
    return st.one_of(
        st.fixed_dictionaries({"type": st.just("object"), "properties": properties, "required": required}),
        st.builds(lambda key, each: {key: each}, st.sampled_from(["anyOf", "oneOf", "allOf"]), some),
        st.builds(lambda each: {"type": "array", "items": each}, inner),
        st.builds(lambda each: {"type": "array", "prefixItems": each}, some),
    )


sound = st.recursive(leaves, compounds, max_leaves=5)
keywords = st.sampled_from(
    [
        "type",
        "properties",
        "items",
        "prefixItems",
        "required",
        "anyOf",
        "allOf",
        "$ref",
        "enum",
        "const",
        "format",
        "nullable",
        "description",
        "additionalProperties",
    ]
)
wild = st.recursive(values | sound, lambda inner: st.dictionaries(keywords, inner, max_size=4), max_leaves=6)


@given(wild, st.booleans())
def test_any_json_becomes_a_schema_that_the_providers_accept(schema, at_root):
    schema = schema if at_root and isinstance(schema, dict) else of(x=schema)

    wire.check_json_schema(sent(schema, OPENAI), "parameters")
    if (inlined := sent(schema, GEMINI))["properties"]:
        gemini.check_schema(inlined, "parameters")


@settings(max_examples=60)
@given(sound, st.lists(values, min_size=4, max_size=4))
def test_a_tidied_schema_allows_exactly_what_the_original_did(schema, candidates):
    original = of(x=schema) | {"$defs": {"leaf": NUMBER}}
    before, after = Draft202012Validator(original), Draft202012Validator(sent(original, OPENAI))

    for value in [*candidates, "a", 1, None, [], {}]:
        assert before.is_valid({"x": value}) == after.is_valid({"x": value})


def test_a_length_limit_that_would_break_llama_cpps_grammar_is_given_in_words():
    spec = ToolSpec("a-0", "", of(task=TEXT | {"maxLength": 2000}, cron=TEXT | {"maxLength": 200}))

    assert json.loads(declare(spec, OPENAI).schema) == of(
        task=TEXT | {"description": "(maxLength: 2000)"}, cron=TEXT | {"maxLength": 200}
    )


def test_tools_that_a_server_cannot_make_a_grammar_of_are_offered_again_in_words(fakes, connect):
    fakes["openai"].will(fail(400, "Failed to initialize samplers: failed to parse grammar"), call("fetch-0"))

    assert ask(connect(fakes["openai"])).message.requests
    assert QUOTATION in fakes["openai"].requests[1].tools["fetch-0"].description
