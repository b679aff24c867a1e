"""The Socket Mode connection: Bolt's websocket-client adapter, made quick to open, reopen and close."""

import logging
import threading
import time
from contextlib import suppress

from slack_bolt import App
from slack_bolt.adapter.socket_mode.websocket_client import SocketModeHandler
from slack_sdk.socket_mode.interval_runner import IntervalRunner
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.websocket_client import SocketModeClient
from websocket import WebSocketApp, WebSocketException

from collmbo_bot.settings import SetupError
from collmbo_bot.slack.client import SlackClient

log = logging.getLogger(__name__)

OPEN_SECONDS = 15
TICK_SECONDS = 0.05
RETRY_SECONDS = 2
PING_SECONDS = 10
MISSED_PINGS = 3
WORKERS = 16


class Connection(SocketModeHandler):
    def __init__(self, app: App, app_token: str, client: SlackClient, ping: float = PING_SECONDS) -> None:
        super().__init__(app, app_token, web_client=client, ping_interval=ping, concurrency=WORKERS)
        self._opened = threading.Event()
        self._opened_at = self._next_try = 0.0
        self._started: WebSocketApp | None = None
        socket = self.client
        socket.on_open_listeners.append(self._on_open)
        socket.on_close_listeners.append(self._keep_connected)
        socket.current_app_monitor.interval_seconds = 2 * RETRY_SECONDS
        # The adapter's monitor would take a first connection that is still opening for a lost one.
        socket.default_auto_reconnect_enabled = socket.auto_reconnect_enabled = False
        # It looks for a new connection to run twice a second: a wait at start and after every refresh.
        self._run_session = socket.current_session_runner.target
        socket.current_session_runner.shutdown()  # type: ignore[no-untyped-call]
        socket.current_session_runner = IntervalRunner(self._tick, TICK_SECONDS)

    @property
    def connected(self) -> bool:
        socket = self.client.current_session and self.client.current_session.sock
        return bool(socket and socket.connected)

    def open(self, url: str) -> None:
        self.client.wss_uri = url
        self.client.connect()
        self.client.current_session_runner.start()
        if not self._opened.wait(OPEN_SECONDS):
            raise SetupError(
                "Slack's Web API answers, but its WebSocket does not open. "
                "Allow outgoing wss:// connections in the firewall or proxy."
            )

    def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        # The acknowledgement went down with the connection. Slack delivers the event again, as a duplicate.
        with suppress(WebSocketException, ConnectionError):
            super().handle(client, req)

    def close(self) -> None:
        self.client.closed = True
        # Wakes the thread that would wait out a second on the empty queue.
        self.client.message_queue.put(None)
        self.client.close()

    def _on_open(self, session: WebSocketApp) -> None:
        if self.client.closed or session is not self.client.current_session:
            # Replaced while it was opening. Left open, it would take a share of the events.
            session.close()
            return
        self._keep_connected(session)
        self._opened_at, self._next_try = time.time(), 0.0
        self._opened.set()
        log.info("Connected to Slack.")

    def _keep_connected(self, _: WebSocketApp) -> None:
        socket = self.client
        socket.default_auto_reconnect_enabled = socket.auto_reconnect_enabled = not socket.closed

    def _tick(self) -> None:
        session = self.client.current_session
        # An address works once, and after a try that failed the next one waits.
        if session is not self._started and time.monotonic() >= self._next_try:
            self._started, self._next_try = session, time.monotonic() + RETRY_SECONDS
            self._run_session()
        # The adapter pings but never misses the answer: a line that a NAT dropped would still look open.
        if session and (socket := session.sock) and socket.connected:
            silence = session.last_ping_tm - max(session.last_pong_tm, self._opened_at)
            if silence > MISSED_PINGS * self.client.ping_interval:
                socket.abort()  # type: ignore[no-untyped-call]
