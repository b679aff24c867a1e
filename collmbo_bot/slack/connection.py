"""The Socket Mode connection: Bolt's websocket-client adapter, with our own timing of reconnections."""

import json
import logging
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from slack_bolt import App
from slack_bolt.adapter.socket_mode.websocket_client import SocketModeHandler
from slack_sdk.errors import SlackClientError
from slack_sdk.socket_mode.interval_runner import IntervalRunner
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.socket_mode.websocket_client import SocketModeClient
from websocket import WebSocketApp, WebSocketException, _abnf

from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.tools import Json
from collmbo_bot.settings import SetupError
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import cause, look_up

log = logging.getLogger(__name__)

OPEN_SECONDS = 15
TICK_SECONDS = 0.05
# The wait after a connection that Slack did not accept. It doubles each time.
RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 15
PING_SECONDS = 10
MISSED_PINGS = 3
WORKERS = 16
# Slack shows an error for a click that is not acknowledged within three seconds.
ACKNOWLEDGE_SECONDS = 1.5

_ROUTINE = {"refresh_requested", "warning"}
_MENDS = {
    "too_many_websockets": " An app may have ten connections. Stop other processes that use SLACK_APP_TOKEN.",
    "link_disabled": " Turn Socket Mode on in the app's settings.",
}

# websocket-client checks each byte in Python before it decodes a frame, which checks them again. Slack's SDK does
# not pass on the option that skips this.
_abnf.validate_utf8 = lambda utfbytes: True  # type: ignore[attr-defined]


class SocketConnection(SocketModeHandler):
    def __init__(self, app: App, app_token: str, client: SlackClient, ping: float = PING_SECONDS) -> None:
        super().__init__(app, app_token, web_client=client, ping_interval=ping, concurrency=WORKERS)
        self._web = client
        # Apart, so that no click waits behind a burst of messages.
        self._events = ThreadPoolExecutor(WORKERS, thread_name_prefix="slack-event")
        self._clicks = ThreadPoolExecutor(WORKERS, thread_name_prefix="slack-click")
        self._opened = threading.Event()
        self._opened_at = self._next_try = self._retry = 0.0
        self._refusal = ""
        # The latest connection that has been started, that Slack has greeted, and that has ended.
        self._started: WebSocketApp | None = None
        self._greeted: WebSocketApp | None = None
        self._ended: WebSocketApp | None = None
        socket = self.client
        socket.on_open_listeners.append(self._on_open)
        socket.on_message_listeners.append(self._on_message)
        socket.on_close_listeners.append(self._on_end)
        # The adapter would reconnect at once whatever Slack's reason, many times a second.
        socket.default_auto_reconnect_enabled = socket.auto_reconnect_enabled = False
        socket.connect_to_new_endpoint = lambda force=False: None  # type: ignore[method-assign]
        # It looks for a new connection to run twice a second: a wait at start and after every refresh.
        self._run_session = socket.current_session_runner.target
        socket.current_session_runner.shutdown()  # type: ignore[no-untyped-call]
        socket.current_session_runner = IntervalRunner(self._tick, TICK_SECONDS)

    @property
    def connected(self) -> bool:
        session = self.client.current_session
        socket = session.sock if session and session is self._greeted else None
        return bool(socket and socket.connected)

    def on_event(self, listener: Callable[[Json], None]) -> None:
        """Tell of each event before the next is taken in. Bolt's listeners get them in any order. It must not wait."""

        def tell(_: WebSocketApp, text: str) -> None:
            if '"events_api"' in text and (event := json.loads(text).get("payload", {}).get("event")):
                listener(event)

        self.client.on_message_listeners.append(tell)

    def open(self, url: str) -> None:
        self.client.wss_uri = url
        self.client.connect()
        self.client.current_session_runner.start()
        if not self._opened.wait(OPEN_SECONDS):
            raise SetupError(
                self._refusal
                or "Slack's Web API answers, but its WebSocket does not open. "
                "Allow outgoing wss:// connections in the firewall or proxy."
            )

    def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        # A form's acknowledgement carries its errors, so only its listener can give it.
        clicked = req.type != "events_api" and req.payload.get("type") != "view_submission"
        answer = SocketModeResponse(req.envelope_id)
        deadline = threading.Timer(ACKNOWLEDGE_SECONDS, self._acknowledge, [answer])
        if clicked:
            deadline.start()
        (self._events if req.type == "events_api" else self._clicks).submit(self._dispatch, req, deadline)

    def close(self) -> None:
        self.client.closed = True
        # Wakes the thread that would wait out a second on the empty queue.
        self.client.message_queue.put(None)
        self.client.close()
        self._events.shutdown()
        self._clicks.shutdown()

    def _dispatch(self, request: SocketModeRequest, deadline: threading.Timer) -> None:
        try:
            # The acknowledgement went down with the connection. Slack delivers the event again, as a duplicate.
            with suppress(WebSocketException, ConnectionError):
                super().handle(self.client, request)
        except Exception:
            log.exception("Could not take in a request from Slack.")
        finally:
            deadline.cancel()

    def _acknowledge(self, answer: SocketModeResponse) -> None:
        with suppress(WebSocketException, ConnectionError):
            self.client.send_socket_mode_response(answer)

    def _on_open(self, session: WebSocketApp) -> None:
        self._opened_at = SYSTEM_CLOCK.now()
        if self.client.closed or session is not self.client.current_session:
            # Closed while it was opening. Left open, it would take a share of the events.
            session.close()

    def _on_message(self, session: WebSocketApp, text: str) -> None:
        frame = {} if '"envelope_id"' in text or not text.startswith("{") else json.loads(text)
        if frame.get("type") == "hello":
            self._greeted = session
            self._opened.set()
            log.info("Connected to Slack.")
        elif frame.get("type") == "disconnect":
            self._on_end(session, str(frame.get("reason")))

    def _on_end(self, session: WebSocketApp, reason: str = "") -> None:
        if session is not self.client.current_session or session is self._ended or self.client.closed:
            return
        if session is self._greeted and (not reason or reason in _ROUTINE):
            self._retry = 0
        elif reason:
            self._refusal = f"Slack closed the connection ({reason}).{_MENDS.get(reason, '')}"
            self._back_off(self._refusal)
        else:
            self._back_off("The connection to Slack did not open.")
        self._ended = session

    def _back_off(self, why: str) -> None:
        self._retry = min(2 * self._retry or RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        # Spread, so that processes that were refused together don't come back together.
        self._next_try = time.monotonic() + self._retry * random.uniform(0.8, 1)
        log.warning("%s Trying again in %.0f s.", why, self._retry)

    def _tick(self) -> None:
        if self.client.current_session is self._ended and time.monotonic() >= self._next_try:
            self._reconnect()
        session = self.client.current_session
        if session is not self._started:
            self._started = session
            self._run_session()
        # The adapter pings but never misses the answer: a line that a NAT dropped would still look open.
        if session and (socket := session.sock) and socket.connected:
            silence = session.last_ping_tm - max(session.last_pong_tm, self._opened_at)
            if silence > MISSED_PINGS * self.client.ping_interval:
                socket.abort()  # type: ignore[no-untyped-call]

    def _reconnect(self) -> None:
        try:
            self.client.wss_uri = look_up(self._web, "apps.connections.open", token=self.app_token)["url"]
        except SlackClientError as error:
            self._back_off(f"Slack gave no address for a connection ({cause(error)}).")
        else:
            self.client.connect()
