import json
from base64 import b64decode
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.tools import Outcome
from collmbo_bot.files.charts import chart_tool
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


def test_a_csv_with_an_open_quote_is_not_attached():
    assert ATTACH_FILE.run({"name": "a.csv", "content": 'a,"b\nc,d'}, None).outcome is Outcome.FAILED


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


@pytest.mark.parametrize(
    ("labels", "cause"), [(["a"], "differ in length"), (["a", "b", "c"], "at most 2 rows")]
)
def test_a_chart_is_not_drawn_of_too_many_rows_or_of_uneven_fields(monkeypatch, labels, cause):
    monkeypatch.setattr("collmbo_bot.files.series.MOST_POINTS", 2)

    with pytest.raises(Unchartable, match=cause):
        find_series(json.dumps({"t": labels, "c": [1] * max(len(labels), 2)}), "t", ["c"], None)


def test_a_chart_of_a_tool_that_has_not_run_says_to_call_it_first():
    arguments = {"kind": "line", "title": "", "from_tool": "bars-0", "y": ["c"]}

    result = chart_tool(None).run(arguments, SimpleNamespace(context=SimpleNamespace(earlier=())))

    assert (result.outcome, "Call it first" in result.text) == (Outcome.FAILED, True)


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
