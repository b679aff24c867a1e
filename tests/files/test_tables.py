import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from io import StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.files.descriptions import describe
from collmbo_bot.files.tables import NoTable, only_table, read_tables

RECORDS = [{"sym": "A", "qty": 1}, {"sym": "B", "qty": 20}]
TRADES = "sym,qty\n" + "".join(f"銘柄{n},{n}\n" for n in range(5000))


def read_table(text, part="", having=()):
    return only_table(read_tables(text, part), having)


def column(*cells, separator="\t"):
    rows = "".join(f"r{n}{separator}{cell}\n" for n, cell in enumerate(cells))
    table = read_table(f"name{separator}v\n{rows}")
    return [value for _, value in table.rows()], " ".join(table.notes())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsym,qty\r\nA,1\r\nB,20\r\n",
        "Trade,Trade,\nsym,qty,\nA,1,\nB,20,",
        "[Sheet: Cover]\nExported today\n[Sheet: Data]\nsym,qty\nA,1\nB,20\n",
        "sep=;\nsym;qty\nA;1\nB;20",
        "sym | qty\nA | 1\nB|20",
        "Trades, January\n\nsym\tqty\nA\t1\n\n\t\nB\t20\n\nSource: the broker\n",
        "Account:,123\n\nsym,qty\nA,1\nB,20",
        ",,\n,Trades,\n,sym,qty\n,A,1\n,B,20\n",
        "sym,qty\nA,1\nsym,qty\nB,20,[hidden row]\n",
        "Here:\n\n| sym | qty |\n|:--|--:|\n| **A** | 1 |\n| B | 20 |\n\nThat is all.",
        json.dumps(RECORDS),
        f"Found:\n```json\n{json.dumps({'data': RECORDS, 'page': {'next': None}}, indent=1)}\n```",
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps({"sym": ["A", "B"], "qty": [1, 20]}),
        json.dumps([["sym", "qty"], ["A", 1], ["B", 20]]),
        json.dumps({"columns": ["sym", "qty"], "rows": [["A", "1"], ["B", "20"]]}),
    ],
)
def test_a_table_is_found_in_any_usual_shape(text):
    table = read_table(text)

    assert [each.name for each in table.columns] == ["sym", "qty"]
    assert list(table.rows()) == [("A", 1), ("B", 20)]


def test_records_by_key_and_nested_records_become_columns():
    table = read_table('{"2024-01-02": {"p": {"close": 0.1}}, "2024-01-03": {"p": {"close": 1.234}}}')

    assert [each.name for each in table.columns] == ["key", "p.close"]
    assert list(table.rows()) == [(date(2024, 1, 2), Decimal("0.1")), (date(2024, 1, 3), Decimal("1.234"))]
    assert table.notes() == []


def test_a_header_of_two_rows_names_each_column_once():
    table = read_table("Item,Jan,Jan,Feb,Feb\nItem,qty,yen,qty,yen\nA,1,2,3,4")

    assert [each.name for each in table.columns] == ["Item", "Jan qty", "Jan yen", "Feb qty", "Feb yen"]
    assert list(table.rows()) == [("A", 1, 2, 3, 4)]


def test_a_first_row_of_data_is_not_taken_for_a_header():
    assert list(read_table("A,1.5\nB,2").rows()) == [("A", Decimal("1.5")), ("B", 2)]
    assert read_table("item,2023,2024\nA,1,2").count == 1


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,234.5", "-$5", "$-6", "($7)", "$(8)"], ["1234.5", "-5", "-6", "-7", "-8"]),
        (["−20.5", "▲1,200", "△3", "(4)", "5-", "+6"], ["-20.5", "-1200", "-3", "-4", "-5", "6"]),
        (["１，２００円", "￥３００", "\\1,000,000"], ["1200", "300", "1000000"]),
        (["1.234,5 €", "1\xa0234,5 €", "1.234"], ["1234.5", "1234.5", "1234"]),
        (["12.5%", "-1 %"], ["0.125", "-0.01"]),
        (["1e-7", "1.25E3", "1'000.5", "12,34,567"], ["1e-7", "1250", "1000.5", "1234567"]),
        (["0.1", "12345678901234567890123456789012.89"], ["0.1", "12345678901234567890123456789012.89"]),
    ],
)
def test_numbers_are_exact_however_they_are_written(cells, numbers):
    assert column(*cells) == (list(map(Decimal, numbers)), "")


@pytest.mark.parametrize(
    "cells",
    [["060-0001", "100-0001"], ["00123", "45678"], ["7203", "130A"], ["1.2.3", "1.2"], ["7E12", "12"]],
)
def test_codes_stay_text(cells):
    assert column(*cells)[0] == cells


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024/1/2"], date(2024, 1, 2)),
        (["2024年1月2日(火)"], date(2024, 1, 2)),
        (["02.01.2024", "13.01.2024"], date(2024, 1, 2)),
        (["1/2/2024 3:04 PM", "1/13/2024"], datetime.fromisoformat("2024-01-02T15:04")),
        (["令和6年1月2日", "平成元年1月8日"], date(2024, 1, 2)),
        (["令和元年5月1日"], date(2019, 5, 1)),
        (["H31.4.30", "R06/01/02"], date(2019, 4, 30)),
        (["1/2/24", "1/13/24"], date(2024, 1, 2)),
        (["99/12/31", "00/01/04"], date(1999, 12, 31)),
        (["02-Jan-24"], date(2024, 1, 2)),
        (["Jan 2, 2024", "3-Feb-2024"], date(2024, 1, 2)),
        (["2024-01-02T03:04:05Z"], datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)),
    ],
)
def test_dates_are_read_where_their_order_is_certain(cells, first):
    assert column(*cells)[0][0] == first


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        (["01/02/2024", "03/04/2024"], "order of year, month and day"),
        (["24/04/01", "24/04/30"], "order of year, month and day"),
        (["1.234", "5"], "decimals or thousands"),
        (["1.5", "2,5"], "decimal points and decimal commas"),
        (["1", "about 2", "3"], "'about 2' is no number"),
        (["$5", "€5"], "$ and €"),
        (["2024-02-30"], "not all its dates exist"),
    ],
)
def test_a_doubtful_column_stays_text_and_says_why(cells, doubt):
    values, notes = column(*cells, separator=";")

    assert values == cells
    assert doubt in notes


@pytest.mark.parametrize("code", ["1.2.10", "12-11-10", "R1-2-3", "1/2/3"])
def test_a_code_that_could_be_a_short_date_stays_text(code):
    assert column(code, code)[0] == [code, code]


def test_a_decimal_mark_is_learnt_from_another_column_or_else_declared():
    assert list(read_table("a;b\n1.234;0,5").rows()) == [(1234, Decimal("0.5"))]
    assert column("1,234") == ([1234], "Column 'v': '1,234' is taken as 1234.")


def test_errors_are_empty_words_are_text_and_a_total_stays_among_the_rows():
    table = read_table("s,v\nA,1\nB,#DIV/0!\nC,pending\nD,2\n合計,3")

    assert [value for _, value in table.rows()] == [1, None, "pending", 2, 3]
    assert all(word in " ".join(table.notes()) for word in ("#DIV/0!", "pending", "totals: 4"))


def test_of_several_sheets_none_is_guessed():
    text = "[Sheet: 売上]\nx,y\n1,2\n[Sheet: Old (hidden)]\nx,z\n3,4\n"

    with pytest.raises(NoTable, match=r"#売上.*#Old"):
        read_table(text)
    assert list(read_table(text, "Old").rows()) == list(read_table(text, having=["z"]).rows()) == [(3, 4)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("s,v\nA,1\nB,1,200\nC,3\nD,4", "Row 2 has more cells"),
        ('[{"a": 1}, {"a"', "cut short"),
        ("\n", "no table"),
        ('s,v\nA,1\nB,"2\nC,3\n', "Row 2 opens a quote"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(text, cause):
    with pytest.raises(NoTable, match=cause):
        read_table(text)


@given(st.lists(st.tuples(st.text('ab ,;"\n東', min_size=1), st.decimals(-1e9, 1e9, places=2)), min_size=1))
def test_what_a_csv_writer_writes_is_read_back(rows):
    rows = [(f"x{name}x", amount) for name, amount in rows]
    csv.writer(out := StringIO()).writerows([("name", "amount"), *rows])

    assert list(read_table(out.getvalue()).rows()) == rows


@given(
    st.lists(st.sampled_from([*'01,;.|-\n\t"[]{}:%$(e ', "1", "a", "Jan", "2024", "#N/A", "１", "٣", "/"]))
)
def test_any_text_gives_rows_or_a_reason(pieces):
    try:
        tables = read_tables("".join(pieces))
    except NoTable:
        return
    assert all(len(list(table.rows())) == table.count for table in tables)


def test_a_large_table_is_described_by_its_columns_and_both_its_ends():
    described = describe(f"[Sheet: Notes]\nUnit,yen\n[Sheet: Trades]\n{TRADES}")
    paged = describe(json.dumps({"rows": RECORDS * 1000, "next": "page-2"}))

    assert len(described) < 1500
    assert all(
        part in described
        for part in ("Unit,yen", "銘柄0,0", "銘柄4999,4999", "5000 rows", "sym (text), qty (integer)")
    )
    assert "2000 rows" in paged
    assert "page-2" in paged


def test_a_large_table_with_one_broken_row_is_described_and_the_row_is_named():
    assert "Row 5001 has more cells" in describe(f"{TRADES}A,1,200\nB,2\n")


@pytest.mark.parametrize(
    "text",
    [
        "A line of prose.\nAnd another, with a comma.\n" * 1000,
        "Prose.\n" * 500 + "\n| a | b |\n|-|-|\n" + "| 1 | 2 |\n" * 2000,
        json.dumps([{"page": "Long. " * 1000}] * 10),
    ],
    ids=["prose", "a page with a table", "a few long records"],
)
def test_what_is_meant_to_be_read_is_not_described(text):
    assert describe(text) == ""


def test_indented_json_that_is_broken_is_not_taken_for_csv():
    with pytest.raises(NoTable, match="JSON is broken"):
        read_tables('[\n {\n  "a": 1\n },\n {\n  "a": 2\n },\n]')
