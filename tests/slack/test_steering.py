"""The asker writes again while their turn runs, or while its card waits for others."""

import threading
from contextlib import contextmanager

import pytest

from collmbo_bot.slack.inbound.listener import HEARD
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, fail, hold, say
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot

POLICY = """
rules:
- {name: Deploys, tool: deploy, then: allow}
- {name: Releases, tool: release, then: allow, facts: {built: {tool: build}}, values: {ok: built.ok},
   require: {ok: {const: true}}}
- {name: Orders, tool: order, then: ask, approvers: {group: risk, count: 2, asker: false}}
"""


@pytest.fixture(scope="module")
def ops():
    server = McpServer()

    @server.tool(read_only=True)
    def build() -> str:
        server.waiting.set()
        server.go.wait(60)
        return '{"ok": true}'

    for name in ("deploy", "release", "order"):
        server.tool(lambda to: server.sent.append(to) or f"sent to {to}", name=name)
    with server:
        yield server


@contextmanager
def desk(folder, ops, slack, **settings):
    risk = [slack.add_user(name) for name in ("rita", "ron")]
    slack.add_group("risk", risk)
    with running_bot(folder, slack, servers={"ops": ops}, POLICY=POLICY, **settings) as bot:
        bot.risk = risk
        yield bot


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shared_bot(tmp_path_factory, ops, request):
    settings = {"SECRET_KEY": "k" * 32}
    if request.param == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with FakeSlack() as slack, desk(tmp_path_factory.mktemp("bot"), ops, slack, **settings) as bot:
        yield bot


@pytest.fixture
def bot(shared_bot, ops):
    ops.sent, ops.waiting, ops.go = [], threading.Event(), threading.Event()
    shared_bot.model.reset()
    yield shared_bot
    ops.go.set()
    shared_bot.wait_until_idle()
    assert shared_bot.model.rejections == []


def stored(bot, message):
    bot.slack.wait_for(lambda: bot.sql("SELECT id FROM turns WHERE at = ?", float(message.ts)), every=0.01)


def answer(thread, text):
    return thread.wait_for_message(lambda message: text in message.text and not message.streaming)


def shown(thread):
    return "\n".join(message.full_text for message in thread.bot_messages)


def test_a_correction_drops_the_unsent_writes_and_goes_ahead_of_a_colleagues_message(bot, ops):
    writes = [call("deploy-0", to="production"), call("deploy-0", to="production-eu")]
    bot.model.will(hold(ops.go, writes), call("deploy-0", to="staging"), say("Staged."), say("Hello, Bob."))
    thread = bot.slack.mention("Deploy to production and production-eu.")
    bot.model.wait_for_requests(1)
    stored(bot, thread.reply("Say hello.", user=bot.bob, mention=True))
    thread.reply("No, use staging.", user=bot.alice, mention=True, files={"notes.txt": b"staging is blue"})
    assert thread.wait_for_ephemeral().text == HEARD
    ops.go.set()
    answer(thread, "Hello, Bob.")
    bot.wait_until_idle()

    first, steered, _, bobs = bot.model.requests
    assert ops.sent == ["staging"]
    assert ["wrote again" in result for result in steered.results] == [True, True]
    assert steered.messages[: len(first.messages)] == first.messages
    assert "staging is blue" in steered.text
    assert bobs.text.count("No, use staging.") == shown(thread).count("Staged.") == 1
    assert len(thread.ephemerals) == 1


@pytest.mark.parametrize("where", ["in its thread", "at the top level"])
def test_in_a_dm_a_running_call_finishes_and_one_request_reads_all_new_messages(bot, ops, where, monkeypatch):
    monkeypatch.setattr("collmbo_bot.engine.dispatch.TICK_SECONDS", 0.02)
    user, _ = bot.newcomer()
    bot.model.will(call("build-0"), say("Built only."), say("You are welcome."))
    thread = bot.slack.dm("Build and deploy.", user=user)
    assert ops.waiting.wait(20)
    bot.slack.wait_for(lambda: bot.sql("SELECT id FROM turns WHERE state = 'running' AND floor IS NULL"))
    for text in ("Do not deploy.", "I mean it."):
        if where == "in its thread":
            stored(bot, thread.reply(text, user=user))
        else:
            stored(bot, (thread := bot.slack.dm(text, user=user)).root)
    ops.go.set()
    answer(thread, "Built only.")
    thread.reply("Thanks.", user=user) if where == "in its thread" else bot.slack.dm("Thanks.", user=user)
    bot.model.wait_for_requests(3)
    bot.wait_until_idle()

    _, steered, later = bot.model.requests
    assert '"ok": true' in steered.results[0]
    assert steered.text.index("wrote again") < steered.text.index("Do not") < steered.text.index("I mean it.")
    assert later.messages[: len(steered.messages)] == steered.messages


@pytest.mark.parametrize("corrected", [False, True])
def test_a_write_in_a_dms_thread_asks_first_if_its_asker_has_written_at_the_top_level(bot, ops, corrected):
    user, _ = bot.newcomer()
    thread = bot.dm("Hello.", user=user).finish().thread
    bot.model.reset()
    bot.model.will(hold(ops.go, call("deploy-0", to="production")), say("Noted."), say("Deployed."))
    thread.reply("Deploy to production.", user=user)
    bot.model.wait_for_requests(1)
    answer(bot.slack.dm("No, use staging.", user=user if corrected else bot.bob), "Noted.")
    ops.go.set()

    if corrected:
        card = thread.wait_for_card()
        assert ("what was written since" in card.text, ops.sent) == (True, [])
        card.click("Approve", user=user)
    answer(thread, "Deployed.")
    assert ops.sent == ["production"]


def test_a_message_that_comes_while_a_write_is_being_judged_still_stops_it(bot, ops):
    bot.model.will(call("release-0", to="production"), say("Left alone."))
    thread = bot.slack.mention("Release to production.")
    assert ops.waiting.wait(20)
    stored(bot, thread.reply("Wait, no.", user=bot.alice))
    ops.go.set()
    answer(thread, "Left alone.")
    bot.wait_until_idle()

    assert ops.sent == []


def test_a_message_during_the_last_round_gets_an_answer_of_its_own(bot, ops):
    bot.model.will(hold(ops.go, say("First answer.")), say("Second answer."))
    thread = bot.slack.mention("One.")
    bot.model.wait_for_requests(1)
    stored(bot, thread.reply("Two.", user=bot.alice))
    ops.go.set()
    answer(thread, "Second answer.")
    bot.wait_until_idle()

    assert [message.text for message in thread.bot_messages] == ["First answer.", "Second answer."]


def test_neither_a_colleagues_message_nor_a_word_to_a_colleague_steers(bot, ops):
    bot.model.will(hold(ops.go, call("deploy-0", to="production")), say("Deployed."), say("Not yours."))
    thread = bot.slack.mention("Deploy to production.")
    bot.model.wait_for_requests(1)
    stored(bot, thread.reply("No, use staging.", user=bot.bob, mention=True))
    thread.reply(f"<@{bot.bob.id}> leave it", user=bot.alice)
    stored(bot, thread.reply("It is my release.", user=bot.alice))
    ops.go.set()
    answer(thread, "Not yours.")
    bot.wait_until_idle()

    assert (ops.sent, len(bot.model.requests), list(thread.ephemerals)) == (["production"], 3, [])


def test_a_correction_outlives_the_process_that_stored_it(start_bot, ops):
    ops.sent, ops.waiting, ops.go = [], threading.Event(), threading.Event()
    bot = start_bot(servers={"ops": ops}, POLICY="rules: [{name: All, then: allow}]")
    bot.model.will(hold(ops.go, call("deploy-0", to="production")), say("Left alone."))
    thread = bot.slack.mention("Deploy to production.")
    bot.model.wait_for_requests(1)
    stored(bot, thread.reply("Wait, no.", user=bot.alice))
    bot.kill()
    ops.go.set()
    bot.start()
    answer(thread, "Left alone.")

    assert ops.sent == []
    assert all(text in bot.model.requests[-1].text for text in ("Deploy to production.", "Wait, no."))


def order_with_one_vote(bot):
    bot.model.will(call("order-0", to="ACME"))
    thread = bot.slack.mention("Order ACME.")
    card = thread.wait_for_card()
    before = len(bot.sql("SELECT at FROM votes"))
    card.click("Approve", user=bot.risk[0])
    bot.slack.wait_for(lambda: len(bot.sql("SELECT at FROM votes")) > before, every=0.01)
    bot.wait_until_idle()
    return thread, card


def last_vote(bot, card):
    approved = "SELECT id FROM approvals WHERE decision = 'approved'"
    before = len(bot.sql(approved))
    card.click("Approve", user=bot.risk[1])
    bot.slack.wait_for(lambda: len(bot.sql(approved)) > before, every=0.01)


def test_talk_under_a_card_that_waits_for_others_keeps_its_votes(bot, ops):
    thread, card = order_with_one_vote(bot)
    bot.model.will(say("Bob's answer."), hold(ops.go, say("Noted.")), say("Ordered."))
    thread.reply("Why?", user=bot.bob, mention=True)
    answer(thread, "Bob's answer.")
    thread.reply("It is a hedge.", user=bot.alice, mention=True)
    bot.model.wait_for_requests(3)
    last_vote(bot, card)
    ops.go.set()
    answer(thread, "Ordered.")
    bot.wait_until_idle()

    assert ops.sent == ["ACME"]
    assert all("withdraw_card" in each.tools for each in bot.model.requests)


@pytest.mark.parametrize("approved", [False, True])
def test_the_model_withdraws_the_card_even_if_its_last_approval_came_meanwhile(bot, ops, approved):
    thread, card = order_with_one_vote(bot)
    bot.model.will(hold(ops.go, call("withdraw_card")), say("Cancelled."))
    thread.reply("Cancel that.", user=bot.alice)
    bot.model.wait_for_requests(2)
    if approved:
        last_vote(bot, card)
    ops.go.set()
    bot.slack.wait_for(lambda: "Withdrawn" in shown(thread))
    bot.wait_until_idle()

    assert (ops.sent, len(bot.model.requests)) == ([], 3)


@pytest.mark.parametrize("expires", [False, True])
def test_an_approved_card_waits_while_the_answer_to_the_askers_message_has_failed(bot, ops, expires):
    thread, card = order_with_one_vote(bot)
    bot.model.will(fail(400))
    thread.reply("Is that right?", user=bot.alice)
    retry = thread.wait_for_card()
    bot.wait_until_idle()
    last_vote(bot, card)
    assert [due.ready for due in bot.app.runner.queue.due()] == [False]

    if expires:
        bot.model.will(say("Too late."))
        bot.sql("UPDATE approvals SET expires_at = 0")
    else:
        bot.model.will(say("It is."), say("Ordered."))
        retry.click("Retry")
    answer(thread, "Too late." if expires else "Ordered.")
    bot.wait_until_idle()

    assert ops.sent == ([] if expires else ["ACME"])
