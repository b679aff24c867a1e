import heapq
import random
import socket

import psutil
import pytest
from slack_sdk.errors import SlackApiError

from collmbo_bot.slack.client import SlackClient, SlackUnavailable
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.quotas import Quotas


def test_calls_share_one_connection(slack, client):
    def connections():
        return [c.laddr for c in psutil.Process().net_connections() if c.raddr and c.raddr.port == slack.port]

    client.auth_test()
    first = connections()
    assert client.users_info(user=slack.user.id)["user"]["id"] == slack.user.id
    assert len(first) == 1
    assert connections() == first


@pytest.mark.parametrize("fault", [{"status": 429, "retry_after": 0}, {"status": 503}, {"drop": True}])
def test_a_read_is_tried_again(slack, client, fault):
    slack.fail("auth.test", times=2, **fault)
    assert "chat:write" in client.auth_test().headers["x-oauth-scopes"]


def test_a_write_that_may_have_happened_is_not_sent_again(slack, client):
    slack.fail("chat.postMessage", drop=True, after_effect=True)
    with pytest.raises(SlackUnavailable) as failure:
        client.chat_postMessage(channel=slack.channel.id, text="hello")
    assert failure.value.maybe_done
    assert len(slack.calls) == 1


def test_a_refusal_names_its_reason(client):
    with pytest.raises(SlackApiError) as failure:
        client.chat_postMessage(channel="C404", text="hello")
    assert failure.value.response["error"] == "channel_not_found"


def test_a_call_that_never_left_says_so():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = SlackClient("xoxb-1", f"http://127.0.0.1:{closed.getsockname()[1]}/api/", backoff=0)
        with pytest.raises(SlackUnavailable) as failure:
            client.chat_postMessage(channel="C1", text="hello")
    assert not failure.value.maybe_done


def test_a_long_retry_after_is_honoured_without_blocking(slack, client):
    slack.fail("auth.test", status=429, retry_after=600)
    for _ in range(2):
        with pytest.raises(SlackUnavailable, match="rate limited"):
            client.auth_test()
    assert len(slack.calls) == 1


def test_a_response_pages_as_the_stock_client_does(slack, client):
    slack.page_size = 1
    for text in "ab":
        slack.post(text, silent=True)
    assert [
        m["text"] for page in client.conversations_history(channel=slack.channel.id) for m in page["messages"]
    ] == ["b", "a"]


def test_the_proxy_of_the_environment_is_used(slack, monkeypatch):
    for name in "NO_PROXY", "no_proxy":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{slack.port}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = SlackClient(slack.bot_token, f"http://127.0.0.1:{closed.getsockname()[1]}/api/")
        assert client.auth_test()["user_id"] == slack.bot_user_id
    client.close()


def test_optional_calls_stop_short_of_the_quota_and_resume_a_minute_later():
    now = [0.0]
    quotas = Quotas(lambda: now[0])
    for _ in range(40):
        assert quotas.spare("chat.update")
        quotas.spend("chat.update")
    assert not quotas.spare("chat.update")
    now[0] = 61
    assert quotas.spare("chat.update")


def test_posting_is_limited_for_each_channel_alone():
    quotas = Quotas(lambda: 0.0)
    quotas.spend("chat.postMessage", "C1")
    assert (quotas.spare("chat.postMessage", "C1"), quotas.spare("chat.postMessage", "C2")) == (False, True)


def test_the_more_streams_are_open_the_less_often_each_is_added_to():
    quotas = Quotas(lambda: 0.0)
    gaps = []
    for tag in "abcd":
        quotas.reserve_stop(tag)
        gaps.append(SendDelays().after(1, 0, quotas.open_streams))
    assert gaps == pytest.approx([0.3, 0.6, 1.2, 1.8])
    quotas.settle_stop("a", spent=True)
    assert quotas.open_streams == 3


@pytest.mark.parametrize("limit", [20, 50, 1000])
@pytest.mark.parametrize("seed", range(10))
def test_no_stream_waits_long_for_its_stop_whatever_slacks_limit_is(seed, limit):
    dice, now = random.Random(seed), [1000.0]
    quotas, starts, stops = Quotas(lambda: now[0]), [], []
    events = [
        (1000 + crowd + dice.uniform(0, 3), f"{crowd} {number}", dice.choice([2, 20, 70, 200]))
        for crowd in dice.sample(range(600), 12)
        for number in range(dice.randint(1, 30))
    ]
    heapq.heapify(events)
    while events:
        now[0], tag, seconds = heapq.heappop(events)
        if not seconds:
            stops.append(now[0])
            quotas.settle_stop(tag, spent=True)
        elif quotas.reserve_stop(tag):
            if sum(at > now[0] - 60 for at in starts) < limit:
                starts.append(now[0])
                heapq.heappush(events, (now[0] + seconds, tag, 0))
            else:
                quotas.pause("chat.startStream", "", 0)
                quotas.settle_stop(tag, spent=False)

    assert len(stops) > 20
    assert all(later - earlier >= 55 for earlier, later in zip(stops, stops[limit:], strict=False))


def test_short_streams_are_limited_only_by_slack():
    now = [1000.0]
    quotas = Quotas(lambda: now[0])
    for number in range(300):
        assert quotas.reserve_stop(str(number))
        now[0] += 1
        quotas.settle_stop(str(number), spent=True)
