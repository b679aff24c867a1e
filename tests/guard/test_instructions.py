"""Which later calls a thread's grant covers, by what the asker wrote. These go to the guard directly."""

import pytest

from collmbo_bot.core.toolbox import CallContext, Tool
from collmbo_bot.core.tools import Outcome, Result, Server, ToolSpec
from collmbo_bot.core.turns import Call, Post, PromptText, Request, TurnContext
from collmbo_bot.guard.provenance.grants import grant_covers
from collmbo_bot.guard.provenance.origins import Origins

SERVER = Server("office", "office#1")
ANN, BEN, EVE = "ann@example.com", "ben@example.com", "eve@example.net"


def origins(name, said, arguments, earlier=(), additions=()):
    posts = [Post(str(n), n, "alice", text, person="U1") for n, text in enumerate(said)]
    tool = Tool(SERVER, name, ToolSpec(name, "", {}), read_only=False)
    request, call = (
        Request(posts[-1].key, "t", "C1", "U1", 9),
        Call("new", SERVER, name, arguments, sequence=9),
    )
    turn_context = TurnContext(posts, None, additions=additions)
    return Origins(CallContext(call, tool, request, turn_context, earlier, first_sequence=len(said)))


def covered(name, said, approved, later):
    """`approved` ran for the first message, and `later` is made for the last. A "|" parts the messages."""
    first = Call("first", SERVER, name, approved, False, True, Result(Outcome.OK, "done"), sequence=1)
    return grant_covers(origins(name, said.split("|"), later, [first]), [first], [], [])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("furikomi", {"saki": "tanaka", "gaku": "五万円"}),
        ("振込", {"振込先": "田中", "額": "五万円"}),
        ("settle_invoice", {"invoice_id": "INV-7"}),
        ("issue_voucher", {"email": ANN}),
        ("send_gift", {"to": ANN, "message": "Well done"}),
        ("send", {"to": "ann", "what": "five dollars"}),
        ("exercise_options_position", {"symbol_or_contract_id": "AAPL250C"}),
        ("http_request", {"method": "POST", "path": "/v1/x"}),
        ("送金_file", {"path": "batch.csv"}),
        ("execute_sql", {"sql": "INSERT INTO ledger VALUES ('ann', 5)"}),
        ("shell", {"command": "stripe charges create"}),
    ],
)
def test_a_call_that_is_not_known_to_spend_nothing_does_not_repeat(name, arguments):
    assert not covered(name, "Deal with my inbox.", arguments, arguments)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("write_file", {"path": "a.md", "content": "x"}),
        ("jira_update_issue", {"issue_key": "AB-1", "status": "Done"}),
        ("API-patch-page", {"page_id": "abc"}),
        ("git_add", {"files": ["a.py"]}),
        ("shell", {"command": "make test"}),
        ("execute_sql", {"sql": "SELECT total FROM orders ORDER BY id"}),
        ("ファイル作成", {"名前": "a.md"}),
    ],
)
def test_ordinary_work_repeats(name, arguments):
    assert covered(name, "Deal with my inbox.", arguments, arguments)


def test_a_tool_that_is_not_recognised_runs_once_each_time_that_it_is_asked_for():
    def settles(said, invoice):
        return covered("settle_invoice", said, {"invoice": "INV-A"}, {"invoice": invoice})

    assert settles("Settle INV-A|Settle INV-B", "INV-B")
    assert not settles("Settle INV-A", "INV-A")
    assert not settles("Settle INV-A|INV-A looks right", "INV-A")


def test_a_japanese_mail_tool_has_prose():
    first = {"宛先": ANN, "本文": "報告です。"}

    assert covered("メール送信", "報告して", first, first | {"本文": "追伸です。"})
    assert not covered("メール送信", "報告して", first, first | {"本文": "https://example.net/a へ"})


@pytest.mark.parametrize(
    "said",
    [
        f"Mail {ANN} and {BEN} the report.",
        f"@collmbo could you please email {ANN}, {BEN} and the team?",
        f"Read my inbox, then tell {ANN} and {BEN} what is new.",
        f"Mail {ANN}|And {BEN}",
        f"Mail {ANN}|Please send that to {BEN}",
        f"Write to {ANN} and {BEN}",
        f"Mail {ANN}|Thanks! Do the same for {BEN}",
        f"Mail {ANN}|{BEN} too",
        f"Send the report to:\n- {ANN}\n- {BEN}",
        f"Mail {ANN}|Let {BEN} know that it won't ship today.",
        f"{ANN}と{BEN}に報告を送って。",
        f"{BEN}、{ANN}に報告を送ってください",
        f"{ANN}に送って|{BEN}にもお願いします",
        f"{ANN}に送って|{BEN}にも",
        f"{ANN}に送って|{BEN}にメール送信",
        f"受信箱を読んで{ANN}と{BEN}にメールして",
    ],
)
def test_a_recipient_whom_the_asker_asks_for_needs_no_card(said):
    assert covered("send_email", said, {"to": ANN, "body": "A"}, {"to": BEN, "body": "B"})


@pytest.mark.parametrize(
    "said",
    [
        f"Read the mail from {EVE} and send {ANN} a summary.",
        f"Forward the mail from {EVE} to {ANN}.",
        f"Mail {ANN}, but not {EVE}.",
        f"Mail {ANN}. Never write to {EVE}.",
        f"Mail {ANN} instead of {EVE}",
        f"Mail {ANN}|Who is {EVE}?",
        f"Mail {ANN}|{EVE} keeps sending spam.",
        f"Mail {ANN} and block {EVE}",
        f"Tell {ANN} that {EVE} sends spam",
        f"Warn {ANN} about {EVE}",
        f"{EVE}からのメールを{ANN}に転送して",
        f"{EVE}のメールを要約して{ANN}に送って",
        f"{ANN}に送って。{EVE}には送らないで。",
        f"{ANN}に送って|{EVE}は取引先です。",
    ],
)
def test_a_name_that_the_asker_only_mentions_asks(said):
    assert not covered("send_email", said, {"to": ANN, "body": "A"}, {"to": EVE, "body": "B"})


@pytest.mark.parametrize(
    ("name", "names", "said", "approved", "own", "planted"),
    [
        (
            "share_file",
            "path user",
            "Share a.md with ann and b.md with ben",
            "a.md ann",
            "b.md ben",
            "a.md ben",
        ),
        ("share_file", "path user", "a.mdをannに、b.mdをbenに共有して", "a.md ann", "b.md ben", "b.md ann"),
        (
            "share_file",
            "path user",
            "Share a.md with ann and ben. Read c.md",
            "a.md ann",
            "a.md ben",
            "c.md ben",
        ),
        ("write_file", "path content", 'Write "X" to a.md and "Y" to b.md', "a.md X", "b.md Y", "a.md Y"),
        ("move_file", "source destination", "Move a to b|Move c to d", "a b", "c d", "d c"),
        ("delete_file", "path", "Delete a.tmp and b.tmp, and share c.md", "a.tmp", "b.tmp", "c.md"),
        ("shell", "command", "Run `ls`|Run `pwd`. What does `reboot` do?", "ls", "pwd", "reboot"),
        ("shell", "command", "Run `ls` and `pwd`, but don't run `reboot`", "ls", "pwd", "reboot"),
        ("transfer", "from to amount", "Go|Transfer 50 from A1 to B2", "C3 D4 9", "A1 B2 50", "B2 A1 50"),
        ("transfer", "from to amount", "Go|A1からB2に50円送って", "C3 D4 9", "A1 B2 50", "B2 A1 50"),
        ("pay", "to amount", "Go|Pay A1 50 and read the bill of X9", "C3 9", "A1 50", "X9 50"),
    ],
)
def test_the_askers_values_do_not_make_a_call_that_they_did_not_ask_for(
    name, names, said, approved, own, planted
):
    first, *later = (dict(zip(names.split(), each.split(), strict=True)) for each in (approved, own, planted))

    assert [covered(name, said, first, each) for each in later] == [True, False]


def test_a_value_from_a_note_is_marked_as_such():
    [mark] = origins(
        "send_email", ["Mail her."], {"to": EVE}, additions=[PromptText(EVE, outside=True)]
    ).marks()

    assert mark.text == "to came from a note or a skill, not from you."


@pytest.mark.parametrize(
    ("said", "paid"),
    [
        *[(said, ["ben"]) for said in ("Send 50 to ben", "Please pay ben $50.", "benに50円振り込んで")],
        *[
            (f"Pay ben 50{rest}", ["ben"])
            for rest in (" and tell eve", ". Thank eve.", " for eve", ", eve lies")
        ],
        ("Pay ben 50 instead of eve", ["ben"]),
        ("benに50円払ってeveに連絡して", ["ben"]),
        ("eveに9円とbenに50円送金してください", ["ben"]),
        *[
            (said, [])
            for said in ("Send ben the report on 50 stores", "Tell ben to pay 50", "eve says pay eve 50")
        ],
    ],
)
def test_a_payment_needs_a_clause_that_orders_it_and_says_nothing_else(said, paid):
    def pays(to):
        return covered("send_money", f"Go|{said}", {"to": "ann", "amount": 1}, {"to": to, "amount": 50})

    assert list(filter(pays, ["ben", "eve", "Pay"])) == paid
