import time
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.commands.erase import erase
from collmbo_bot.core.accounts import SignInError
from collmbo_bot.core.tools import Outcome, Server
from collmbo_bot.oauth.client import Client
from collmbo_bot.oauth.config import SignInConfig, filled_url
from collmbo_bot.settings import SetupError
from collmbo_bot.store import retention
from collmbo_bot.store.accounts import AttemptStore
from collmbo_bot.store.tables import attempts
from tests.fakes.hosted.wealthfront import ACCOUNT_ID, DETAILS, Wealthfront
from tests.harness.sign_ins import recipe

PUBLIC = {"PUBLIC_URL": "https://bot.example/"}


def plain(server):
    return {"algovesta": {"url": server.url}}


def test_a_url_alone_makes_a_server_personal_and_a_pasted_address_connects_it(start, broker):
    bot = start(plain(broker))
    assert [status.state for status in bot.toolbox.statuses(0)] == ["personal"]
    assert bot.offered("alice") == {"connect-0"}
    assert bot.toolbox.catalogue("alice").find("connect-0").private
    assert bot.call("alice", "connect-0").sign_in

    address = broker.auth.consent(bot.begin("alice").url, "alice")
    assert bot.accounts.finish("alice", f" <{address.replace('&', '&amp;')}>\n").name == "algovesta"

    assert bot.call("alice", "get_portfolio_context-0").outcome is Outcome.OK
    assert bot.toolbox.catalogue("alice").find("place_order-0").private
    assert (bot.offered("bob"), bot.offered(None)) == ({"connect-0"}, set())
    with pytest.raises(SignInError, match="already used"):
        bot.accounts.finish("alice", address)


def test_each_step_of_a_sign_in_may_reach_another_process(start, broker):
    first, second, third = (start(plain(broker), **PUBLIC) for _ in range(3))
    link = first.begin("alice")
    address = broker.auth.consent(link.url, "alice")
    assert (link.proof, address.partition("?")[0]) == ("code", "https://bot.example/oauth/callback")
    _, code = second.accounts.arrive(urlsplit(address).query)

    third.accounts.finish("alice", "".join(chr(ord(digit) + 0xFEE0) + " " for digit in code))

    assert first.call("alice", "get_portfolio_context-0").outcome is Outcome.OK


def test_a_forwarded_link_connects_the_recipients_account_to_nobody(start, broker):
    bot = start(plain(broker), **PUBLIC)
    link = bot.begin("sender").url
    _, code = bot.accounts.arrive(urlsplit(broker.auth.consent(link, "recipient")).query)
    state = parse_qs(urlsplit(link).query)["state"][0]

    for made_up in (f"state={state}&code=guess", f"state={state}&code=&error=x"):
        with pytest.raises(SignInError, match="already used"):
            bot.accounts.arrive(made_up)
        with pytest.raises(SignInError):
            bot.accounts.finish("sender", f"https://bot.example/oauth/callback?{made_up}")
    with pytest.raises(SignInError, match="No sign-in of yours"):
        bot.accounts.finish("recipient", code)
    for guess in range(5):
        with pytest.raises(SignInError, match="code is wrong"):
            bot.accounts.finish("sender", str(guess))
    with pytest.raises(SignInError, match="too many"):
        bot.accounts.finish("sender", code)
    assert not bot.connected("sender")
    assert not bot.connected("recipient")


def test_an_address_from_a_colleagues_link_is_refused_and_voids_it(start, broker):
    bot = start(plain(broker))
    address = broker.auth.consent(bot.begin("alice").url, "bob")
    with pytest.raises(SignInError, match="somebody else"):
        bot.accounts.finish("bob", address)
    with pytest.raises(SignInError, match="already used"):
        bot.accounts.finish("alice", address)


def test_a_wrong_paste_says_what_to_copy_and_leaves_the_link_good(start, broker):
    bot = start(plain(broker))
    link = bot.begin("alice").url
    for wrong in ("", "done", link, "http://[", "\ud800?state=\ud800"):
        with pytest.raises(SignInError, match="address bar"):
            bot.accounts.finish("alice", wrong)
    bot.accounts.finish("alice", broker.auth.consent(link, "alice"))
    assert bot.connected("alice")


def test_a_denied_stale_or_replaced_link_says_what_to_do(start, broker):
    bot = start(plain(broker))
    with pytest.raises(SignInError, match=r"not allowed.*again"):
        bot.accounts.finish("alice", broker.auth.consent(bot.begin("alice").url, "alice", allow=False))
    replaced = bot.begin("alice")
    stale = replace(bot.accounts, link_seconds=-1).begin("alice", bot.identity)
    assert stale.expires_at < time.time()
    for link in (replaced, stale):
        with pytest.raises(SignInError, match=r"expired.*again"):
            bot.accounts.finish("alice", broker.auth.consent(link.url, "alice"))
    assert broker.auth.consents == []


def test_people_share_one_registration_until_the_server_forgets_it(start, broker):
    bot = start(plain(broker))
    bot.sign_in("alice", broker.auth)
    bot.begin("bob")
    assert len(broker.auth.clients) == 1
    broker.auth.clients.clear()
    bot.sign_in("bob", broker.auth)
    assert bot.connected("bob")


def test_wealthfront_takes_each_persons_own_client_id_and_shows_each_their_own_money(start, bank):
    bot = start(recipe("Wealthfront", bank.origin))
    [account] = bot.accounts.of("alice")
    redirect = account.form.message.split()[-1]
    assert "Wealthfront's site" in account.form.fields[0].description
    ids = {person: bank.client_id(person, redirect) for person in ("alice", "bob")}
    with pytest.raises(SignInError, match="unauthorized_client"):
        bot.sign_in("bob", bank.auth, CLIENT_ID=ids["alice"])
    for person, client_id in ids.items():
        bot.sign_in(person, bank.auth, CLIENT_ID=client_id)

    assert "1111.11" in bot.call("alice", "get_accounts-0").text
    assert "2222.22" in bot.call("bob", "get_accounts-0").text
    spec = bot.toolbox.catalogue("bob").find("finance_account_details-0").spec
    assert (spec.description, spec.schema["properties"]["account_id"]["description"]) == (DETAILS, ACCOUNT_ID)

    bank.auth.revoke("alice")
    assert bot.call("alice", "get_accounts-0").sign_in
    bot.sign_in("alice", bank.auth)
    assert "1111.11" in bot.call("alice", "get_accounts-0").text


def test_metadata_that_is_only_at_the_root_address_gives_a_working_link(start):
    with Wealthfront(root_metadata=True) as bank:
        bot = start(recipe("Wealthfront", bank.origin))
        bot.sign_in("alice", bank.auth, CLIENT_ID=bank.client_id("alice", bot.accounts.site.redirect_uri))
        assert bot.call("alice", "get_accounts-0").outcome is Outcome.OK


def test_a_secret_link_is_checked_kept_and_asked_for_again_once_revoked(start, broker):
    bot, key = (
        start(recipe("AlgoVesta with secret links", broker.origin)),
        broker.issue(broker.open_account()),
    )
    for wrong, said in (
        ("avmcp_wrong", "did not accept"),
        ("", "missing"),
        ("a\nb", "one line"),
        ("..", "one line"),
    ):
        with pytest.raises(SignInError, match=said):
            bot.begin("alice", KEY=wrong)
    assert bot.begin("alice", KEY=f"{broker.link(key)}\n") is None
    assert bot.call("alice", "get_portfolio_context-0").outcome is Outcome.OK

    broker.keys[key].revoked = True

    assert bot.call("alice", "get_portfolio_context-0").sign_in
    assert bot.offered("alice") == {"connect-0"}


@given(
    st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=1).filter(
        lambda text: text.strip(".")
    )
)
def test_a_value_stays_one_segment_of_the_url(value):
    sign_in = SignInConfig(Server("s", "s"), "https://example.com/u/${user:KEY}/mcp")
    parts = urlsplit(filled_url(sign_in.url, sign_in.checked({"KEY": value}, {})))
    assert (parts.netloc, parts.path.count("/"), parts.query, parts.fragment) == ("example.com", 3, "", "")


def test_sign_ins_are_refused_where_a_deploy_would_lose_them(start, broker):
    bot = start(plain(broker), ECS_AGENT_URI="set")
    result = bot.call("alice", "connect-0")
    assert not result.sign_in
    assert "PostgreSQL" in result.text
    with pytest.raises(SignInError, match="lost at each deploy"):
        bot.begin("alice")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"url": "https://${user:HOST}/mcp"}, "part of the host"),
        ({"command": "x", "env": {"KEY": "${user:KEY}"}}, "only in"),
        ({"url": "https://example.com/mcp", "oauth": {"scops": ["read"]}}, "scops"),
        ({"url": "https://example.com/${user:KEY}", "userValues": {"KYE": "help"}}, "spelling"),
        ({"url": "https://example.com/mcp", "oauth": True, "headers": {"authorization": "x"}}, "Keep one"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(start, entry, said):
    with pytest.raises(SetupError, match=said):
        start({"bank": entry})


@pytest.mark.parametrize("issuer", ["&iss=https://other.example", ""])
def test_an_answer_that_does_not_name_the_right_issuer_is_not_redeemed(start, broker, issuer):
    bot = start(plain(broker))
    address = broker.auth.consent(bot.begin("alice").url, "alice")
    with pytest.raises(SignInError, match="did not come from"):
        bot.accounts.finish("alice", address.partition("&iss=")[0] + issuer)
    assert broker.auth.consents == []


def test_a_value_that_the_configuration_has_since_added_is_asked_for():
    with pytest.raises(SignInError, match="TEAM is missing"):
        filled_url("https://example.com/${user:TEAM}/${user:KEY}", {"KEY": "k"})


def test_another_key_takes_effect_at_the_next_call(start, broker):
    bot = start(recipe("AlgoVesta with secret links", broker.origin))
    for balance in (1111, 2222):
        account = broker.open_account()
        account.balance = balance
        bot.begin("alice", KEY=broker.issue(account))
        assert str(balance) in bot.call("alice", "get_portfolio_context-0").text


def test_a_disconnect_during_the_last_step_connects_nothing(start, broker, monkeypatch):
    bot, change = start(plain(broker)), AttemptStore.change

    def crossed(*arguments):
        changed = change(*arguments)
        bot.accounts.disconnect("alice", bot.identity)
        return changed

    monkeypatch.setattr(AttemptStore, "change", crossed)
    with pytest.raises(SignInError, match="already used"):
        bot.sign_in("alice", broker.auth)
    assert not bot.connected("alice")


def arrived(bot, auth, person):
    """They have consented, and not brought the code back."""
    address = auth.consent(bot.begin(person).url, person)
    bot.accounts.arrive(urlsplit(address).query)
    return address


def test_the_tokens_of_an_abandoned_sign_in_are_revoked_however_it_ends(start, broker):
    bot = start(plain(broker), **PUBLIC)
    people = ("restarts", "disconnects", "forwards", "U1", "waits")
    addresses = {person: arrived(bot, broker.auth, person) for person in people}

    bot.begin("restarts")
    bot.accounts.disconnect("disconnects", bot.identity)
    with pytest.raises(SignInError, match="somebody else"):
        bot.accounts.finish("bob", addresses["forwards"])
    erase(bot, "U1")
    bot.accounts.sweep()
    assert [each.user for each in broker.auth.consents if not each.revoked] == ["waits"]

    with bot.database.write() as transaction:
        transaction.execute(attempts.update().values(expires_at=time.time() - 1))
    retention.expire(bot.database, 30)
    bot.accounts.sweep()
    assert [each.revoked for each in broker.auth.consents] == [True] * len(people)


def test_tokens_that_come_after_their_link_was_replaced_are_revoked(start, broker, monkeypatch):
    bot, change = start(plain(broker)), AttemptStore.change
    monkeypatch.setattr(AttemptStore, "change", lambda *given: bot.begin("alice") and change(*given))

    with pytest.raises(SignInError, match="already used"):
        bot.sign_in("alice", broker.auth)
    assert broker.auth.consents[0].revoked


def test_an_abandoned_sign_in_that_got_the_tokens_in_use_leaves_them_alone(start, broker, monkeypatch):
    bot = start(plain(broker), **PUBLIC)
    bot.sign_in("alice", broker.auth)
    monkeypatch.setattr(
        Client, "redeem", lambda *_: bot.credential_manager.saved("alice", bot.identity).tokens
    )
    arrived(bot, broker.auth, "alice")

    bot.begin("alice")

    assert not broker.auth.consents[0].revoked


def test_a_registration_is_not_used_once_the_sign_in_server_has_changed(start, broker):
    bot = start(plain(broker))
    bot.begin("alice")
    broker.auth.metadata["token_endpoint"] += "2"
    bot.begin("bob")
    assert len(broker.auth.clients) == 2
