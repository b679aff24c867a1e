from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.forms import read_field, write_field
from collmbo_bot.core.questions import Choice, Field

SIDES = (Choice("b", "Buy"), Choice("s", "Sell"))


def field(kind, **rest):
    return Field("name", "Label", kind, **rest)


@pytest.mark.parametrize(
    ("asked", "raw", "value"),
    [
        (field("text"), " as typed ", " as typed "),
        (field("text", default="x"), "  ", None),
        (field("number"), "1,234.5", 1234.5),
        (field("number", minimum=0), "0", 0),
        (field("integer"), "－１２", -12),
        (field("integer"), "9007199254740993.0", 9007199254740993),
        (field("boolean"), "No", False),
        (field("boolean"), ["true"], True),
        (field("choice", choices=SIDES), "sell", "s"),
        (field("choices", choices=SIDES), ["s", "Buy", "b"], ["s", "b"]),
        (field("text", format="date"), "2027/01/31", "2027-01-31"),
        (field("text", format="date-time"), "2027-01-31 09:00+09:00", "2027-01-31T09:00:00+09:00"),
        (field("text", format="email"), "a＠example.com", "a@example.com"),
        (field("text", format="uri"), "https://example.com", "https://example.com"),
    ],
)
def test_a_value_is_read_as_the_person_meant_it(asked, raw, value):
    read = read_field(asked, raw)

    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("asked", "raw", "advice"),
    [
        (field("text", required=True), None, "required"),
        (field("text", maximum=2), "abc", "at most 2 characters"),
        (field("number"), "1,5", "a number"),
        (field("number"), "nan", "a number"),
        (field("number"), "1e999", "a number"),
        (field("number"), "10²", "a number"),
        (field("number", minimum=1000), "999", "at least 1,000"),
        (field("integer"), "1.5", "whole"),
        (field("boolean"), "maybe", "yes or no"),
        (field("choice", choices=SIDES), "hold", "from the list"),
        (field("choice", choices=SIDES), ["b", "s"], "just one"),
        (field("choices", choices=SIDES, minimum=2), ["b", "b"], "at least 2"),
        (field("text", format="date"), "2027-02-30", "a date"),
        (field("text", format="date-time"), "2027-01-31 09:00", "offset"),
        (field("text", format="email"), "a@b", "email"),
        (field("text", format="uri"), "example.com", "whole address"),
    ],
)
def test_a_wrong_value_gets_advice(asked, raw, advice):
    with pytest.raises(ValueError, match=advice):
        read_field(asked, raw)


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers())
def test_a_default_number_comes_back_unchanged(number):
    assert read_field(field("number"), write_field(number)) == number


@given(st.text("0123456789.,e-+ ０"))
def test_an_integer_field_never_gives_anything_else(text):
    with suppress(ValueError):
        assert type(read_field(field("integer"), text)) in (int, type(None))
