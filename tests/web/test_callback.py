"""The sign-in's pages, in Debian's Chromium."""

import html
import re
import subprocess
from unittest.mock import Mock

import httpx2
import pytest

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.core.errors import StoreError
from collmbo_bot.oauth.callback_site import CallbackSite
from collmbo_bot.web.callback import sign_in_routes
from collmbo_bot.web.server import serving
from tests.fakes.hosted.algovesta.oauth import OAuthAlgoVesta
from tests.harness.sign_ins import SignInApp
from tests.programs import free_port, program

NAME = "<b>口座</b>"
FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@pytest.fixture(scope="module")
def broker():
    with OAuthAlgoVesta() as server:
        yield server


@pytest.fixture(scope="module")
def bot(broker, tmp_path_factory):
    port, database = free_port(), f"sqlite:///{tmp_path_factory.mktemp('web')}/bot.db"
    with SignInApp(database, {NAME: {"url": broker.url}}, PUBLIC_URL=f"http://127.0.0.1:{port}") as bot:
        routes = sign_in_routes(bot.accounts.site, bot.accounts.arrive)
        with serving("127.0.0.1", port, routes):
            yield bot


@pytest.fixture
def read(tmp_path):
    """The text of a page, as the browser has parsed it."""

    def read(url):
        command = [program("chromium"), *FLAGS, f"--user-data-dir={tmp_path}", "--dump-dom", url]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=90).stdout
        return html.unescape(re.sub(r"<[^>]*>", " ", dom.partition("<main>")[2]))

    return read


@pytest.mark.slow
def test_the_page_shows_a_code_that_connects_once(bot, broker, read):
    address = broker.auth.consent(bot.begin("alice").url, "alice")
    page = read(address)
    assert f"To connect {NAME}, enter this code in Slack" in page
    assert not bot.connected("alice")

    bot.accounts.finish("alice", re.search(r"\d{8}", page)[0])

    assert bot.connected("alice")
    assert "already used. Start the sign-in again" in read(address)


@pytest.mark.slow
def test_a_denied_consent_says_what_to_do_and_repeats_nothing_of_the_address(bot, broker, read):
    page = read(broker.auth.consent(bot.begin("bob").url, "bob", allow=False) + "&error_description=Call+555")
    assert "nothing was connected. To allow it: start the sign-in again" in page
    assert "555" not in page


def test_a_reload_shows_the_same_code_and_the_page_is_not_cached_or_framed(bot, broker):
    address = broker.auth.consent(bot.begin("carol").url, "carol")
    first, second = httpx2.get(address), httpx2.get(address)
    assert (second.status_code, second.text) == (200, first.text)
    assert (first.headers["cache-control"], first.headers["referrer-policy"]) == ("no-store", "no-referrer")
    assert "frame-ancestors 'none'" in first.headers["content-security-policy"]


def test_the_client_metadata_document_names_itself_and_the_callback(bot):
    url = f"{bot.settings.public_url}/oauth/client.json"
    document = httpx2.get(url).json()
    assert (document["client_id"], document["redirect_uris"]) == (url, [bot.accounts.site.redirect_uri])


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [(SignInError("<No>"), 400, "&lt;No&gt;"), (StoreError("db.internal"), 503, "Reload this page")],
)
def test_a_failure_is_a_page_that_says_what_to_do(error, status, said):
    page = sign_in_routes(CallbackSite(), Mock(side_effect=error))["/oauth/callback"]("")

    assert (page.status, said in page.text, "db.internal" in page.text) == (status, True, False)
