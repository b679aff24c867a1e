"""A process that is paused past its lease, while another finishes the answer."""

import threading
from dataclasses import replace

import pytest

from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.turns import Request
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.outbound.sender import Sender
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.schema import open_database
from collmbo_bot.store.turns import TurnQueue
from tests.harness.replies import QUICK
from tests.store.steps import expire_leases


class PausingClient(SlackClient):
    """Stands still between the check of the lease and the sending of one method."""

    pauses_at = None

    def __init__(self, slack):
        super().__init__(slack.bot_token, slack.api_url)
        self.paused, self.resumed, self.sent = threading.Event(), threading.Event(), threading.Event()

    def call_once(self, method, *arguments, **options):
        if method != self.pauses_at or self.paused.is_set():
            return super().call_once(method, *arguments, **options)
        self.paused.set()
        self.resumed.wait(30)
        try:
            return super().call_once(method, *arguments, **options)
        finally:
            self.sent.set()


@pytest.fixture
def database(tmp_path):
    opened = open_database(f"sqlite:///{tmp_path}/bot.db")
    yield opened
    opened.close()


@pytest.fixture
def pausing(slack):
    client = PausingClient(slack)
    yield client
    client.close()


def claim(player, database, client, seconds):
    request = Request("key", "conversation", player.to.channel, player.to.user, float(player.thread.ts))
    lease = Lease(database, TurnQueue(database, "slack").add(request, claim=True), seconds)
    return lease, Sender(client, QUICK).reply(player.to, lease.turn, lease.remember)


def take_over(player, database, lost):
    expire_leases(database)
    lease = Lease(database, TurnQueue(database, "slack").claim(lost.turn.id))
    reply = Sender(player.client, replace(QUICK, gap=600)).reply(player.to, lease.turn, lease.remember)
    player.play("The **whole** answer.", reply=reply)
    lease.finish()


def test_a_process_whose_renewals_have_stopped_writes_nothing_once_its_turn_is_taken(player, database):
    player.slack.streaming = False
    lost, reply = claim(player, database, player.client, seconds=0)
    reply.show(Text("The"))
    player.see("The")
    take_over(player, database, lost)

    reply.show(Text(" fragment"))
    reply.finish()

    assert "fragment" not in str(player.slack.calls)
    assert player.texts == ["The **whole** answer."]


@pytest.mark.parametrize("method", ["postMessage", "startStream", "update", "delete", "appendStream"])
def test_a_write_that_comes_late_is_repaired(player, database, pausing, method):
    player.slack.streaming, pausing.pauses_at = "Stream" in method, f"chat.{method}"
    lost, reply = claim(player, database, pausing, seconds=600)
    reply.show(Text("The"))
    if method not in ("postMessage", "startStream"):
        player.see("The")
        reply.show(Retracted(3) if method == "delete" else Text(" fragment"))
    assert pausing.paused.wait(30)
    take_over(player, database, lost)

    pausing.resumed.set()
    assert pausing.sent.wait(30)
    # As the next renewal does.
    reply.abandon()

    player.slack.wait_for(lambda: player.texts == ["The **whole** answer."], about=player.thread)
