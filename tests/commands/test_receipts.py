import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from collmbo_bot.app import App
from collmbo_bot.commands import receipts
from collmbo_bot.core.assessments import Assessment, RuleValue
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Person
from collmbo_bot.settings import SetupError, parse_settings
from tests.guard.receipts.books import CAROL, order
from tests.harness import collmbo


@pytest.fixture
def app(tmp_path):
    with App(parse_settings({"DATABASE_URL": f"sqlite:///{tmp_path}/c.db"})) as app:
        hostile = order(2, Person("U9", "=1+1"), memo="x" * 40_000)
        hostile.event["tool"], hostile.people[0]["reason"] = "＠SUM(1)", "a\n\x1b[2J"
        ledger = app.receipts
        with app.database.write() as transaction:
            for entry in order(1, memo="東京"), hostile, order(3, CAROL):
                ledger.append(transaction, entry)
        yield app


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_an_export_verifies_with_the_key_alone_however_it_was_saved(app, capsys, tmp_path, encoding, newline):
    receipts.print_key(app)
    key = capsys.readouterr().out
    receipts.export(app)
    exported, file = capsys.readouterr().out, tmp_path / "receipts.jsonl"

    file.write_text(exported, encoding, newline=newline)
    assert receipts.verify_receipts(None, file, key.upper())
    assert capsys.readouterr().out.startswith("Verified 3 receipts.\nHead: ")

    file.write_text(exported.replace("東京", "大阪"), encoding, newline=newline)
    assert not receipts.verify_receipts(None, file, key)
    assert "Receipt 1 (line 1) was edited." in capsys.readouterr().out


def test_the_database_verifies_against_a_head_kept_elsewhere(app):
    assert receipts.verify_receipts(app, head=app.receipts.latest(1)[0].short_hash)
    assert not receipts.verify_receipts(app, head="0" * 12)


def test_the_database_verifies_only_against_the_key_that_is_given(app, capsys):
    assert receipts.verify_receipts(app, key=app.receipts.public_key)
    assert not receipts.verify_receipts(app, key="a" * 64)
    assert "signed with another key" in capsys.readouterr().out


def test_a_database_without_receipts_is_not_taken_for_the_real_one(app, tmp_path, capsys):
    with App(parse_settings({"DATABASE_URL": f"sqlite:///{tmp_path}/elsewhere.db"})) as new:
        for command in receipts.print_key, receipts.export, receipts.list_receipts:
            command(app)
            assert capsys.readouterr().err == ""
            command(new)
            assert "check DATABASE_URL" in capsys.readouterr().err
        with pytest.raises(SetupError, match="Nothing was verified"):
            receipts.verify_receipts(new)


def test_verification_says_that_parts_were_erased(app, capsys):
    app.receipts.erase(CAROL.id)

    assert receipts.verify_receipts(app)
    assert capsys.readouterr().out.startswith("Verified 3 receipts, 1 with erased parts.")


def test_a_line_without_end_is_not_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(receipts, "MAX_LINE", 100)
    (tmp_path / "file").write_text("x" * 200)

    with pytest.raises(SetupError, match="line 1 is too long"):
        receipts.verify_receipts(None, tmp_path / "file", "a" * 64)


def test_the_csv_opens_in_excel_as_text(app, capsys):
    receipts.export(app, format="csv")
    text = capsys.readouterr().out

    assert text.startswith('\ufeff"number"')
    first, hostile, _ = csv.DictReader(io.StringIO(text[1:], newline=""))
    assert (first["approved_by"], first["arguments"]) == ("ボブ (UBOB)", '{"memo": "東京"}')
    assert (hostile["asked_by"], hostile["tool"]) == ("'=1+1 (U9)", "'＠SUM(1)")
    assert len(hostile["arguments"]) < 32_767


def test_nobody_is_said_to_have_asked_for_a_change_of_policy(app, capsys):
    for version in "old", "new":
        app.receipts.record_policy(version)

    receipts.list_receipts(app, count=1)

    head, *details = capsys.readouterr().out.splitlines()
    assert head.endswith("policy")
    assert details == ['    arguments: {"from": "old", "to": "new"}']


def test_the_list_shows_the_latest_or_one_persons_and_no_control_codes(app, capsys):
    receipts.list_receipts(app, count=2)
    latest = capsys.readouterr().out
    receipts.list_receipts(app, person="UALICE")
    hers = capsys.readouterr().out

    assert [line[0] for line in latest.splitlines() if line[0] != " "] == ["2", "3"]
    assert r"reason: a\n\u001b[2J" in latest
    assert [line[0] for line in hers.splitlines() if line[0] != " "] == ["1"]
    assert "call broker/place_order  ok\n    asked by: alice (UALICE)" in hers


@pytest.mark.parametrize(
    ("content", "key", "head", "message"),
    [
        (b"", None, None, "--key"),
        (b"", "a" * 64, "abc", "--head"),
        (None, "a" * 64, None, "cannot read"),
        (b'\xef\xbb\xbf"number","at"\r\n', "a" * 64, None, "only the JSONL"),
        ("東京".encode("cp932"), "a" * 64, None, "not UTF-8"),
    ],
)
def test_a_mistake_in_the_command_is_not_reported_as_tampering(tmp_path, content, key, head, message):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(SetupError, match=message):
        receipts.verify_receipts(None, tmp_path / "file", key, head)


def picked(app, capsys, since=None, until=None, tool=None, outcome=None):
    receipts.list_receipts(app, since=since, until=until, tool=tool, outcome=outcome)
    return "".join(line[0] for line in capsys.readouterr().out.splitlines() if line[0].isdigit())


def test_receipts_are_picked_by_day_tool_and_outcome(app, capsys):
    with app.database.write() as transaction:
        app.receipts.append(transaction, order(4, result=Result(Outcome.BLOCKED, "No.")))
    newest, *_, oldest = (
        datetime.fromisoformat(r.parts[0]["at"]).astimezone(UTC) for r in app.receipts.latest(4)
    )
    first, last, day = oldest.date(), newest.date(), timedelta(days=1)

    assert picked(app, capsys, since=str(first), until=str(last)) == "1234"
    assert picked(app, capsys, since=str(last + day)) == picked(app, capsys, until=str(first - day)) == ""
    assert picked(app, capsys, tool="Broker/place_*") == "134"
    assert picked(app, capsys, tool="place_order", outcome="blocked") == "4"
    for wrong in {"since": "yesterday"}, {"outcome": "fine"}, {"since": str(last + day), "until": str(last)}:
        with pytest.raises(SetupError, match=f"^--{next(iter(wrong))}"):
            picked(app, capsys, **wrong)
    with pytest.raises(SetupError, match="whole chain"):
        receipts.export(app, outcome="ok")


def test_totals_add_up_a_value_or_an_argument_for_each_person(app, tmp_path):
    valued = Assessment(values=(RuleValue("Cap", "worth", "1000.1", is_number=True),))
    with app.database.write() as transaction:
        for entry in order(4, assessment=valued), order(5, worth=0.2), order(6, CAROL, worth="7"):
            app.receipts.append(transaction, entry)
    words = ["receipts", "totals", "--sum", "worth", "--tool", "place_order"]

    shown = collmbo(*words, cwd=tmp_path, env={"DATABASE_URL": f"sqlite:///{tmp_path}/c.db"})

    assert shown.stdout.splitlines() == [
        "alice (UALICE)  ok  3 calls  worth: 1,000.3 (1 without it)",
        "carol (UCAROL)  ok  2 calls  worth: 7 (1 without it)",
    ]


def test_a_person_is_picked_however_their_id_is_typed_and_a_name_is_refused(app):
    def picked(person):
        return receipts.receipt_filter(app, None, None, None, None, person).person

    assert picked("ualice") == picked("<@UALICE>") == "UALICE"
    with pytest.raises(SetupError, match="not a Slack member id"):
        picked("alice")
