import threading

import pytest
import urllib3

from collmbo_bot.core.attachments import Unavailable, Unreadable
from collmbo_bot.slack.downloads import Downloads, shared_files
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.harness import Bot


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


def test_a_shift_jis_csv_is_read_once_a_failed_download_is_tried_again_and_a_csv_comes_back(tmp_path):
    with FakeSlack() as slack, FakeModel() as model, Bot(tmp_path, slack, model):
        model.will(
            say("No file."),
            say("3個です。"),
            call("attach_file", name="在庫.csv", content="りんご,3"),
            say("Done."),
        )
        slack.fail("download", status=500)

        thread = slack.mention("数量は?", files={"在庫.csv": "品名,数量\r\nりんご,3\r\n".encode("cp932")})
        thread.wait_for_message(lambda message: "No file." in message.text and not message.streaming)
        assert any(
            "I could not read 在庫.csv. The download" in each.full_text for each in thread.bot_messages
        )

        thread.reply("もう一度")
        thread.wait_for_message(lambda message: message.text == "3個です。")
        assert "品名,数量\nりんご,3" in model.requests[1].text

        thread.reply("CSVで")
        (attached,) = slack.wait_for(lambda: thread.files)
        assert (attached.name, attached.text) == ("在庫.csv", "\ufeffりんご,3\r\n")
        assert len(slack.calls_to("download")) == 2
