import json
from base64 import b64decode
from datetime import date, datetime
from io import BytesIO
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from python_calamine import CalamineWorkbook

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Outcome
from collmbo_bot.files.charts import chart_tool
from collmbo_bot.files.drawing import draw, ticks
from collmbo_bot.files.series import Series, find_series
from collmbo_bot.files.stored import StoredTexts
from collmbo_bot.files.tables import NoTable, only_table, read_tables
from collmbo_bot.files.writing import attach_tool

ATTACH_FILE = attach_tool(StoredTexts(None, Secrets()))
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


def test_text_is_not_passed_off_as_a_document():
    assert ATTACH_FILE.run({"name": "a.docx", "content": "a,b"}, None).outcome is Outcome.FAILED


def test_a_workbook_has_real_numbers_and_dates_and_its_text_stays_text():
    content = (
        "[Sheet: P/L]\nday,at,amount,rate,zip,id,note\n"
        '2024/1/2,2024-01-02T09:30:00+09:00,"▲1,200.5",12.5%,00123,12345678901234567890,=1+1\n'
        "[Sheet: 備考]\nnote\n<r><t>x</t></r>\n"
    )

    (media,) = ATTACH_FILE.run({"name": "a.xlsx", "content": content}, None).media

    workbook = CalamineWorkbook.from_filelike(BytesIO(b64decode(media.base64)))
    first, second = (
        workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in ("P_L", "備考")
    )
    at = datetime.fromisoformat("2024-01-02T09:30")
    assert first[1] == [date(2024, 1, 2), at, -1200.5, 0.125, "00123", "12345678901234567890", "=1+1"]
    assert second == [["note"], ["<r><t>x</t></r>"]]


def series(*texts, y=("c",)):
    return find_series([only_table(read_tables(text)) for text in texts], "t", y)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(BARS),
        'Prices,,\n,t,c\n,a,1.5\n,b,#N/A\n,c,"1,200"\n',
        "t;c\na;1,5\nb;\nc;１２００",
    ],
)
def test_numbers_are_found_in_any_usual_shape(text):
    found = series(text)

    assert (found.labels, found.values) == (["a", "b", "c"], {"c": {0: 1.5, 1: None, 2: 1200}})


def test_tables_are_overlaid_by_date_and_a_total_is_no_date():
    found = series("t,c\n2024-01-11,2\n2024-01-01,1\nTotal,3", "day,c\n2024/1/2,5\n2024/1/11,6")

    assert list(found.values.values()) == [{0: 1, 2: 2}, {1: 5, 2: 6}]
    assert [(time - found.times[0]) / 86400 for time in found.times] == [0, 1, 10]
    assert "Left out, having no date: 1 rows." in found.notes


def test_bars_stand_apart_by_the_time_between_their_dates():
    picture = Image.open(
        BytesIO(draw(series("t,c\n2024-01-01,1\n2024-01-02,1\n2024-01-11,1"), "", bars=True))
    )

    blue = [picture.getpixel((x, 400)) == (0, 0x72, 0xB2) for x in range(picture.width)]
    first, second, third = (x for x in range(1, len(blue)) if blue[x] and not blue[x - 1])
    assert round((third - second) / (second - first)) == 9


@pytest.mark.parametrize("text", ["t;c\na;1.500", "t,c\na,1,200", "t,c\na,1e+999", "t,c\na,3 kg", "t,c\na,"])
def test_what_is_not_clearly_a_number_is_not_drawn(text):
    with pytest.raises(NoTable):
        series(text)


def test_a_chart_is_not_drawn_of_too_many_rows(monkeypatch):
    monkeypatch.setattr("collmbo_bot.files.series.MOST_POINTS", 2)

    with pytest.raises(NoTable, match="at most 2 rows"):
        series(json.dumps(BARS))


def test_a_chart_of_an_unknown_id_says_so():
    arguments = {"kind": "line", "title": "", "ids": ["abc"], "y": ["c"]}
    context = SimpleNamespace(earlier=(), turn_context=SimpleNamespace(posts=()))

    result = chart_tool(StoredTexts(None, Secrets())).run(arguments, SimpleNamespace(context=context))

    assert (result.outcome, "has the id 'abc'" in result.text) == (Outcome.FAILED, True)


@given(st.lists(st.floats(-1e15, 1e15), min_size=1))
def test_an_axis_spans_its_numbers_in_a_few_steps(numbers):
    marks = ticks(numbers)
    slack = (max(marks) - min(marks)) / 1e4

    assert 2 <= len(set(marks.values())) == len(marks) <= 10
    assert min(marks) - slack <= min(numbers) <= max(numbers) <= max(marks) + slack


@pytest.mark.parametrize("bars", [True, False])
def test_japanese_labels_are_drawn_as_themselves(bars):
    # A font without them would draw the same box for each.
    east, west = (draw(Series([label], {"v": {0: 0}}), "", bars=bars) for label in "東西")
    assert east != west


def test_a_label_with_a_line_break_is_drawn_on_one_line():
    broken, plain = (series(f't,c\n"East{gap}coast",1\nWest,2') for gap in "\n ")

    assert draw(broken, "", bars=True) == draw(plain, "", bars=True)


@pytest.mark.parametrize(
    ("labels", "days"), [("20240101 20240102 20240301", [0, 1, 60]), ("20240101 20240231", [])]
)
def test_dates_without_separators_are_spaced_by_time_if_all_of_them_exist(labels, days):
    found = series("t,c\n" + "".join(f"{label},1\n" for label in labels.split()))

    assert [(time - found.times[0]) / 86400 for time in found.times] == days
