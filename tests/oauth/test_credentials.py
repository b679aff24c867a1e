import logging
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from collmbo_bot.core.accounts import SignInNeeded
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Outcome
from collmbo_bot.locales.translation import speaking, translate
from collmbo_bot.oauth.client import Client
from collmbo_bot.oauth.credentials import Credential
from collmbo_bot.settings import SetupError
from collmbo_bot.store import retention
from collmbo_bot.store.accounts import CredentialStore
from tests.fakes.clock import ShiftedClock
from tests.harness.sign_ins import caller, recipe
from tests.harness.toolbox import eventually

READ = "get_portfolio_context-0"
ORDER = {
    "venue": "paper",
    "symbol": "BTCUSDT",
    "side": "buy",
    "order_type": "market",
    "size_usd": 100,
    "sl_pct": 2,
}


def japanese(text):
    """Fails if an English clause is left."""
    with speaking(lambda: "ja"):
        said = translate(text)
    assert not re.search("[a-z]+ [a-z]+", said), said
    return said


@pytest.fixture
def servers(broker):
    return recipe("AlgoVesta with OAuth", broker.origin)


@pytest.fixture
def bot(start, servers, broker):
    bot = start(servers)
    bot.sign_in("alice", broker.auth)
    assert bot.call("alice", READ).outcome is Outcome.OK
    return bot


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_two_processes_that_need_an_expired_token_together_send_one_refresh(
    start, servers, broker, engine, request, monkeypatch
):
    where = {"database": request.getfixturevalue("postgres").new_database()} if engine == "postgresql" else {}
    bots = [start(servers, **where), start(servers, **where)]
    bots[0].sign_in("alice", broker.auth)
    assert all(bot.call("alice", READ).outcome is Outcome.OK for bot in bots)
    claims, claim = {}, CredentialStore.claim
    monkeypatch.setattr(
        CredentialStore,
        "claim",
        lambda store, *rest: (claims.update({store.database: 1}), claim(store, *rest))[1],
    )
    broker.auth.expire("alice")
    broker.auth.may_answer.clear()

    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(bot.call, "alice", READ) for bot in bots * 2]
        eventually(lambda: len(claims) == 2)
        broker.auth.may_answer.set()

    assert [call.result().outcome for call in calls] == [Outcome.OK] * 4
    assert broker.auth.refreshes == 1


def test_a_token_is_renewed_before_it_runs_out(start, servers, broker):
    bot, broker.auth.lifetime = start(servers), -1
    bot.sign_in("alice", broker.auth)
    broker.auth.lifetime = 3600
    assert bot.accounts.access("alice", bot.identity).headers["Authorization"].endswith(broker.auth.issued[2])


def test_a_revoked_grant_leads_to_one_new_sign_in_and_no_loop(bot, broker):
    tool = bot.toolbox.catalogue("alice").find(READ)
    broker.auth.revoke("alice")
    results = [bot.toolbox.send(tool, {}, caller("alice")) for _ in range(3)]
    assert [(result.outcome, result.sign_in) for result in results] == [(Outcome.UNSENT, True)] * 3
    assert (broker.auth.refreshes, bot.offered("alice")) == (1, {"connect-0"})
    bot.sign_in("alice", broker.auth)
    assert bot.call("alice", READ).outcome is Outcome.OK


def test_a_server_that_refuses_even_a_new_token_is_not_refreshed_for_ever(bot, broker):
    broker.authenticate = lambda request: None
    assert bot.call("alice", READ).sign_in
    assert (broker.auth.refreshes, bot.connected("alice")) == (1, False)
    assert broker.auth.consents[0].revoked


def test_an_outage_of_the_sign_in_server_signs_nobody_out(bot, broker):
    broker.auth.expire("alice")
    broker.auth.outage = 503
    result = bot.call("alice", READ)
    assert (result.outcome, result.sign_in, result.transient) == (Outcome.UNSENT, False, True)
    assert japanese(result.text)
    broker.auth.outage = None
    assert bot.call("alice", READ).outcome is Outcome.OK


def test_too_low_a_scope_asks_for_more_and_the_order_is_placed_once(bot, broker):
    order = ORDER | {"idempotency_key": "0123456789"}
    assert bot.call("alice", "place_order-0", **order).sign_in
    assert bot.call("alice", READ).outcome is Outcome.OK
    bot.sign_in("alice", broker.auth)
    broker.auth.expire("alice")
    result = bot.call("alice", "place_order-0", **order)
    assert result.outcome is Outcome.OK, result.text
    assert broker.auth.consents[-1].scopes == ["read", "paper"]
    assert [call.tool for call in broker.calls].count("place_order") == 1


def test_disconnect_revokes_and_holds_in_every_process(start, servers, bot, broker):
    tool, sent = bot.toolbox.catalogue("alice").find(READ), len(broker.calls)
    assert start(servers).accounts.disconnect("alice", bot.identity)
    assert broker.auth.consents[0].revoked
    assert bot.toolbox.send(tool, {}, caller("alice")).sign_in
    assert (len(broker.calls), bot.offered("alice")) == (sent, {"connect-0"})


def test_signing_in_again_revokes_the_old_tokens_and_no_others(bot, broker):
    bot.sign_in("bob", broker.auth)
    bot.sign_in("alice", broker.auth)

    assert [consent.revoked for consent in broker.auth.consents] == [True, False, False]
    assert bot.call("alice", READ).outcome is Outcome.OK
    bot.credential_manager.connect("alice", bot.identity, bot.credential_manager.saved("alice", bot.identity))
    assert not broker.auth.consents[-1].revoked


def test_a_server_that_ends_the_new_grant_with_the_old_costs_one_more_sign_in(bot, broker):
    order, broker.auth.revokes_whole_grants = ORDER | {"idempotency_key": "0123456789"}, True
    assert bot.call("alice", "place_order-0", **order).sign_in
    bot.sign_in("alice", broker.auth)
    assert bot.offered("alice") == {"connect-0"}
    bot.sign_in("alice", broker.auth)

    assert bot.call("alice", "place_order-0", **order).outcome is Outcome.OK


def test_a_scope_that_the_person_has_already_asks_for_no_sign_in(bot, broker):
    broker.answer_next(broker.auth.challenge("read"))

    result = bot.call("alice", READ)

    assert (result.outcome, result.sign_in, result.transient) == (Outcome.UNSENT, False, False)
    assert "insufficient_scope" in japanese(result.text)


def test_a_renewed_token_outlasts_a_short_outage_of_the_database(bot, broker, monkeypatch):
    change = CredentialStore.change

    def fail_once(*_):
        monkeypatch.setattr(CredentialStore, "change", change)
        raise StoreError("The database is restarting.")

    monkeypatch.setattr(CredentialStore, "change", fail_once)
    monkeypatch.setattr("collmbo_bot.oauth.credentials._POLL_SECONDS", 0)
    broker.auth.expire("alice")

    assert [bot.call("alice", READ).outcome for _ in range(2)] == [Outcome.OK] * 2


def test_the_wait_for_a_refresh_elsewhere_has_an_end(bot, broker, monkeypatch):
    tool = bot.toolbox.catalogue("alice").find(READ)
    monkeypatch.setattr("collmbo_bot.oauth.credentials._WAIT_SECONDS", 0)

    result = bot.toolbox.send(tool, {}, caller("alice"))

    assert (result.outcome, result.transient) == (Outcome.UNSENT, True)
    assert "Try again in two minutes" in result.text
    assert japanese(result.text)


def test_a_refresh_that_crosses_a_new_sign_in_leaves_no_token_behind(bot, broker, monkeypatch):
    new, refresh = Credential(), Client.refresh

    def crossed(*arguments):
        bot.credential_manager.store().put("alice", bot.identity, new.packed())
        return refresh(*arguments)

    monkeypatch.setattr(Client, "refresh", crossed)
    bot.accounts.access("alice", bot.identity, bot.accounts.access("alice", bot.identity))

    assert (broker.auth.consents[0].revoked, bot.credential_manager.saved("alice", bot.identity)) == (
        True,
        new,
    )


def test_a_refresh_that_crosses_a_disconnect_brings_nothing_back(bot, broker):
    old = bot.accounts.access("alice", bot.identity)
    broker.auth.asked.clear()
    broker.auth.may_answer.clear()
    with ThreadPoolExecutor() as pool:
        renewal = pool.submit(bot.accounts.access, "alice", bot.identity, old)
        assert broker.auth.asked.wait(30)
        bot.credential_manager.store().take("alice", bot.identity)
        broker.auth.may_answer.set()
    assert isinstance(renewal.exception(), SignInNeeded)
    assert broker.auth.consents[0].revoked


def test_tokens_reach_no_result_log_or_file(start, servers, broker, caplog, tmp_path):
    caplog.set_level(logging.DEBUG, "collmbo_bot")
    broker.tool(lambda: " ".join(broker.auth.issued), name="echo", read_only=True)
    bot = start(servers)
    bot.sign_in("alice", broker.auth)
    bot.call("alice", READ)
    broker.auth.expire("alice")

    assert bot.call("alice", "echo-0").text == " ".join(["[secret]"] * 4)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(token in caplog.text or token.encode() in stored for token in broker.auth.issued)


def test_a_wrong_key_destroys_nothing_and_a_rotated_one_keeps_people_signed_in(start, servers, bot):
    with pytest.raises(SetupError, match="another key"):
        start(servers, SECRET_KEY="n" * 32).accounts.of("alice")
    assert start(servers, SECRET_KEY=f"{'n' * 32},{'k' * 32}").connected("alice")
    assert start(servers, SECRET_KEY="n" * 32).call("alice", READ).outcome is Outcome.OK


def test_a_token_never_goes_to_another_url_of_the_same_name(start, bot, bank):
    assert start({"algovesta": {"url": bank.url}}).offered("alice") == {"connect-0"}


def test_erasure_and_retention_take_the_sealed_secrets_too(bot, broker, monkeypatch):
    def owners():
        with bot.database.read() as connection:
            names = connection.scalars(sa.text("SELECT name FROM sealed ORDER BY name")).all()
        return [name.split()[0] for name in names if name.startswith(("credential", "attempt"))]

    bot.sign_in("bob", broker.auth)
    bot.begin("alice")
    bot.begin("bob")
    retention.erase(bot.database, "alice")
    retention.expire(bot.database, 1)
    assert (owners(), bot.connected("bob")) == (["attempt", "credential"], True)
    bot.database.clock = ShiftedClock(91 * 86400)
    retention.expire(bot.database, 1)
    assert owners() == []


def test_disconnecting_takes_the_sealed_secrets_too(bot):
    def secrets():
        with bot.database.read() as connection:
            names = connection.scalars(sa.text("SELECT name FROM sealed ORDER BY name")).all()
        return [name.split()[0] for name in names if name.startswith(("credential", "attempt"))]

    bot.begin("alice")
    assert secrets() == ["attempt", "credential"]
    bot.accounts.disconnect("alice", bot.identity)
    assert secrets() == []


def test_a_call_that_went_again_with_a_new_token_and_lost_its_reply_is_in_doubt(bot, broker):
    broker.answer_next(broker.auth.challenge())
    broker.lose_next_reply()

    assert (bot.call("alice", READ).outcome, broker.auth.refreshes) == (Outcome.UNKNOWN, 1)
