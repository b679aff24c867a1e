import io
import os
import pty
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from collmbo_bot.core.approvals import Approval, Decision, Quorum, Vote
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.events import CallFinished, Decided, Moved, NeedsApproval, NeedsInput, Notice, Resumable
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.questions import Answer, Choice, Field, Question
from collmbo_bot.core.tools import Media, Outcome, Result, Server
from collmbo_bot.core.turns import Admission, Call, Turn
from collmbo_bot.terminal.chat import TerminalChat
from collmbo_bot.terminal.keyboard import Keyboard
from collmbo_bot.terminal.screen import Screen
from collmbo_bot.terminal.surface import LegAbandoned

ORDER = Call("c", Server("broker", "broker#1"), "place_order", {"symbol": "BTC\u200b"}, read_only=False)
CARD = Approval("a", (ORDER,), (Quorum(admins=True),), expires_at=2)
FORM = Question(
    "Which order?",
    (
        Field("note", "Note"),
        Field("size", "Size", "integer", required=True, maximum=10),
        Field("limit", "Limit", "number", default=1.5),
        Field("post", "Post only", "boolean"),
        Field("side", "Side", "choice", choices=(Choice("b", "Buy"), Choice("s", "Sell"))),
        Field("lots", "Lots", "choices", choices=(Choice("5", "5"), Choice("1", "1"), Choice("2", "2"))),
    ),
)


class Desk:
    """Plays the given events as the first turn, and keeps what the terminal hands in."""

    def __init__(self, surface, events):
        self.surface, self.events = surface, list(events)
        self.heard, self.votes, self.answers, self.edits = [], [], [], []

    def play(self, events):
        reply = self.surface.reply(self.turn, lambda memo: None)
        for event in events:
            reply.show(event)
        reply.finish()

    def submit(self, request):
        self.turn = Turn("t", request)
        self.heard = [post.text for post in self.surface.history(self.turn).posts]
        if self.heard[-1] == "break the database":
            raise StoreError("The disk is full.")
        self.play(self.events)
        self.events = []
        return Admission.ACCEPTED

    def edit(self, approval_id, person, call, arguments):
        self.edits.append(arguments)
        self.play([NeedsApproval(CARD)])
        return Vote.COUNTED

    def vote(self, approval_id, person, *, approve, reason=""):
        self.votes.append(reason or approve)
        vote, approval = CARD.voted(person, approve=approve, requester=person.id, now=1)
        self.play([Decided(approval)])
        return vote, approval

    def resume(self, turn_id, leg, person):
        self.play([Text(f"Resumed {turn_id} after leg {leg}.")])
        return Vote.COUNTED

    def answer(self, question_id, person, answer):
        self.answers.append(answer)
        return True


class Typist:
    """A person at a real terminal, who types each line only once it is asked for."""

    def __init__(self, *lines, ahead=""):
        self.lines, self.ahead = list(lines), ahead

    def __enter__(self):
        self.keys, self.line = pty.openpty()
        return self

    def __exit__(self, *error):
        os.close(self.keys)
        os.close(self.line)

    def isatty(self):
        return True

    def fileno(self):
        return self.line

    def readline(self):
        line = self.lines.pop(0) if self.lines else None
        if line is KeyboardInterrupt:
            raise line
        os.write(self.keys, b"\x04" if line is None else f"{line}\n{self.ahead}".encode())
        self.ahead = ""
        return os.read(self.line, 1000).decode()


def talk(stdin, *events, **console):
    console = Console(file=io.StringIO(), width=80, **console)
    chat = TerminalChat(console, io.StringIO(stdin) if isinstance(stdin, str) else stdin)
    turn_service = Desk(chat.surface, events)
    chat.run(turn_service)
    return turn_service, console.file.getvalue()


def finished(outcome, text="", **rest):
    return CallFinished(replace(ORDER, result=Result(outcome, text, **rest)))


def test_each_piped_line_is_a_message():
    turn_service, _ = talk("\ufeffこんにちは\r\n\r\nsecond\nexit\nnever")

    assert turn_service.heard == ["こんにちは", "second"]


def test_no_two_chats_share_a_surface():
    assert talk("")[0].surface.name != talk("")[0].surface.name


def test_an_answer_shows_as_markdown_without_its_retracted_part():
    _, shown = talk("hi", Text("A **List<int>**"), Text(" oops"), Retracted(5), Text(" [here](http://h/p)."))

    assert "A List<int> here (http://h/p)." in shown


def test_bold_works_beside_japanese_brackets():
    _, shown = talk(
        "hi", Text("候補は**「東京」**か**「大阪」**です"), force_terminal=True, color_system="standard"
    )

    assert "候補は\x1b[1m「東京」\x1b[0mか\x1b[1m「大阪」\x1b[0mです" in shown


@pytest.mark.parametrize(
    ("event", "step"),
    [
        (finished(Outcome.OK, receipt="3fa9c1d2"), "✓ broker · place_order (receipt 3fa9c1d2)"),
        (finished(Outcome.FAILED, "No\nfunds"), "✗ broker · place_order: No funds"),
        (finished(Outcome.UNKNOWN), "? broker · place_order: no answer came, so it may have run"),
        (finished(Outcome.REHEARSED), "○ broker · place_order: dry run, not sent"),
    ],
)
def test_a_step_tells_what_became_of_its_call(event, step):
    assert step in talk("hi", event)[1].splitlines()


@pytest.mark.parametrize(
    ("reply", "approved"),
    [
        ("y", True),
        ("Approve", True),
        ("ｙ", True),
        ("n", False),
        ("", False),
        ("\ny", False),
        ("y?\ny", False),
    ],
)
def test_a_card_shows_the_exact_call_and_only_a_clear_yes_approves(reply, approved):
    turn_service, shown = talk(f"buy\n{reply}", NeedsApproval(CARD))

    assert turn_service.votes == [approved]
    assert 'broker / place_order: symbol="BTC\\u200b"\n  symbol: "BTC\\u200b"\n' in shown


def test_a_card_shows_its_json_takes_an_edit_and_is_denied_with_a_reason():
    turn_service, shown = talk('buy\nj\ne\n"ETH"\nr\nToo late', NeedsApproval(CARD))

    assert '{\n  "symbol": "BTC\\u200b"\n}' in shown
    assert (turn_service.edits, turn_service.votes) == ([{"symbol": "ETH"}], ["Too late"])


def test_a_piped_message_in_place_of_a_reply_denies_and_is_still_heard():
    turn_service, _ = talk("buy 500\nmake it 200", NeedsApproval(CARD))

    assert (turn_service.votes, turn_service.heard) == ([False], ["buy 500", "make it 200"])


def test_a_yes_typed_before_the_card_appeared_does_not_count():
    with Typist("buy", "hmm", "n", ahead="y\n") as person:
        turn_service, shown = talk(person, NeedsApproval(CARD))

    assert turn_service.votes == [False]
    assert shown.count("Approve (y) or Deny (n)?") == 2


def test_ctrl_c_denies_a_card_and_then_leaves():
    with Typist("buy", KeyboardInterrupt, "next", KeyboardInterrupt, "never") as person:
        turn_service, _ = talk(person, NeedsApproval(CARD))

    assert (turn_service.votes, turn_service.heard) == ([False], ["buy", "next"])


def test_the_withdrawal_of_an_old_card_is_not_taken_for_the_answer():
    console = Console(file=io.StringIO())
    chat = TerminalChat(console, io.StringIO())
    turn_service = Desk(chat.surface, [Text("The answer.")])
    turn_service.turn = None
    turn_service.play([Decided(replace(CARD, decision=Decision.WITHDRAWN))])

    chat.ask(turn_service, "hi")

    assert "The answer." in console.file.getvalue()


def test_a_form_takes_every_kind_of_field_and_asks_again_after_a_mistake():
    with Typist("go", "y", "", "", "11", "3", "", "no", "2", "1, #1") as person:
        turn_service, shown = talk(person, NeedsInput(ORDER, "q", FORM))

    values = {"size": 3, "limit": 1.5, "post": False, "side": "s", "lots": ["1", "5"]}
    assert turn_service.answers == [Answer("accept", values)]
    assert "This is required." in shown
    assert "Enter at most 10." in shown


@pytest.mark.parametrize(
    ("replies", "action"),
    [
        ("n", "decline"),
        ("c", "cancel"),
        ("", "cancel"),
        ("y\nhalf", "cancel"),
        ("y\n\n11\n1\n\n\n\n\n", "cancel"),
    ],
)
def test_a_form_that_is_refused_unfinished_or_piped_wrongly_sends_no_values(replies, action):
    assert talk(f"go\n{replies}", NeedsInput(ORDER, "q", FORM))[0].answers == [Answer(action)]


@pytest.mark.parametrize(
    ("url", "domain"),
    [
        ("https://bank.example@other.example/pay", "other.example"),
        ("https://other.example\\@bank.example/", "other.example"),
        ("https://bücher.example/", "xn--bcher-kva.example"),
    ],
)
def test_a_page_to_visit_is_shown_with_its_true_domain(url, domain):
    turn_service, shown = talk("go\ny", NeedsInput(ORDER, "q", Question("Sign in.", url=url)))

    assert f"on {domain}, if you trust it:\n{url}\n" in shown
    assert turn_service.answers == [Answer("accept")]


def test_a_failing_database_is_named_and_the_chat_goes_on():
    turn_service, shown = talk("break the database\nagain")

    assert "The disk is full." in shown
    assert turn_service.heard[-1] == "again"


TRICKS = [
    "\x1b[2J",
    "\x1b]0;x\x07",
    "\x9b",
    "\r",
    "\u202e",
    "&#27;",
    "&#x202e;",
    "\ud800",
    "```\n",
    "[/x]",
    "a",
]


@given(st.lists(st.sampled_from(TRICKS), max_size=4).map("".join))
def test_no_text_from_a_model_or_a_server_acts_on_the_terminal(trick):
    call = replace(ORDER, tool=trick, arguments={trick: trick}, result=Result(Outcome.FAILED, trick))
    field = Field("f", trick, "choice", trick, default=trick, choices=(Choice(trick, trick),))
    events = [Text(trick), Notice(f"[red]{trick}"), CallFinished(call)]
    events += [NeedsInput(call, "q", Question(trick, (field,), f"http://h/{trick}"))]
    events += [NeedsApproval(replace(CARD, calls=(call,), reasons=(trick,)))]

    _, shown = talk("go\ny\n\nn", *events)

    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800]", shown)
    assert "[red]" in shown


def test_piped_output_has_no_trailing_spaces():
    answer = Text("# Title\n\nWords.\n\n- one\n\n```py\nx = 1\n```\n\n| a | b |\n|-|-|\n| 1 | 2 |")

    _, shown = talk("hi\n\n", answer, NeedsApproval(CARD))

    assert "x = 1" in shown
    assert " \n" not in shown


@pytest.mark.parametrize(
    ("failed", "typed", "prompt"), [(True, "y", "Retry"), (False, "y", "Continue"), (True, "", "Retry")]
)
def test_a_turn_that_failed_or_met_a_limit_can_go_on(failed, typed, prompt):
    with Typist("hi", typed) as typist:
        _, shown = talk(typist, Resumable("t", 3, failed))

    assert f"{prompt} (y/N)?" in shown
    assert ("Resumed t after leg 3." in shown) == (typed == "y")


def test_a_failed_turn_takes_no_line_of_a_script():
    assert talk("hi\ny", Resumable("t", 0, True))[0].heard == ["hi", "y"]


def test_a_turn_that_moves_is_followed(monkeypatch):
    play = Desk.play
    monkeypatch.setattr(
        Desk, "play", lambda turn_service, events: [play(turn_service, [each]) for each in events]
    )

    assert "In private." in talk("hi", Moved(None), Text("In private."))[1]


@pytest.mark.parametrize(
    ("method", "reply", "event", "told"),
    [
        ("answer", False, NeedsInput(ORDER, "q", Question("Sure?")), "The question had lapsed"),
        ("vote", (Vote.COUNTED, CARD), NeedsApproval(CARD), "Others must approve this."),
        ("vote", (None, None), NeedsApproval(CARD), "The card is gone."),
    ],
)
def test_what_the_engine_does_not_take_is_said(monkeypatch, method, reply, event, told):
    monkeypatch.setattr(Desk, method, lambda *_, **options: reply)

    assert told in talk("go\ny", event)[1]


def test_a_message_that_finds_the_bot_busy_is_dismissed(monkeypatch):
    dismissed = []
    monkeypatch.setattr(Desk, "submit", lambda *_: Admission.BUSY)
    monkeypatch.setattr(Desk, "dismiss", dismissed.append, raising=False)

    assert "Too much work is waiting." in talk("go")[1]
    assert len(dismissed) == 1


def test_an_interrupted_leg_leaves_no_card_and_repeats_no_result():
    turn_service, shown = talk(
        "go\ny", finished(Outcome.OK), NeedsApproval(CARD), LegAbandoned(), finished(Outcome.OK)
    )

    assert (turn_service.votes, shown.count("✓"), shown.count("starts again")) == ([], 1, 1)


def test_a_file_that_cannot_be_saved_is_named():
    _, shown = talk("go", finished(Outcome.OK, media=(Media("image/png", "A", "a.png"),)))

    assert "a.png can't be saved" in shown


def test_bytes_that_are_not_text_do_not_reach_the_engine():
    assert talk("caf\udce9")[0].heard == ["caf?"]


def test_a_secret_is_typed_without_an_echo(monkeypatch):
    monkeypatch.setattr("collmbo_bot.terminal.keyboard.getpass", lambda prompt: "unseen")

    with Typist("echoed") as person:
        assert Keyboard(Screen(Console(file=io.StringIO())), person).read("Key: ", secret=True) == "unseen"
