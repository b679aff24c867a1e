"""An approved card's calls go out only once its asker's newer message has been answered, whatever becomes of that."""

from dataclasses import replace

import pytest

from collmbo_bot.commands.erase import erase
from collmbo_bot.core.surface import Declined
from collmbo_bot.engine.notices import BUSY, GIVEN_UP
from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.guard.receipts.table import ReceiptRow
from collmbo_bot.guard.receipts.verification import verify
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot
from tests.slack.test_steering import answer, last_vote, order_with_one_vote, shown, stored
from tests.store.formats.samples import dump

POLICY = """
rules:
- {name: Nothing else, except: {tool: order}, then: deny}
- name: Orders
  tool: order
  facts: {market: {tool: market, timeout: 60}}
  values: {open: market.open}
  require: {open: true}
  then: ask
  approvers: {group: risk, count: 2, asker: false}
"""


@pytest.fixture(scope="module")
def broker():
    server = McpServer()

    @server.tool(read_only=True)
    def market() -> str:
        server.before_answer()
        return '{"open": true}'

    server.tool(lambda to: server.sent.append(to) or "filled", name="order")
    with server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shared_bot(tmp_path_factory, broker, request):
    settings = {"SECRET_KEY": "k" * 32, "POLICY": POLICY}
    if request.param == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with FakeSlack() as slack:
        risk = [slack.add_user(name) for name in ("rita", "ron")]
        slack.add_group("risk", risk)
        with running_bot(tmp_path_factory.mktemp("bot"), slack, servers={"desk": broker}, **settings) as bot:
            bot.risk = risk
            yield bot


@pytest.fixture
def bot(shared_bot, broker):
    broker.sent, broker.before_answer = [], lambda: None
    shared_bot.model.reset()
    yield shared_bot
    shared_bot.wait_until_idle()


def withdraws(bot, thread):
    bot.slack.wait_for(lambda: "Withdrawn" in shown(thread))
    bot.wait_until_idle()


@pytest.mark.parametrize("fate", ["busy", "given up", "unreadable"])
def test_a_message_that_the_model_could_not_act_on_holds_the_card_until_a_newer_one_is_answered(
    bot, broker, fate, monkeypatch
):
    thread, card = order_with_one_vote(bot)
    runner = bot.app.runner
    with monkeypatch.context() as patch:
        match fate:
            case "busy":
                patch.setattr(type(runner.waiting), "has_room_for", lambda *_: False)
            case "given up":
                patch.setattr("collmbo_bot.engine.legs.MAX_ATTEMPTS", 0)
            case "unreadable":
                patch.setattr(runner.router, "turn_context", lambda _: Declined("Sorry."))
        thread.reply("Cancel that.", user=bot.alice, mention=True)
        answer(thread, {"busy": BUSY.text, "given up": GIVEN_UP.text}.get(fate, "Sorry."))
        bot.wait_until_idle()
    last_vote(bot, card)
    assert [due.ready for due in runner.queue.due()] == [False]
    bot.model.will(call("withdraw_card"), say("Cancelled."))
    thread.reply("I said, cancel that.", user=bot.alice, mention=True)
    withdraws(bot, thread)

    assert broker.sent == []


def test_a_card_that_was_held_by_a_busy_message_goes_once_a_newer_one_is_answered(bot, broker, monkeypatch):
    thread, card = order_with_one_vote(bot)
    with monkeypatch.context() as patch:
        patch.setattr(type(bot.app.runner.waiting), "has_room_for", lambda *_: False)
        thread.reply("It is a hedge.", user=bot.alice, mention=True)
        answer(thread, BUSY.text)
    last_vote(bot, card)
    bot.model.will(say("Noted."), say("Ordered."))
    thread.reply("Again: it is a hedge.", user=bot.alice, mention=True)
    answer(thread, "Ordered.")

    assert broker.sent == ["ACME"]


@pytest.mark.parametrize("tools", [True, False])
def test_a_message_between_the_last_approval_and_the_send_still_cancels(bot, broker, tools, monkeypatch):
    thread, card = order_with_one_vote(bot)
    real = bot.app.runner.router.turn_context
    monkeypatch.setattr(
        bot.app.runner.router,
        "turn_context",
        lambda turn: replace(real(turn), tools_allowed=tools or bool(turn.card)),
    )
    broker.before_answer = lambda: stored(bot, thread.reply("Cancel that.", user=bot.alice))
    bot.model.will(*[call("withdraw_card")] * tools, say("Cancelled."))
    last_vote(bot, card)
    withdraws(bot, thread)

    assert broker.sent == []


@pytest.mark.parametrize(
    "change", [("rules:", "# Only a comment.\nrules:"), ("count: 2", "count: 3"), ("true}", "false}")]
)
def test_a_policy_that_is_reloaded_just_before_the_send_decides_and_is_on_the_receipt(
    bot, broker, change, monkeypatch
):
    thread, card = order_with_one_vote(bot)
    gate, newer = bot.app.gate, load_policy(POLICY.replace(*change))
    admit = gate.admit

    def reload_first(*arguments):
        monkeypatch.setattr(gate, "policy", newer)
        return admit(*arguments)

    monkeypatch.setattr(gate, "admit", reload_first)
    bot.model.will(say("Over."))
    last_vote(bot, card)
    if "count" in change[1]:
        thread.wait_for_card().click("Deny")
    answer(thread, "Over.")

    assert broker.sent == (["ACME"] if "comment" in change[1] else [])
    assert ReceiptRow.of(bot.app.receipts.latest(1)[0]).policy == newer.version


def test_erase_takes_an_approvers_edit_and_reason_out_of_the_askers_turn_and_receipt(bot):
    rita = bot.risk[0]
    asked = bot.ask("Order ACME.", call("order-0", to="ACME"))
    asked.thread.wait_for_card().click("Edit", user=rita)
    bot.slack.wait_for_modal().submit({"to": "GME"})
    asked.thread.wait_for_card().click("Deny with reason", user=rita)
    bot.slack.wait_for_modal().submit({"Reason": "xyzzy"})
    asked.finish()
    bot.wait_until_idle()
    row = ReceiptRow.of(bot.app.receipts.latest(1)[0])
    assert (row.edited_by, row.reason) == (rita.id, "xyzzy")

    erase(bot.app, rita.id)

    row = ReceiptRow.of(bot.app.receipts.latest(1)[0])
    assert (row.edited_by, "GME" in row.arguments) == ("(erased)", True)
    assert [trace for trace in (rita.id, "xyzzy") if trace in dump(bot.database_url)] == []
    assert verify(bot.app.receipts.lines(), bot.app.receipts.public_key).problems == ()
