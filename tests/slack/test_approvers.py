"""Editing a card, denying it with a reason, and how it reaches its approvers."""

import json
from types import SimpleNamespace

import pytest

from collmbo_bot.slack.actions.votes import NOT_YOURS_TO_EDIT, TOO_LATE
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot

POLICY = """
rules:
  - {{name: Small, tool: order, when: {{qty: {{maximum: 1}}}}, then: allow}}
  - {{name: Cap, tool: order, require: {{qty: {{maximum: 100}}}}, ignore: [price]}}
  - name: Four eyes
    tool: order
    when: {{qty: {{minimum: 10}}}}
    then: ask
    approvers: {{group: risk, count: 2, asker: false, send_to: {approvals}}}
  - {{name: By DM, tool: wire, then: ask, approvers: {{group: risk, count: 2, asker: false, send_to: dm}}}}
  - {{name: In place, tool: close, then: ask, approvers: {{group: risk, admins: true, asker: false}}}}
  - {{name: Locked out, tool: lend, then: ask, approvers: {{group: risk, asker: false, send_to: {locked}}}}}
"""
BUTTONS = ["Approve", "Deny", "Edit", "Deny with reason", "Read in full"]


def broker(sent):
    server = McpServer()

    def write(symbol: str, qty: int, price: float | None = None, legs: list[dict] | None = None) -> str:
        sent.append({"symbol": symbol, "qty": qty, "price": price, "legs": legs})
        return "filled"

    for name in ("order", "wire", "close", "lend"):
        server.tool(write, name=name, read_only=False)
    return server


def desk(slack):
    people = {name: slack.add_user(name) for name in ("rita", "ravi")}
    slack.add_group("risk", people.values())
    approvals, locked = (
        slack.add_channel("approvals"),
        slack.add_channel("locked", private=True, member=False),
    )
    policy = POLICY.format(approvals=approvals.id, locked=locked.id)
    boss = slack.add_user("boss", admin=True)
    return SimpleNamespace(slack=slack, approvals=approvals, policy=policy, boss=boss, sent=[], **people)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with FakeSlack() as slack:
        world = desk(slack)
        # The approvals channel is not among those where the bot may be asked.
        world.office = slack.add_channel("office", private=True)
        settings = {"POLICY": world.policy, "ALLOWED_CHANNELS": f"{slack.channel.id},{world.office.id},dm"}
        with (
            broker(world.sent) as server,
            running_bot(tmp_path_factory.mktemp("bot"), slack, servers={"broker": server}, **settings) as bot,
        ):
            world.bot = bot
            yield world


@pytest.fixture
def world(shared):
    shared.sent.clear()
    yield shared
    shared.bot.wait_until_idle()


def order(tool="order", **changes):
    return call(f"{tool}-0", **{"symbol": "AAPL", "qty": 5} | changes)


def edit(world, card, answers, user=None):
    card.click("Edit", user=user)
    form = world.slack.wait_for_modal()
    return form, form.submit(answers)


def copy_in(world, channel):
    return world.slack.conversation(channel).wait_for_card()


def all_show(world, text, *cards):
    world.slack.wait_for(lambda: all(text in card.message.full_text for card in cards), about=cards)


def last_receipt(world):
    return {part["role"]: part for part in world.bot.app.receipts.latest(1)[0].parts}


def test_an_edit_changes_only_what_was_typed_and_the_model_and_the_receipt_learn_of_it(world):
    legs = [{"stop": 0.1, "note": " a\u200b"}]
    asked = world.bot.ask("buy", order(price=0.30000000000000004, legs=legs))
    first = asked.thread.wait_for_card()
    assert first.buttons[:5] == BUTTONS
    assert first.message.raw_text.startswith("Approval needed: broker / order: symbol=AAPL, qty=5")

    assert edit(world, first, {"qty": "７"})[1] == {}
    second = asked.thread.wait_for_card()
    assert "qty from 5 to 7" in second.text
    assert ("was not run" in first.message.text, first.message.buttons, world.sent) == (True, [], [])
    second.click("Approve")

    assert "qty is now 7" in asked.finish().results[0]
    assert world.sent == [{"symbol": "AAPL", "qty": 7, "price": 0.30000000000000004, "legs": legs}]
    receipt = last_receipt(world)
    assert json.loads(receipt["asker"]["arguments"])["qty"] == 7
    assert receipt["editor"]["person"] == world.bot.alice.id


def test_a_form_says_what_is_wrong_under_the_field_and_an_edit_that_a_rule_refuses_is_not_sent(world):
    asked = world.bot.ask("buy", order())
    form, errors = edit(world, asked.thread.wait_for_card(), {})
    assert errors == {"symbol": "Nothing was changed."}
    assert form.submit({"qty": "1,5", "legs": "[{", "price": "0.12345678901234567891"}).keys() == {
        "qty",
        "legs",
        "price",
    }
    assert "not of type 'integer'" in form.submit({"qty": "1.5"})["qty"]

    assert form.submit({"qty": "1,000"}) == {}
    assert "qty must be at most 100" in asked.finish().results[0]
    assert world.sent == []


def test_one_of_several_calls_can_be_edited(world):
    asked = world.bot.ask("buy", [order(), order(symbol="MSFT")])
    asked.thread.wait_for_card().click("Edit")
    form = world.slack.wait_for_modal()
    form.click("Edit", index=1)
    world.slack.wait_for(lambda: form.labels)
    form.submit({"qty": 2})
    asked.approve()

    assert sorted((each["symbol"], each["qty"]) for each in world.sent) == [("AAPL", 5), ("MSFT", 2)]


def test_votes_lapse_at_an_edit_and_every_copy_shows_the_same_state(world):
    asked = world.bot.ask("buy", order(qty=20))
    card, copy = asked.thread.wait_for_card(), copy_in(world, world.approvals)
    mention = world.slack.conversation(world.approvals, copy.message.ts).wait_for_message()
    assert sorted(mention.pings) == sorted(f"@{each.id}" for each in (world.rita, world.ravi))
    assert "qty=20" in mention.raw_text

    copy.click("Approve", user=world.rita)
    all_show(world, "Approved so far by rita", card, copy)
    edit(world, card, {"qty": 30})
    all_show(world, "was not run", card, copy)
    new_card, new_copy = asked.thread.wait_for_card(), copy_in(world, world.approvals)
    copy.click("Approve", user=world.ravi)
    assert world.slack.conversation(world.approvals).wait_for_ephemeral().text == TOO_LATE

    new_card.click("Approve", user=world.ravi)
    all_show(world, "Approved so far by ravi\n", new_card, new_copy)
    assert world.sent == []
    new_copy.click("Approve", user=world.rita)
    asked.finish()
    all_show(world, "Approved by ravi, rita", new_card, new_copy)
    assert [each["qty"] for each in world.sent] == [30]
    thread = world.slack.conversation(world.approvals, new_copy.message.ts)
    thread.wait_for_message(lambda message: message.full_text == "Sent.")


def test_an_approver_cannot_send_their_own_edit_without_the_asker_even_if_a_rule_allows_it(world):
    asked = world.bot.ask("buy", order(qty=20))
    card, copy = asked.thread.wait_for_card(), copy_in(world, world.approvals)
    card.click("Edit", user=world.bot.bob)
    assert asked.thread.wait_for_ephemeral().text == NOT_YOURS_TO_EDIT

    edit(world, copy, {"qty": 1, "symbol": "GME"}, world.rita)
    new_card = asked.thread.wait_for_card()
    new_card.click("Approve", user=world.rita)
    asked.thread.wait_for_ephemeral()
    assert world.sent == []
    new_card.click("Approve")

    asked.finish()
    assert [each["symbol"] for each in world.sent] == ["GME"]


def test_a_reason_for_a_denial_reaches_every_copy_the_model_and_the_receipt(world):
    asked = world.bot.ask("wire", order("wire"))
    cards = [copy_in(world, world.slack.dm_channel(each)) for each in (world.rita, world.ravi)]
    cards[0].click("Deny with reason")
    world.slack.wait_for_modal().submit({"Reason": "Earnings <!here> tonight"})

    assert "Earnings <!here> tonight" in asked.finish().results[0]
    all_show(world, "Reason: Earnings <!here> tonight", *cards)
    assert "Earnings <!here> tonight" in last_receipt(world)["denier"]["reason"]
    assert (world.sent, cards[1].message.buttons, "!here" in str(cards[1].message.pings)) == ([], [], False)


def test_a_group_and_admins_are_mentioned_and_whoever_is_not_in_the_channel_gets_only_a_link(world):
    world.office.people = [world.bot.alice, world.rita, world.boss]
    asked = world.bot.ask("close", order("close"), channel=world.office)
    card = asked.thread.wait_for_card()

    mention = asked.thread.wait_for_message(lambda message: "approval is needed" in message.full_text)
    assert sorted(mention.pings) == sorted(f"@{each.id}" for each in (world.rita, world.boss))
    direct = world.slack.conversation(world.slack.dm_channel(world.ravi))
    link = direct.wait_for_message(lambda message: "approval is needed" in message.full_text)
    assert "AAPL" not in json.dumps(link.wire())
    card.click("Deny")
    asked.finish()


def test_approvers_get_the_card_by_dm_if_their_channel_takes_no_post(world):
    asked = world.bot.ask("lend", order("lend"))
    copies = [copy_in(world, world.slack.dm_channel(each)) for each in (world.rita, world.ravi)]
    copies[1].click("Approve")

    assert asked.finish().statuses == ["complete"]
    assert "Is the bot invited there?" in world.bot.log


def test_a_card_in_private_needs_the_asker_too_and_its_copies_show_nothing_but_the_call(world):
    asked = world.bot.dm("my secret plan: wire it", order("wire"))
    card = asked.thread.wait_for_card()
    copies = [copy_in(world, world.slack.dm_channel(each)) for each in (world.rita, world.ravi)]
    for copy in copies:
        shown = json.dumps(copy.message.wire())
        assert ("qty=5" in shown, "secret" in shown, asked.thread.channel.id in shown) == (True, False, False)
        assert "Edit" not in copy.buttons
        copy.click("Approve")
    all_show(world, "(2 so far)", card)
    assert world.sent == []
    card.click("Approve")

    assert asked.finish().statuses == ["complete"]


def test_a_card_that_stop_withdraws_is_withdrawn_on_its_copy_too(world):
    asked = world.bot.ask("buy", order(qty=20))
    card, copy = asked.thread.wait_for_card(), copy_in(world, world.approvals)
    asked.thread.reply("stop")

    all_show(world, "Withdrawn", card, copy)
    assert copy.message.buttons == []


def test_a_secret_of_the_bots_is_refused_in_an_edit_and_masked_in_a_reason(world):
    secret = world.bot.env["SLACK_BOT_TOKEN"]
    asked = world.bot.ask("buy", order())
    card = asked.thread.wait_for_card()
    form, errors = edit(world, card, {"symbol": secret})
    assert "secret" in errors["symbol"]
    form.close()
    card.click("Deny with reason")
    world.slack.wait_for_modal().submit({"Reason": f"It leaks {secret}"})

    assert "Reason: It leaks [secret]" in asked.finish().shown
    assert secret not in str(last_receipt(world))


def test_a_copy_whose_answer_was_lost_is_not_posted_twice(world, monkeypatch):
    monkeypatch.setattr("collmbo_bot.slack.outbound.announcer.RETRY_SECONDS", 0)
    shown = world.bot.app.slack._sender.on_card

    def lose_the_next_answer(*card):
        world.slack.fail("chat.postMessage", drop=True, after_effect=True)
        monkeypatch.setattr(world.bot.app.slack._sender, "on_card", shown)
        shown(*card)

    monkeypatch.setattr(world.bot.app.slack._sender, "on_card", lose_the_next_answer)
    asked = world.bot.ask("buy", order(qty=77))
    copy = copy_in(world, world.approvals)
    world.slack.conversation(world.approvals, copy.message.ts).wait_for_message()
    asked.click("Deny")

    all_show(world, "Denied by", copy)
    assert sum("qty=77" in each.text for each in world.slack.conversation(world.approvals).messages) == 1
    asked.finish()


def test_those_who_have_not_voted_are_reminded_once_across_a_restart_and_the_copy_expires(start_bot):
    with FakeSlack() as slack, broker([]) as server:
        world = desk(slack)
        bot = start_bot(slack, servers={"broker": server}, POLICY=world.policy)
        asked = bot.ask("buy", order(qty=20))
        card, copy = asked.thread.wait_for_card(), copy_in(world, world.approvals)
        copy.click("Approve", user=world.rita)
        all_show(world, "so far by rita", card, copy)
        thread = slack.conversation(world.approvals, copy.message.ts)

        def run_out_of_time():
            bot.sql("UPDATE announcements SET remind_at = 0")
            slack.wait_for(lambda: bot.sql("SELECT remind_at FROM announcements") == [(None,)])

        run_out_of_time()
        bot.restart()
        # As if the process had died before it could note that the reminder was out.
        run_out_of_time()
        assert [m.pings for m in thread.bot_messages if "Reminder" in m.full_text] == [[f"@{world.ravi.id}"]]

        bot.sql("UPDATE turns SET due_at = 0")
        all_show(world, "Expired", card, copy)
        slack.wait_for(lambda: bot.sql("SELECT * FROM announcements") == [])
        bot.kill()


def test_two_bots_on_postgresql_post_one_copy_and_one_reminder(start_bot, postgres, tmp_path_factory):
    with FakeSlack() as slack, broker([]) as server:
        world = desk(slack)
        settings = {"POLICY": world.policy, "DATABASE_URL": postgres.new_database(), "SECRET_KEY": "k" * 32}
        bot = start_bot(slack, servers={"broker": server}, **settings)
        folder = tmp_path_factory.mktemp("other")
        with running_bot(folder, slack, bot.model, servers={"broker": server}, **settings) as other:
            bot.ask("buy", order(qty=20))
            thread = slack.conversation(world.approvals, copy_in(world, world.approvals).message.ts)
            slack.wait_for(lambda: bot.sql("SELECT shown FROM announcements") == [("pending 0",)])
            bot.sql("UPDATE announcements SET remind_at = 0")
            for each in bot, other:
                each.app.slack._card_changed.set()
            slack.wait_for(lambda: bot.sql("SELECT remind_at FROM announcements") == [(None,)])

            assert ["Reminder" in each.full_text for each in thread.bot_messages[-2:]] == [False, True]
            assert (
                sum("Approve" in each.buttons for each in slack.conversation(world.approvals).messages) == 1
            )
        bot.kill()
