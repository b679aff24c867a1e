import threading

import pytest
import urllib3

from collmbo_bot.core.attachments import FileUnavailable, Unreadable
from collmbo_bot.slack.inbound import downloads
from collmbo_bot.slack.inbound.downloads import Downloads
from collmbo_bot.slack.inbound.files import shared_files
from tests.fakes.slack import FakeSlack

CANVAS = {"filetype": "quip", "mimetype": "application/vnd.slack-docs", "size": 7}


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
    with pytest.raises(FileUnavailable, match="files:read"):
        fetch(home, page)


def test_a_pdf_is_read_from_the_address_that_does_not_redirect(home):
    assert fetch(home, share(home, "deck.pdf", b"%PDF-1.7")) == b"%PDF-1.7"


def test_a_redirect_to_slacks_signed_addresses_is_followed_without_the_token(home, monkeypatch):
    monkeypatch.setattr(downloads, "_SIGNED_PLACES", {("http", "localhost", home.port)})
    message = share(home, "deck.pdf", b"%PDF-1.7")
    message.files[0].extras = {"url_private_download": None}

    assert fetch(home, message) == b"%PDF-1.7"
    assert home.calls[-1].args["way"] == "signed"


def canvas(slack, html):
    message = share(slack, "Plan", html.encode())
    message.files[0].extras, message.files[0].content_type = CANVAS, "text/html"
    return message


def test_a_canvas_is_read_as_text_with_its_ticks_links_and_tables(home):
    html = (
        "<div class='quip-canvas-content'><h1>計画</h1><p class='line'>See <lnk href='https://a.example'>R&amp;D</lnk></p>"
        "<div data-section-style='7'><ul><li class='checked'>order<br/></li><li>pay_now<br/></li></ul></div>"
        "<table><tr><td><p>Item</p></td><td><p>Cost</p></td></tr><tr><td></td><td><p>30</p></td></tr></table></div>"
    )

    lines = [line.strip() for line in fetch(home, canvas(home, html)).decode().splitlines() if line.strip()]

    assert lines[:4] == ["# 計画", "See [R&D](https://a.example)", "- [x] order", "- [ ] pay_now"]
    assert (lines[4], lines[-1]) == ("| Item | Cost |", "|  | 30 |")


def test_a_login_page_is_not_taken_for_a_canvas(home, monkeypatch):
    monkeypatch.setattr(home, "scopes", home.scopes - {"files:read"})

    with pytest.raises(FileUnavailable, match="files:read"):
        fetch(home, canvas(home, "<p>Plan</p>"))


@pytest.mark.parametrize("html", ["<div>" * 2000, "x" * (downloads.HTML_BYTES + 1)], ids=["deep", "long"])
def test_a_canvas_past_the_limits_is_refused_with_the_cause(home, html):
    with pytest.raises(Unreadable, match="Attach a part"):
        fetch(home, canvas(home, html), limit=10**7)


def test_a_list_a_long_transcript_and_an_emails_attachment_come_from_their_own_addresses(home):
    url = share(home, content=b"the text").files[0].url
    transcription = {"status": "complete", "preview": {"content": "the", "has_more": True}}
    for extras in (
        {"filetype": "list", "list_csv_download_url": url},
        {"subtype": "slack_video", "transcription": transcription, "vtt": url},
        {"filetype": "email", "plain_text": "Hello", "attachments": [{"filename": "a.csv", "url": url}]},
    ):
        message = share(home, content=b"\0")
        message.files[0].extras = extras

        assert fetch(home, message) == b"the text"


def test_a_download_stops_at_the_limit(home):
    assert 1000 < len(fetch(home, share(home, content=b"x" * 5_000_000), limit=1000)) < 500_000


def test_a_download_ends_once_its_turn_is_stopped(home):
    (stopped := threading.Event()).set()

    with pytest.raises(FileUnavailable):
        fetch(home, share(home), given_up=stopped)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"is_external": True}, "outside Slack"),
        ({"url_private": None, "url_private_download": None}, "Upload it again"),
    ],
)
def test_a_file_that_slack_does_not_hand_out_gets_advice(home, change, advice):
    file = share(home).files[0].wire() | change

    with pytest.raises((Unreadable, FileUnavailable), match=advice):
        fetch(home, home.post("", files=[file], silent=True).root)


def test_redirects_in_a_circle_end(home):
    (file,) = (message := share(home)).files
    file.redirect = file.url

    with pytest.raises(FileUnavailable, match="failed"):
        fetch(home, message)


def test_a_download_that_takes_too_long_ends(home, monkeypatch):
    monkeypatch.setattr(downloads, "SECONDS", -1)

    with pytest.raises(FileUnavailable, match="failed"):
        fetch(home, share(home))
