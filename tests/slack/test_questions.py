import threading

import pytest

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.events import NeedsInput
from collmbo_bot.core.questions import Answer, Choice, Field, Question
from collmbo_bot.core.surface import OpenQuestion
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Call
from collmbo_bot.slack.actions.clicks import NOT_OPENED, TRY_AGAIN
from collmbo_bot.slack.actions.questions import CLOSED, LONG_LINK, NOT_YOURS
from collmbo_bot.slack.views.cards import answered_card, question_card
from collmbo_bot.slack.views.forms import TOO_LARGE

CALL = Call("call", Server("travel", "travel-1"), "book", {})
SEATS = (Choice("w", "Window"), Choice("a" * 200, "Aisle"))


def ask(rig, *fields, url=None):
    question = Question("Details, <!channel>?", fields, url)
    rig.turn_service.questions["id"] = OpenQuestion(question, "travel", rig.slack.user.id)
    thread = rig.show(question_card(NeedsInput(CALL, "id", question)))
    return thread, thread.wait_for_card()


def form(rig, *fields):
    ask(rig, *fields)[1].click("Answer")
    return rig.slack.wait_for_modal()


def answer(rig):
    return rig.turn_service.answers.get(timeout=30)


def test_every_kind_of_field_comes_back_as_its_own_type(rig):
    rows = [
        (Field("name", "name"), "a < b &amp; c", "a < b &amp; c"),
        (Field("price", "price", "number"), "1.5", 1.5),
        (Field("count", "count", "integer"), "3", 3),
        (Field("meal", "meal", "boolean", required=True), "No", False),
        (Field("seat", "seat", "choice", choices=SEATS), "Aisle", "a" * 200),
        (Field("seats", "seats", "choices", choices=SEATS), ["Window"], ["w"]),
        (Field("mail", "mail", format="email"), "a@b.example", "a@b.example"),
        (Field("site", "site", format="uri"), "s3://bucket/key", "s3://bucket/key"),
        (Field("day", "day", format="date"), "2027-01-31", "2027-01-31"),
        (Field("when", "when", format="date-time"), 1_800_000_000, "2027-01-15T08:00:00+00:00"),
    ]
    modal = form(rig, *(field for field, _, _ in rows), Field("blank", "blank"))

    assert modal.submit({field.label: given for field, given, _ in rows}) == {}
    assert answer(rig) == Answer("accept", {field.name: value for field, _, value in rows})


def test_defaults_are_filled_in_and_an_unfit_one_does_not_spoil_the_form(rig):
    many = tuple(Choice(str(number), f"Gate {number}") for number in range(250))
    good = [
        Field("name", "name", default="東京"),
        Field("count", "count", "integer", default=0),
        Field("meal", "meal", "boolean", default=False),
        Field("gate", "gate", "choice", choices=many, default="249"),
        Field("seats", "seats", "choices", choices=SEATS, default=["w"]),
        Field("when", "when", format="date-time", default="2027-01-15T08:00:00+00:00"),
    ]
    form(rig, *good, Field("day", "day", format="date", default="tomorrow")).submit()

    assert answer(rig).values == {field.name: field.default for field in good}


def test_a_default_that_the_person_clears_is_not_sent_after_all(rig):
    modal = form(
        rig,
        Field("cancel", "Seats to cancel", "choices", choices=SEATS, default=["w"]),
        Field("note", "Note", default="Urgent"),
        Field("tip", "Tip", "integer", default=20),
    )
    cleared = {"Seats to cancel": [], "Note": ""}

    assert modal.submit(cleared | {"Tip": ""}).keys() == {"Tip"}
    assert modal.submit(cleared | {"Tip": 0}) == {}
    assert answer(rig).values == {"cancel": [], "note": "", "tip": 0}


def test_a_wrong_value_is_pointed_out_and_can_be_mended(rig):
    modal = form(rig, Field("count", "Tickets", "integer", maximum=9))

    assert modal.submit({"Tickets": 12}) == {"Tickets": "Enter at most 9."}
    assert modal.submit({"Tickets": 2}) == {}
    assert answer(rig).values == {"count": 2}


def test_the_person_can_decline_or_cancel(rig):
    ask(rig)[1].click("Decline")
    assert answer(rig) == Answer("decline")

    form(rig).close()
    assert answer(rig) == Answer("cancel")


def test_only_the_person_who_asked_can_open_or_decline(slack, rig):
    thread, card = ask(rig)
    for label in ("Answer", "Decline"):
        card.click(label, user=slack.add_user("bob"))
        assert thread.wait_for_ephemeral().text == NOT_YOURS

    assert (slack.modals, card.message.pings) == ([], [])
    assert "id" in rig.turn_service.questions


def test_a_form_that_one_process_opened_can_be_submitted_to_another(rig, start):
    modal = form(rig, Field("name", "Name"))
    rig.bot.close()
    rig.slack.wait_for(lambda: not rig.slack.connections)
    other = start()
    other.turn_service.questions = rig.turn_service.questions
    modal.submit({"Name": "x"})

    assert answer(other).values == {"name": "x"}


def test_a_late_answer_is_told_that_nothing_was_sent(rig):
    modal = form(rig, Field("name", "Name"))
    rig.turn_service.questions.clear()
    modal.submit({"Name": "x"})

    assert modal.text == CLOSED


def test_a_form_that_slack_would_not_open_is_not_met_with_silence(slack, rig):
    slack.fail("views.open", error="expired_trigger_id")
    thread, card = ask(rig)
    card.click("Answer")

    assert thread.wait_for_ephemeral().text == NOT_OPENED


def test_a_form_beyond_slacks_limits_says_so(rig):
    assert TOO_LARGE in form(rig, *(Field(f"f{number}", "f") for number in range(200))).text


def test_the_channel_sees_only_a_links_domain_and_the_asker_sees_all_of_it(slack, rig):
    url = "https://login.example/start?ticket=private"
    _, card = ask(rig, url=url)
    assert "login.example" in card.text
    assert "private" not in str(card.blocks)

    card.click("Open the link")
    modal = slack.wait_for_modal()
    assert url in modal.text
    modal.click("Open login.example")
    assert answer(rig) == Answer("accept")


def test_an_answered_card_keeps_the_values_to_itself(rig):
    card = answered_card(NeedsInput(CALL, "id", Question("Passport?")), Answer("accept", {"number": "TK123"}))
    message = rig.show(card).wait_for_message()

    assert (message.full_text, message.buttons) == ("travel / book asks:\nPassport?\nAnswered", [])


def test_a_link_too_long_for_a_button_says_so(slack, rig):
    ask(rig, url="https://login.example/" + "x" * 3_000)[1].click("Open the link")

    assert LONG_LINK in slack.wait_for_modal().text


@pytest.mark.parametrize(
    ("count", "stored", "shown"),
    [("3", True, "Done."), ("30", True, "count: "), ("3", False, TRY_AGAIN)],
    ids=["taken", "refused", "store down"],
)
def test_a_form_is_answered_in_time_however_slow_the_store(slack, rig, monkeypatch, count, stored, shown):
    monkeypatch.setattr("collmbo_bot.slack.connection.FORM_SECONDS", 0.05)
    modal = form(rig, Field("count", "count", "integer", maximum=9))
    found, read = threading.Event(), rig.turn_service.question

    def slowly(question_id):
        found.wait(30)
        if not stored:
            raise StoreError("The database is locked.")
        return read(question_id)

    rig.turn_service.question = slowly
    assert modal.submit({"count": count}) == {}
    assert (modal.text.startswith("One moment…"), modal.labels) == (True, ["count"])
    found.set()

    slack.wait_for(lambda: modal.text.startswith(shown))
    if shown != "Done.":
        monkeypatch.undo()
        rig.turn_service.question = read
        assert modal.submit({"count": "3"}) == {}
    assert answer(rig) == Answer("accept", {"count": 3})
