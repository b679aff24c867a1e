import json
from base64 import b64decode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.tools import Outcome
from collmbo_bot.files.drawing import draw, ticks
from collmbo_bot.files.series import Series, Unchartable, find_series
from collmbo_bot.files.writing import ATTACH_FILE

BARS = [{"t": "a", "c": 1.5}, {"t": "b", "c": None}, {"t": "c", "c": "1,200"}]


def attach(name, content):
    (media,) = ATTACH_FILE.run({"name": name, "content": content}, None).media
    return media.name, b64decode(media.base64).decode()


def test_a_csv_opens_in_japanese_excel_and_runs_no_formula():
    _, text = attach("損益.CSV", 'りんご,-3.5,+2%\n=1+1,＠SUM(A1),"-2+3"\n')

    assert text == "\ufeffりんご,-3.5,+2%\r\n'=1+1,'＠SUM(A1),'-2+3\r\n"


def test_a_script_is_attached_as_written_under_a_plain_name():
    assert attach("../..\\run\u202e.sh", "#!/bin/sh\n=1\n") == ("run_.sh", "#!/bin/sh\n=1\n")


def test_text_is_not_passed_off_as_a_workbook():
    assert ATTACH_FILE.run({"name": "a.xlsx", "content": "a,b"}, None).outcome is Outcome.FAILED


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(BARS),
        f"Here are the bars:\n{json.dumps({'result': {'BTC': BARS}}, indent=1)}\nDone.",
        json.dumps({"t": ["a", "b", "c"], "c": [1.5, None, 1200]}),
        't,c\r\na,1.5\r\nb,\r\nc,"1,200"\r\n',
        "t\tc\na\t1.5\nb\t\nc\t１２００",
    ],
)
def test_numbers_are_found_in_any_usual_shape(text):
    assert find_series(text, "t", ["c"], None) == Series(["a", "b", "c"], {"c": [1.5, None, 1200]})


def test_of_two_tables_that_fit_none_is_guessed():
    text = json.dumps({"BTC": BARS, "ETH": [{"t": "a", "c": 9}]})

    with pytest.raises(Unchartable, match=r"'BTC'.*'ETH'"):
        find_series(text, "t", ["c"], None)
    assert find_series(text, "t", ["c"], "ETH").values == {"c": [9]}


@pytest.mark.parametrize("text", ["t;c\na;1,5", "t,c\na,1,200", "t,c\na,1e999", "t,d\na,1", "t,c\na,"])
def test_what_is_not_clearly_a_number_is_not_drawn(text):
    with pytest.raises(Unchartable):
        find_series(text, "t", ["c"], None)


@given(st.lists(st.floats(-1e15, 1e15), min_size=1))
def test_an_axis_spans_its_numbers_in_a_few_steps(numbers):
    marks = ticks(numbers)
    slack = (max(marks) - min(marks)) / 1e4

    assert 2 <= len(set(marks.values())) == len(marks) <= 10
    assert min(marks) - slack <= min(numbers) <= max(numbers) <= max(marks) + slack


@pytest.mark.parametrize("bars", [True, False])
def test_japanese_labels_are_drawn_as_themselves(bars):
    # A font without them would draw the same box for each.
    assert draw(Series(["東"], {"v": [0]}), "", bars=bars) != draw(Series(["西"], {"v": [0]}), "", bars=bars)
