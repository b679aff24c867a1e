import socket
from contextlib import closing

import pytest
from slack_bolt import App
from websocket import WebSocket

from collmbo_bot.settings import SetupError
from collmbo_bot.slack.checks import socket_url
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.connection import SocketConnection


def test_it_opens_one_connection_and_leaves_none(slack, rig):
    slack.wait_until_connected()
    assert rig.bot.connected
    assert len(slack.calls_to("apps.connections.open")) == 1

    rig.bot.close()
    slack.wait_for(lambda: slack.connections == 0)
    assert not rig.bot.connected


@pytest.mark.parametrize("upset", ["refresh_sockets", "drop_sockets"])
def test_no_message_is_lost_when_slack_ends_the_connection(slack, rig, upset):
    slack.redeliver_after = 0.5
    for number in range(3):
        slack.wait_for(lambda number=number: slack.sockets.opened > number)
        slack.mention("before")
        getattr(slack, upset)()
        slack.mention("after")

    assert len(rig.stored()) == 6
    rig.bot.close()
    slack.wait_for(lambda: slack.connections == 0)


def test_a_connection_whose_pings_go_unanswered_is_replaced(slack, monkeypatch):
    monkeypatch.setattr(WebSocket, "ping", lambda *_: None)
    client = SlackClient(slack.bot_token, slack.api_url)
    connection = SocketConnection(
        App(client=client, request_verification_enabled=False), slack.app_token, client, 0.05
    )
    connection.open(socket_url(client, slack.app_token))
    try:
        slack.wait_for(lambda: slack.sockets.opened > 1)
    finally:
        connection.close()


def test_a_connection_that_never_opens_is_replaced(slack, monkeypatch):
    monkeypatch.setattr("collmbo_bot.slack.connection.RETRY_SECONDS", 0.01)
    client = SlackClient(slack.bot_token, slack.api_url)
    app = App(client=client, request_verification_enabled=False)
    with (
        closing(SocketConnection(app, slack.app_token, client, 0.5)) as connection,
        socket.create_server(("127.0.0.1", 0)) as mute,
    ):
        connection.open(socket_url(client, slack.app_token))
        monkeypatch.setattr("collmbo_bot.slack.connection.OPEN_SECONDS", 0.3)
        urls, new_url = [f"ws://127.0.0.1:{mute.getsockname()[1]}/"], slack.sockets.new_url
        monkeypatch.setattr(slack.sockets, "new_url", lambda: urls.pop() if urls else new_url())
        slack.drop_sockets()

        slack.wait_for(lambda: not urls and slack.sockets.opened > 1 and connection.connected)


def test_with_too_many_connections_it_says_why_backs_off_and_comes_back(slack, rig, caplog, monkeypatch):
    monkeypatch.setattr("collmbo_bot.slack.connection.RETRY_SECONDS", 0.6)
    caplog.set_level("INFO")
    slack.max_connections = 0
    slack.drop_sockets()
    slack.wait_for(lambda: caplog.text.count("too_many_websockets") == 2)

    assert not rig.bot.connected
    assert "Connected" not in caplog.text
    assert len(slack.calls_to("apps.connections.open")) == 3
    slack.max_connections = 10
    slack.wait_for(lambda: rig.bot.connected)


def test_a_start_with_too_many_connections_fails_with_the_reason(slack, monkeypatch):
    client = SlackClient(slack.bot_token, slack.api_url)
    slack.max_connections = 0
    monkeypatch.setattr("collmbo_bot.slack.connection.OPEN_SECONDS", 2)
    connection = SocketConnection(
        App(client=client, request_verification_enabled=False), slack.app_token, client
    )
    with closing(connection), pytest.raises(SetupError, match="too_many_websockets"):
        connection.open(socket_url(client, slack.app_token))
