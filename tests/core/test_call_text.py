"""How a call is worded for its approver, and read back from its form."""

import json
import random
from dataclasses import replace
from decimal import Decimal

import pytest

from collmbo_bot.core.assessments import Assessment, LimitBalance, RuleValue
from collmbo_bot.core.call_forms import argument_fields, edited_arguments
from collmbo_bot.core.call_text import labelled_values, summary
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Call
from collmbo_bot.core.visible import visible

PIECES = ["a", " ", "\n", '"', "\\", ", qty=1", "\u202e", "\u200b", "true", "日本", "\r\n", "1", "."]


def order(**arguments):
    return Call("call", Server("broker", "broker"), "order", arguments)


def some_value(chance, depth=0):
    text = "".join(chance.choices(PIECES, k=chance.randrange(4)))
    if depth < 3 and chance.random() < 0.3:
        return chance.choice([[some_value(chance, depth + 1)], {text: some_value(chance, depth + 1)}, [], {}])
    return chance.choice([text, text, None, True, 1.0, 10**30 + 1, chance.random(), 1e-7])


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ({"qty": 900, "memo": "x, qty=1"}, 'qty=900, memo="x, qty=1"'),
        ({"qty=1, memo": "a\nb\u202e"}, r'"qty=1, memo"="a\nb\u202e"'),
        ({"memo": "x" * 500, "qty": 900}, "qty=900, +1 more"),
        ({"to": "שלום", "qty": 1}, "qty=1, +1 more"),
        ({"legs": [{"qty": 2}], "all": "true"}, 'legs[0].qty=2, all="true"'),
    ],
)
def test_no_argument_can_pass_for_another_in_the_one_line_and_none_is_cut_or_dropped_unsaid(arguments, line):
    assert summary([order(**arguments)]) == f"broker / order: {line}"


def test_the_model_cannot_push_a_required_argument_out_of_the_line():
    padded = order(**{f"pad{n}": "x" * 20 for n in range(30)}, qty=900)

    assert summary([replace(padded, schema={"required": ["qty"]})]).startswith("broker / order: qty=900, ")


def test_the_line_gives_an_orders_worth_and_the_total_of_several():
    values = (RuleValue("Cap", "price", "200", True), RuleValue("Cap", "worth", "1000", True))
    found = Assessment(values=values, limits=(LimitBalance("Cap", "worth", "day", Decimal(9000)),))
    one = replace(order(qty=5), assessment=found)

    assert summary([one]) == "broker / order: qty=5 → worth 1,000, price 200"
    assert summary([one] * 6) == "6 calls: broker / order ×6 (in all, worth 6,000)"


def test_fields_show_every_value_under_a_label_of_its_own_and_an_untouched_form_changes_nothing():
    chance = random.Random(15)
    for _ in range(500):
        call = order(**{f"{chance.choice(PIECES)}{n}": some_value(chance) for n in range(4)})
        fields = labelled_values(call)
        assert len({field.label for field in fields}) == len(fields)
        assert {field.path[0] for field in fields} == call.arguments.keys()
        for field in fields:
            assert visible(field.text) == field.text
            assert "\n" not in field.label + ("" if field.is_multiline else field.text)
            assert field.is_multiline or field.text == field.value or json.loads(field.text) == field.value
        typed = {field.name: field.text.replace("\n", "\r\n") for field in argument_fields(call)}
        assert json.dumps(edited_arguments(call, typed)) == json.dumps(call.arguments)


def test_a_form_follows_the_schema_and_keeps_an_amount_that_is_text_as_text():
    properties = {
        "side": {"$ref": "#/$defs/Side"},
        "qty": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "id": {"type": ["integer", "null"]},
        "late": {"type": "boolean"},
    }
    schema = {"properties": properties, "$defs": {"Side": {"enum": ["buy", "sell"]}}}
    call = replace(order(side="buy", qty="10", memo="x", key="k"), schema=schema, key_parameter="key")
    typed = {
        "side": "sell",
        "qty": "0.10",
        "id": "12345678901234567890123",
        "late": "false",
        "memo": "",
        "key": "",
    }

    assert [field.kind for field in argument_fields(call)] == ["choice", "text", "text", "number", "choice"]
    assert edited_arguments(call, typed) == {
        "side": "sell",
        "qty": "0.10",
        "key": "k",
        "id": 12345678901234567890123,
        "late": False,
    }
