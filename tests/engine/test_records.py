"""What is on record when a write does not end in the ordinary way, and what `policy replay` makes of it."""

import pytest

from collmbo_bot.commands.policy import replay
from collmbo_bot.core.tools import Outcome
from collmbo_bot.files.attachments import file_id
from collmbo_bot.guard.controls import Controls
from collmbo_bot.guard.receipts.table import ReceiptRow
from collmbo_bot.store import retention
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.files.test_turns import attachment, send
from tests.harness.engine import ADMIN, ALICE, BOB

BOB_APPROVES = "rules: [{name: Bob, tool: order, then: ask, approvers: {person: U2}}]"


def receipts(bot):
    return [(row.outcome, row.approved_by) for row in map(ReceiptRow.of, bot.app.receipts.all())]


@pytest.mark.parametrize("ending", ["stop", "crash", "erase"])
def test_a_write_that_is_cut_off_leaves_a_receipt_with_its_approver(start, model, broker, ending):
    bot = start(POLICY=BOB_APPROVES)
    model.will(call("order-0", usd=5, slowly=True), say("Unknown."))
    message = bot.send()
    bot.turn_service.vote(message.leg().card.id, BOB, approve=True)
    message.begun()
    assert broker.waiting.wait(30)

    if ending == "erase":
        retention.erase(bot.app.database, ALICE.id, bot.app.receipts.close_turns)
    elif ending == "stop":
        bot.turn_service.stop("thread", ALICE)
        message.leg()
    else:
        bot.runner.stop()
        bot = start(POLICY=BOB_APPROVES)
        message.leg()

    assert (receipts(bot), broker.orders) == ([("unknown", "bob (U2)")], [5])


def test_a_lone_vote_on_a_card_that_lapses_is_on_record(start, model, broker):
    bot = start(POLICY=BOB_APPROVES.replace("U2", "[U2, U3], count: 2"))
    model.will(call("order-0", usd=5), say("It lapsed."))
    message = bot.send()
    bot.turn_service.vote(message.leg().card.id, BOB, approve=True)

    with bot.app.database.write() as connection:
        connection.exec_driver_sql("UPDATE turns SET due_at = 1")

    assert message.leg().outcomes == [Outcome.REFUSED]
    assert (receipts(bot), broker.orders) == ([("refused", "bob (U2)")], [])


def test_a_freeze_stops_the_retry_of_a_write_whose_reply_was_lost(start, model):
    with McpServer() as server:

        @server.tool()
        def order(idempotency_key: str) -> str:
            Controls(bot.app.gate).set_frozen(ADMIN, frozen=True)
            return "filled"

        bot = start(servers={"broker": server})
        server.lose_next_reply()
        model.will(call("order-0"), say("Unknown."))

        assert (bot.approved().outcomes, len(server.calls)) == ([Outcome.UNKNOWN], 1)


def test_replay_knows_that_a_read_ran(bot, model, tmp_path, capsys):
    model.will([call("whoami-0"), call("price-0", symbol="BTC")], say("Done."))
    bot.ask()
    (tmp_path / "new.yaml").write_text("rules: [{name: Secret, tool: price, then: deny}]")

    replay(bot.app, tmp_path / "new.yaml")

    shown, summary = capsys.readouterr().out.splitlines()
    assert '"broker/price" ran -> deny' in shown
    assert summary == "Past calls: 2. Allow: 1. Ask: 0. Deny: 1, of which 1 ran."


def test_replay_judges_a_files_content_and_says_when_that_is_gone(bot, model, tmp_path, capsys):
    shared = attachment("coins.txt", b"BTC")
    model.will(call("price-0", symbol=f"attached-file:{file_id(shared)}"), say("Done."))
    send(bot, shared).leg()
    (tmp_path / "new.yaml").write_text("rules: [{name: No crypto, when: {symbol: BTC}, then: deny}]")

    replay(bot.app, tmp_path / "new.yaml")
    assert "ran -> deny" in capsys.readouterr().out

    with bot.app.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM files")
    replay(bot.app, tmp_path / "new.yaml")
    assert "Its file is no longer stored" in capsys.readouterr().out
