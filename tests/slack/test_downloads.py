import threading

import pytest
import urllib3

from collmbo_bot.core.attachments import Unavailable, Unreadable
from collmbo_bot.slack.inbound import downloads
from collmbo_bot.slack.inbound.downloads import Downloads, shared_files
from tests.fakes.slack import FakeSlack


@pytest.fixture(scope="module")
def home():
    with FakeSlack() as slack:
        yield slack


def share(slack, name="a.csv", content=b"a,1"):
    return slack.post("", files={name: content}, silent=True).root


def fetch(slack, message, limit=10**6, given_up=None):
    with urllib3.PoolManager(retries=False) as pool:
        (attachment,) = Downloads(pool, slack.bot_token, slack.api_url).attachments(
            shared_files(message.wire()), None
        )
        return attachment.fetch(limit, given_up or threading.Event())


def test_a_redirect_within_slack_is_followed(home):
    message = share(home)
    message.files[0].redirect = share(home, content=b"moved").files[0].url

    assert fetch(home, message) == b"moved"


@pytest.mark.parametrize("way", ["url", "redirect"])
def test_the_token_goes_to_no_other_server(home, way):
    with FakeSlack() as other:
        setattr((message := share(home)).files[0], way, share(other).files[0].url)

        with pytest.raises(Unreadable, match="outside Slack"):
            fetch(home, message)

        assert other.calls == []


def test_a_login_page_is_told_from_a_page_that_someone_uploaded(home, monkeypatch):
    page = share(home, "page.html", b"<!DOCTYPE html>")
    assert fetch(home, page) == b"<!DOCTYPE html>"

    monkeypatch.setattr(home, "scopes", home.scopes - {"files:read"})
    with pytest.raises(Unavailable, match="files:read"):
        fetch(home, page)


def test_a_download_stops_at_the_limit(home):
    assert 1000 < len(fetch(home, share(home, content=b"x" * 5_000_000), limit=1000)) < 500_000


def test_a_download_ends_once_its_turn_is_stopped(home):
    (stopped := threading.Event()).set()

    with pytest.raises(Unavailable):
        fetch(home, share(home), given_up=stopped)


@pytest.mark.parametrize(
    ("change", "advice"),
    [({"is_external": True}, "outside Slack"), ({"url_private": None}, "Upload it again")],
)
def test_a_file_that_slack_does_not_hand_out_gets_advice(home, change, advice):
    file = share(home).files[0].wire() | change

    with pytest.raises((Unreadable, Unavailable), match=advice):
        fetch(home, home.post("", files=[file], silent=True).root)


def test_redirects_in_a_circle_end(home):
    (file,) = (message := share(home)).files
    file.redirect = file.url

    with pytest.raises(Unavailable, match="failed"):
        fetch(home, message)


def test_a_download_that_takes_too_long_ends(home, monkeypatch):
    monkeypatch.setattr(downloads, "SECONDS", -1)

    with pytest.raises(Unavailable, match="failed"):
        fetch(home, share(home))
