"""The stand-in is worth something only if it refuses what Slack refuses."""

import queue
from http.client import RemoteDisconnected

import pytest
from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.socket_mode.websocket_client import SocketModeClient

from tests.fakes.slack import MINIMAL_EVENTS, MINIMAL_SCOPES, FakeSlack


@pytest.fixture
def slack():
    with FakeSlack(timeout=10) as slack:
        yield slack


@pytest.fixture
def web(slack):
    return WebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


class App:
    """A Socket Mode client that hands its envelopes to the test."""

    def __init__(self, slack, web):
        self.envelopes, self.acknowledges, self.response = queue.Queue(), True, None
        self.client = SocketModeClient(slack.app_token, web_client=web, concurrency=1)
        self.client.socket_mode_request_listeners.append(self._receive)
        self.client.connect()

    def _receive(self, client, request):
        if self.acknowledges:
            client.send_socket_mode_response(SocketModeResponse(request.envelope_id, self.response))
        self.envelopes.put(request)

    def next(self):
        return self.envelopes.get(timeout=10)

    def next_event(self):
        return self.next().payload["event"]


@pytest.fixture
def app(slack, web):
    app = App(slack, web)
    slack.wait_until_connected()
    yield app
    app.client.close()


def refusal(method, **args):
    with pytest.raises(SlackApiError) as caught:
        method(**args)
    return caught.value.response["error"]


def plain(text):
    return {"type": "plain_text", "text": text}


def markdown(text):
    return {"type": "markdown", "text": text}


def table(*cells):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": cell} for cell in cells]]}


def buttons(*labels):
    return {
        "type": "actions",
        "elements": [{"type": "button", "text": plain(x), "action_id": x} for x in labels],
    }


def start_stream(slack, web, **content):
    thread = slack.mention("hello")
    recipient = {"recipient_user_id": slack.user.id, "recipient_team_id": slack.team_id}
    started = web.chat_startStream(channel=slack.channel.id, thread_ts=thread.ts, **recipient, **content)
    return thread, {"channel": slack.channel.id, "ts": started["ts"]}


def test_a_call_needs_the_right_token_and_scope(slack, web):
    slack.scopes = MINIMAL_SCOPES

    assert refusal(WebClient("xoxb-wrong", base_url=slack.api_url).auth_test) == "invalid_auth"
    assert refusal(web.apps_connections_open, app_token=slack.bot_token) == "not_allowed_token_type"
    assert refusal(web.conversations_info, channel=slack.channel.id) == "missing_scope"
    assert set(web.auth_test().headers["x-oauth-scopes"].split(",")) == MINIMAL_SCOPES


@pytest.mark.parametrize(
    ("fits", "too_much", "error"),
    [
        ([markdown("a" * 6000)] * 2, [markdown("a" * 6001)] * 2, "msg_blocks_too_long"),
        ([markdown("# a\nb\n" * 25)], [markdown("# a\nb\n" * 26)], "invalid_blocks"),
        ([{"type": "divider"}] * 50, [{"type": "divider"}] * 51, "invalid_blocks"),
        ([table("a", " ")], [table("a", "")], "invalid_blocks"),
        ([table("a")], [table("a"), table("b")], "invalid_blocks"),
        ([buttons("a", "b")], [buttons("a", "a")], "invalid_blocks"),
        ([buttons("a" * 75)], [buttons("a" * 76)], "invalid_blocks"),
    ],
)
def test_blocks_are_refused_just_past_each_limit(slack, web, fits, too_much, error):
    web.chat_postMessage(channel=slack.channel.id, text="fallback", blocks=fits)

    assert refusal(web.chat_postMessage, channel=slack.channel.id, text="fallback", blocks=too_much) == error
    assert len(slack.conversation().bot_messages) == 1


def test_a_stream_shows_text_and_steps_and_reads_back_without_formatting(slack, web):
    step = {"type": "task_update", "id": "1", "title": "fetch", "status": "in_progress"}
    thread, stream = start_stream(slack, web, chunks=[step, {"type": "markdown_text", "text": "**Hi**"}])

    assert refusal(web.chat_update, **stream, text="x") == "streaming_state_conflict"
    assert refusal(web.chat_appendStream, **stream, markdown_text="x") == "streaming_mode_mismatch"
    assert refusal(web.chat_appendStream, **stream, chunks=[step | {"title": "x" * 257}]) == "invalid_chunks"
    with pytest.raises(AssertionError, match="streaming: True"):
        thread.wait_for_answer(timeout=0)
    last = [step | {"status": "complete"}, {"type": "markdown_text", "text": " <!here>"}]
    web.chat_stopStream(**stream, chunks=last)

    assert thread.wait_for_answer() == "**Hi** <!here>"
    [message] = thread.bot_messages
    assert (message.steps, message.pings) == ([("fetch", "complete")], ["!here"])
    assert [text for _, text in message.changes] == ["**Hi**", "**Hi** <!here>"]
    read_back = web.conversations_replies(channel=slack.channel.id, ts=thread.ts)["messages"][1]
    assert read_back["text"] == "Hi &lt;!here&gt;"


def test_a_stream_takes_no_more_once_it_is_full_or_old(slack, web):
    _, stream = start_stream(slack, web, markdown_text="a" * 12_000)

    assert refusal(web.chat_appendStream, **stream, markdown_text="a") == "msg_too_long"
    slack.stream_max_age = 0
    assert refusal(web.chat_stopStream, **stream) == "message_not_in_streaming_state"


def test_a_link_unfurls_unless_both_kinds_of_preview_are_off(slack, web):
    link = {"channel": slack.channel.id, "text": "https://example.com/a.png", "unfurl_links": False}
    web.chat_postMessage(**link)
    web.chat_postMessage(**link, unfurl_media=False)

    assert [message.unfurls for message in slack.conversation().bot_messages] == [True, False]


def test_replies_come_in_pages_that_each_start_with_the_root(slack, web):
    thread = slack.post("root")
    for text in "abc":
        thread.reply(text, silent=True)

    pages = web.conversations_replies(channel=slack.channel.id, ts=thread.ts, limit=2)

    assert [[m["text"] for m in page["messages"]] for page in pages] == [["root", "a", "b"], ["root", "c"]]


def test_a_call_past_the_quota_gets_429_and_a_time_to_wait(slack, web):
    slack.quotas = True
    for _ in range(20):
        start_stream(slack, web)

    with pytest.raises(SlackApiError) as caught:
        start_stream(slack, web)

    assert caught.value.response.status_code == 429
    assert 0 < int(caught.value.response.headers["Retry-After"]) <= 60


def test_a_call_can_fail_before_or_after_it_takes_effect(slack, web):
    slack.fail("chat.postMessage", error="internal_error")
    slack.fail("chat.postMessage", drop=True, after_effect=True)

    assert refusal(web.chat_postMessage, channel=slack.channel.id, text="one") == "internal_error"
    with pytest.raises((RemoteDisconnected, ConnectionError)):
        web.chat_postMessage(channel=slack.channel.id, text="two")
    web.chat_postMessage(channel=slack.channel.id, text="three")

    assert [message.text for message in slack.conversation().bot_messages] == ["two", "three"]
    assert [call.error for call in slack.calls] == ["internal_error", "dropped", None]


def test_an_uploaded_file_lands_in_its_thread(slack, web):
    thread = slack.mention("report")

    web.files_upload_v2(channel=slack.channel.id, thread_ts=thread.ts, filename="a.csv", content="値,1")

    assert [(file.name, file.text) for file in thread.files] == [("a.csv", "値,1")]


def test_events_arrive_escaped_and_only_as_subscribed(slack, app):
    thread = slack.mention("1 < 2 && &gt;")
    events = [app.next_event(), app.next_event()]

    assert [event["type"] for event in events] == ["message", "app_mention"]
    assert events[0]["text"] == f"<@{slack.bot_user_id}> 1 &lt; 2 &amp;&amp; &amp;gt;"

    slack.events = MINIMAL_EVENTS
    reply = thread.reply("again", mention=True, app="Workflow")
    reply.edit("changed")
    reply.delete()
    events = [app.next_event() for _ in range(3)]

    assert [event["subtype"] for event in events] == ["bot_message", "message_changed", "message_deleted"]
    assert "user" not in events[0]


def test_an_event_comes_again_until_it_is_acknowledged_and_survives_a_refresh(slack, app):
    slack.redeliver_after, app.acknowledges = 0.05, False
    slack.dm("hello")
    first, second = app.next(), app.next()

    assert (first.retry_attempt, second.retry_attempt) == (0, 1)
    assert first.payload["event_id"] == second.payload["event_id"]

    slack.wait_for(lambda: slack.unacknowledged)
    slack.redeliver_after, app.acknowledges = 0.5, True
    slack.refresh_sockets()
    slack.dm("after")
    while app.next_event()["text"] != "after":
        pass
    assert slack.sockets.opened == 2


def test_a_stale_card_can_be_clicked_and_a_response_url_wears_out(slack, web, app):
    slack.events = frozenset()
    thread = slack.mention("buy")
    web.chat_postMessage(
        channel=slack.channel.id, thread_ts=thread.ts, text="Buy?", blocks=[buttons("Approve")]
    )
    card = thread.wait_for_card()

    card.click("Approve")
    hook = WebhookClient(app.next().payload["response_url"])
    statuses = [hook.send(text="Approved", replace_original=True).status_code for _ in range(6)]
    card.click("Approve")

    assert statuses == [200] * 5 + [404]
    assert (card.message.text, card.message.buttons) == ("Approved", [])
    assert app.next().payload["actions"][0]["action_id"] == "Approve"


def test_a_trigger_opens_one_modal_whose_submission_returns_the_apps_errors(slack, web, app):
    option = {"text": plain("Red"), "value": "red"}
    select = {
        "type": "static_select",
        "action_id": "a",
        "option_groups": [{"label": plain("All"), "options": [option]}],
    }
    field = {"type": "input", "block_id": "colour", "label": plain("Colour"), "element": select}
    view = {"type": "modal", "title": plain("Form"), "blocks": [field]}
    slack.trigger_ttl, app.response = 10, {"text": "Opening"}
    assert slack.command("/collmbo", "form").wait_for_reply().text == "Opening"
    trigger_id = app.next().payload["trigger_id"]

    assert refusal(web.views_open, trigger_id=trigger_id, view=view) == "invalid_arguments"
    view["submit"] = plain("Send")
    web.views_open(trigger_id=trigger_id, view=view)
    assert refusal(web.views_open, trigger_id=trigger_id, view=view) == "exchanged_trigger_id"

    modal = slack.wait_for_modal()
    app.response = {"response_action": "errors", "errors": {"colour": "Sold out"}}
    assert modal.submit({}) == {"Colour": "Please complete this required field."}
    assert modal.submit({"Colour": "Red"}) == {"Colour": "Sold out"}
    submission = app.next().payload
    assert submission["view"]["state"]["values"]["colour"]["a"]["selected_option"] == option
    slack.trigger_ttl = 0
    assert refusal(web.views_open, trigger_id=submission["trigger_id"], view=view) == "expired_trigger_id"
