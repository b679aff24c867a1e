import json
import threading
from dataclasses import replace

import pytest

from collmbo_bot.core.approvals import Approval, Decision, Quorum
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Call, Person
from collmbo_bot.slack.actions import sign_ins
from collmbo_bot.slack.actions.clicks import TRY_AGAIN
from collmbo_bot.slack.actions.votes import ALREADY_VOTED, GONE, NOT_ENTITLED, TOO_LATE
from collmbo_bot.slack.people.access_check import MEMBERS_ONLY
from collmbo_bot.slack.views.approval_cards import approval_card
from collmbo_bot.slack.views.cards import domain
from tests.fakes.slack import markup


def order(**arguments):
    return Call("call", Server("broker", "broker-1"), "place_order", arguments, read_only=False)


def ask(rig, *calls, people=(), count=1, **more):
    quorum = Quorum(frozenset(each.id for each in (rig.slack.user, *people)), count=count)
    rig.turn_service.approvals["id"] = Approval(
        "id", calls or (order(symbol="BTC"),), (quorum,), 1.8e9, **more
    )
    thread = rig.show(approval_card(rig.turn_service.approvals["id"]))
    return thread, thread.wait_for_card()


def test_arguments_show_exactly_and_cannot_format_link_or_ping(slack, rig):
    arguments = {"note": "<!channel> ``` *hi* &amp; <https://a.example|bank> \u202e01"}
    _, card = ask(rig, order(**arguments), reasons=("<!here> over the limit",))

    card.click("Read in full")
    whole = slack.wait_for_modal().text
    assert json.loads(whole[whole.index("{") : whole.rindex("}") + 1]) == arguments
    assert json.loads(card.text.partition("\nnote: ")[2].splitlines()[0]) == arguments["note"]
    assert "\u202e" not in card.text
    assert "broker / place_order" in card.text
    assert "<!here> over the limit" in card.text
    assert card.buttons[:2] == ["Approve", "Deny"]
    assert (card.message.pings, card.message.unfurls) == ([f"@{slack.user.id}"], False)


def test_what_does_not_fit_is_said_to_be_cut_and_can_be_read_in_full(slack, rig):
    _, card = ask(rig, *[order(text="😀" * 700, last=f"end-{number}") for number in range(60)])
    assert "shows only a part" in card.text

    card.click("Read in full")
    modal, seen = slack.wait_for_modal(), ""
    while True:
        page, code = modal.hash, [block for block in modal.blocks[1:] if block["type"] == "rich_text"]
        seen += "".join(map(markup.shown, code))
        if "Next" not in modal.buttons:
            break
        modal.click("Next")
        slack.wait_for(lambda page=page: modal.hash != page)
    assert seen.count("😀") == 60 * 700
    assert all(f'"end-{number}"' in seen for number in range(60))


@pytest.mark.parametrize("decision", [each for each in Decision if each is not Decision.PENDING])
def test_a_decided_card_gives_the_outcome_and_has_no_buttons(decision):
    alice = Person("U1", "alice")
    card = approval_card(Approval("id", (order(),), (), 0, (), decision, (alice,), alice))

    assert card.text.lower().startswith(decision.value)
    assert "actions" not in {block["type"] for block in card.blocks}


@pytest.mark.parametrize(("label", "decision"), [("Approve", Decision.APPROVED), ("Deny", Decision.DENIED)])
def test_a_click_decides_and_a_second_one_gets_a_private_note(slack, rig, label, decision):
    thread, card = ask(rig)
    card.click(label)
    slack.wait_until_acknowledged()
    card.click("Approve")

    assert thread.wait_for_ephemeral().text == TOO_LATE
    assert rig.turn_service.approvals["id"].decision is decision


def test_others_cannot_decide_and_nor_can_a_guest_whom_the_card_names(slack, rig):
    guest = slack.add_user("visitor", guest=True)
    thread, card = ask(rig, people=[guest])

    for user, note in [(slack.add_user("bob"), NOT_ENTITLED), (guest, MEMBERS_ONLY)]:
        card.click("Approve", user=user)
        told = thread.wait_for_ephemeral()
        assert (told.text, told.only_for) == (note, user)
    assert rig.turn_service.approvals["id"].approvers == ()


def test_the_first_of_two_votes_shows_on_the_card(slack, rig):
    thread, card = ask(rig, people=[slack.add_user("bob")], count=2)
    card.click("Approve")
    slack.wait_for(lambda: "Approved so far by alice" in card.message.full_text)

    card.click("Approve")
    assert thread.wait_for_ephemeral().text == ALREADY_VOTED
    assert card.message.buttons[:2] == ["Approve", "Deny"]


def test_a_slow_rewrite_never_leaves_buttons_on_a_card_that_was_decided_meanwhile(slack, rig):
    _, card = ask(rig, people=[slack.add_user("bob")], count=2)
    rig.turn_service.approval = lambda name: replace(
        rig.turn_service.approvals[name], decision=Decision.DENIED
    )
    card.click("Approve")

    slack.wait_for(lambda: not card.message.buttons)
    assert "Denied" in card.message.full_text


def test_a_click_that_could_not_be_stored_says_so(rig):
    thread, card = ask(rig)
    rig.turn_service.failures = 1
    card.click("Approve")

    assert thread.wait_for_ephemeral().text == TRY_AGAIN


def test_cards_are_left_out_of_what_the_model_reads(rig):
    thread, _ = ask(rig)
    thread.reply("make it 200", mention=True)

    assert [post.text for post in rig.read().posts] == ["a request", "@collmbo make it 200"]


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://bank.example@other.example/", "other.example"),
        ("https://other.example\\@bank.example/", "other.example"),
        ("https://аpple.example/", "xn--pple-43d.example"),
    ],
)
def test_a_link_is_named_by_the_host_that_a_browser_would_visit(url, host):
    assert domain(url) == host


def test_long_reasons_can_be_read_in_full_with_invisible_characters_shown(slack, rig):
    _, card = ask(rig, order(to="a\u200bb"), reasons=("rule " * 300, "It may have\u202e run."))
    card.click("Read in full")
    text = slack.wait_for_modal().text

    assert r"a\u200bb" in text
    assert r"It may have\u202e run." in text


def test_a_cut_call_can_still_be_read_in_full_once_it_is_decided():
    card = approval_card(Approval("id", (order(text="x" * 9_000),), (), 0, decision=Decision.APPROVED))

    assert [button["text"]["text"] for button, _ in markup.buttons(card.blocks)] == ["Read in full"]


@pytest.mark.parametrize(
    ("count", "expected"), [(1, "May approve: bob\n"), (2, "Too few people may approve")]
)
def test_the_asker_is_not_named_as_an_approver_when_a_rule_excludes_them(count, expected):
    quorum = Quorum(frozenset({"alice", "bob"}), count=count, excluded=frozenset({"alice"}))

    assert expected in markup.shown(approval_card(Approval("id", (order(),), (quorum,), 0)).blocks)


def test_a_sign_in_card_opens_only_for_the_asker_and_only_while_it_waits(slack, rig):
    thread, card = ask(rig, sign_in=order().server)
    card.click("Connect", user=slack.add_user("bob"))
    assert thread.wait_for_ephemeral().text == sign_ins.NOT_YOURS

    rig.turn_service.approvals["id"] = replace(rig.turn_service.approvals["id"], decision=Decision.EXPIRED)
    card.click("Connect")
    assert thread.wait_for_ephemeral().text == sign_ins.CLOSED
    assert slack.modals == []


def test_a_guest_cannot_read_a_call_in_full_and_nobody_can_once_it_is_no_longer_stored(slack, rig):
    thread, card = ask(rig, order(text="x" * 9_000))
    card.click("Read in full", user=slack.add_user("visitor", guest=True))
    assert thread.wait_for_ephemeral().text == MEMBERS_ONLY

    rig.turn_service.approvals.clear()
    card.click("Read in full")
    assert thread.wait_for_ephemeral().text == GONE


def test_always_allow_does_not_open_on_a_closed_card_or_grant_from_one_that_is_gone(slack, rig):
    boss = slack.add_user("boss", admin=True)
    thread, card = ask(rig, grantable=True)
    card.click("Always allow", user=boss)
    checklist = slack.wait_for_modal()

    rig.turn_service.approvals["id"] = replace(rig.turn_service.approvals["id"], decision=Decision.DENIED)
    card.click("Always allow", user=boss)
    assert thread.wait_for_ephemeral().text == TOO_LATE

    rig.turn_service.approvals.clear()
    checklist.submit()
    assert checklist.text == GONE


def test_a_card_names_ten_of_many_approvers():
    quorum = Quorum(frozenset(f"person{number}" for number in range(500)))

    assert ", 490 more\n" in markup.shown(approval_card(Approval("id", (order(),), (quorum,), 0)).blocks)


@pytest.mark.parametrize("stored", [True, False])
def test_a_click_is_acknowledged_and_opens_its_modal_however_slow_the_store(slack, rig, stored):
    _, card = ask(rig, *[order(text="x" * 700)] * 20)
    found, read = threading.Event(), rig.turn_service.approval
    rig.turn_service.approval = lambda id: found.wait(30) and (read(id) if stored else None)

    card.click("Read in full")
    modal = slack.wait_for_modal()
    slack.wait_until_acknowledged()
    assert modal.text == "One moment…"
    found.set()

    slack.wait_for(lambda: ("xxx" if stored else GONE) in modal.text)


def test_each_of_many_clicks_at_once_opens_its_modal_while_the_store_is_slow(slack, rig):
    _, card = ask(rig)
    found, read = threading.Event(), rig.turn_service.approval
    rig.turn_service.approval = lambda id: found.wait(30) and read(id)

    for _ in range(40):
        card.click("Read in full")

    slack.wait_for(lambda: len(slack.modals) == 40)
    found.set()
    slack.wait_for(lambda: all("BTC" in modal.text for modal in slack.modals))


def test_a_sign_in_card_opens_its_modal_however_slow_the_store(slack, rig):
    _, card = ask(rig, sign_in=Server("broker", "broker-1"))
    found = threading.Event()
    rig.turn_service.approval = lambda id: found.wait(30) and None

    card.click("Connect")
    modal = slack.wait_for_modal()
    found.set()

    slack.wait_for(lambda: modal.text == sign_ins.CLOSED)
