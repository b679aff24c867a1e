import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collmbo_bot.guard.receipts.chain import Receipt, as_line, part_hash, read_line, receipt_hash
from collmbo_bot.guard.receipts.verification import verify
from tests.guard.receipts.books import CAROL, Book, order

COUNT = 70


class Export:
    def __init__(self, folder):
        with Book(f"sqlite:///{folder}/c.db") as book:
            self.hashes = book.add(*(order(n, dollars=100) for n in range(COUNT - 1)), order("last", CAROL))
            book.receipts.erase(CAROL.id)
            self.lines, self.key = list(book.receipts.lines()), book.receipts.public_key

    def problems(self, lines, head=None):
        return list(verify(lines, self.key, head).problems)

    def problems_with(self, index, line):
        return self.problems([*self.lines[:index], line, *self.lines[index + 1 :]])


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return Export(tmp_path_factory.mktemp("receipts"))


def test_an_export_verifies_and_holds_the_hashes_that_threads_showed(export):
    assert export.problems(export.lines, export.hashes[3]) == []
    assert export.problems(export.lines, "0" * 12) == ["No receipt has the hash 000000000000."]


@settings(max_examples=60)
@given(st.sampled_from([0, 30, 63, COUNT - 1, COUNT]), st.integers(0, 10_000), st.sampled_from('0aA"é,'))
def test_any_changed_character_is_found_and_placed(export, index, position, character):
    line = export.lines[index]
    position %= len(line)
    edited = line[:position] + character + line[position + 1 :]

    problems = " ".join(export.problems_with(index, edited)).lower()

    assert (f"receipt {index + 1} " in problems or f"line {index + 1}" in problems) == (edited != line)


def test_an_edit_names_its_receipt_and_no_other(export):
    edited = export.lines[4].replace(": 100", ": 900")
    assert export.problems_with(4, edited) == ["Receipt 5 (line 5) was edited."]


def test_rewriting_every_hash_after_an_edit_does_not_hide_it(export):
    lines, link = export.lines[:60], read_line(export.lines[59]).link
    for line in export.lines[60:-1]:
        receipt = read_line(line.replace(": 100", ": 900"))
        receipt = replace(receipt, previous=link, hash=receipt_hash(receipt.number, link, receipt.parts))
        lines.append(as_line(receipt))
        link = receipt.link

    problems = export.problems([*lines, export.lines[-1]])

    assert [problem.split(" was edited")[0].split()[1] for problem in problems] == [*map(str, range(61, 71))]


def test_a_part_cannot_be_passed_off_as_erased(export):
    receipt = json.loads(export.lines[1])
    genuine = json.loads(export.lines[-2])["parts"][1]
    receipt["parts"][1] = genuine | {"erased": part_hash(receipt["parts"][1])}
    assert export.problems_with(1, json.dumps(receipt)) == ["Receipt 2 (line 2) was edited."]


@pytest.mark.parametrize(
    ("old", "new"),
    [('"role":"asker"', '"role":"asker","name":"x"'), ('"role":"approver"', '"name":"x","role":"approver"')],
)
def test_nothing_unsigned_can_be_slipped_into_a_receipt(export, old, new):
    problems = export.problems_with(COUNT - 1, export.lines[COUNT - 1].replace(old, new))
    assert problems[0].startswith(f"Line {COUNT} is not a receipt")


@pytest.mark.parametrize(
    ("index", "fields"),
    [
        *((1, {"number": number}) for number in ("2", 2.0, -2, 2**53)),
        *((1, {"parts": parts}) for parts in (1, [["role"]], [{}], [{"role": 1}], [{"role": "\ud800"}])),
        (1, {"signature": 1}),
        (COUNT, {"receipts": str(COUNT)}),
        (COUNT, {"signature": None}),
    ],
    ids=ascii,
)
def test_a_field_of_the_wrong_kind_is_named_and_crashes_nothing(export, index, fields):
    problems = export.problems_with(index, json.dumps(json.loads(export.lines[index]) | fields))
    assert problems[0].startswith(f"Line {index + 1} is not a receipt")


def test_a_forged_last_receipt_is_named_even_without_the_closing_line(export):
    forged = as_line(replace(read_line(export.lines[2]), signature="0" * 128))
    assert (
        export.problems([*export.lines[:2], forged])[0] == "Receipt 3 was edited: its signature is not valid."
    )


def test_a_forged_chain_is_given_up_on_before_it_is_all_in_memory(export):
    def forged():
        link = export.key
        for number in range(1, 1000):
            receipt = Receipt(number, [], link, receipt_hash(number, link, []), "0" * 128)
            link = receipt.link
            yield as_line(receipt)

    lines = forged()
    assert export.problems(lines)[-1] == "There may be more."
    assert len(list(lines)) > 900


def test_two_histories_from_one_backup_cannot_be_spliced(tmp_path):
    with Book(f"sqlite:///{tmp_path}/c.db") as book:
        book.add(order(1))
    for name in "ours", "theirs":
        shutil.copy(tmp_path / "c.db", tmp_path / f"{name}.db")
    with Book(f"sqlite:///{tmp_path}/ours.db") as ours, Book(f"sqlite:///{tmp_path}/theirs.db") as theirs:
        *_, early_end = ours.receipts.lines()
        for book in ours, theirs:
            book.add(order(2), order(3))
        (one, two, three, end), (*_, other_three, other_end) = ours.receipts.lines(), theirs.receipts.lines()

    def problem(*lines):
        return verify(lines, ours.receipts.public_key).problems[0]

    assert (
        problem(one, two, other_three, other_end) == "Receipt 3 (line 3) does not follow from the one before."
    )
    assert problem(one, two, three, other_end) == "The closing line (line 4) does not match the last receipt."
    assert problem(one, two, early_end) == "The closing line (line 3) does not match the last receipt."
    assert problem(one, early_end, two) == "Receipt 2 (line 3) is out of order, or repeated."
    assert problem(one, two, three, end, end).startswith("The closing line (line 5) was edited")


def test_each_gap_is_named_whole(export):
    lines = export.lines
    assert export.problems([lines[0], *lines[4:9], lines[10], lines[9], *lines[11:]]) == [
        "Receipts 2 to 4 are missing.",
        "Receipt 10 (line 8) is out of order, or repeated.",
    ]


@pytest.mark.parametrize("index", [0, 1, 63, 64, COUNT - 1])
def test_a_removed_receipt_is_named(export, index):
    assert export.problems_with(index, "") == [f"Receipt {index + 1} is missing."]


@pytest.mark.parametrize("index", [0, 20, COUNT - 2])
def test_a_reordered_or_repeated_receipt_is_named(export, index):
    before, (a, b, *after) = export.lines[:index], export.lines[index:]
    named = [f"Receipt {index + 1} (line {index + 2}) is out of order, or repeated."]
    assert export.problems([*before, b, a, *after]) == named
    assert export.problems([*before, a, a, b, *after]) == named


@pytest.mark.parametrize("kept", [0, 20, COUNT])
def test_a_truncated_export_says_where_it_stops(export, kept):
    assert export.problems(export.lines[:kept]) == [
        f"The closing line is missing: what followed receipt {kept} was cut off."
    ]


def test_another_installations_export_is_told_from_an_edited_one(export, tmp_path):
    assert export.problems(Export(tmp_path).lines) == ["These receipts were signed with another key."]


def test_a_file_of_something_else_is_given_up_on(export):
    lines = iter(["[]", "1", "null", '"receipts"', "{}", "text"] * 100)
    assert export.problems(lines)[-1] == "There may be more."
    assert len(list(lines)) == 580
