"""The Socket Mode connection: Bolt's websocket-client adapter, with our own timing of reconnections."""

from __future__ import annotations

import json
import logging
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from slack_bolt import App
from slack_bolt.adapter.socket_mode.internals import run_bolt_app, send_response
from slack_bolt.adapter.socket_mode.websocket_client import SocketModeHandler
from slack_sdk.errors import SlackClientError
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from websocket import WebSocketApp, WebSocketException, _abnf

from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.translation import speak
from collmbo_bot.settings import SetupError
from collmbo_bot.slack.actions import slow_forms
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import cause, look_up

log = logging.getLogger(__name__)

OPEN_SECONDS = 15
# The wait after a connection that Slack did not accept. It doubles each time.
RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 15
PING_SECONDS = 10
MISSED_PINGS = 3
EVENT_WORKERS = 16
# A click that waited for a thread would lose its three seconds for opening a modal.
CLICK_WORKERS = 200
# Slack shows an error for a click or a form that is not acknowledged within three seconds.
CLICK_SECONDS, FORM_SECONDS = 1.5, 2.0

_ROUTINE = {"refresh_requested", "warning"}
_ADVICE = {
    "too_many_websockets": " An app may have ten connections. Stop other processes that use SLACK_APP_TOKEN.",
    "link_disabled": " Turn Socket Mode on in the app's settings.",
}

# websocket-client checks each byte in Python before it decodes a frame, which checks them again. Slack's SDK does
# not pass on the option that skips this.
_abnf.validate_utf8 = lambda utfbytes: True  # type: ignore[attr-defined]


class SocketConnection(SocketModeHandler):
    """Hands Slack's requests to Bolt, and connects again whenever the connection ends."""

    def __init__(
        self,
        app: App,
        app_token: str,
        client: SlackClient,
        ping: float = PING_SECONDS,
        on_event: Callable[[Json], None] = lambda _: None,
        language: Callable[[str], str] = lambda _: "en",
    ) -> None:
        """`on_event` hears of events in the order of their arrival, unlike Bolt's listeners.

        `language` gives a person's. Neither may wait.
        """
        super().__init__(app, app_token, web_client=client, ping_interval=ping)
        self._web, self._on_event, self._language = client, on_event, language
        # Apart, so that no click waits behind a burst of messages.
        self._events = ThreadPoolExecutor(EVENT_WORKERS, thread_name_prefix="slack-event")
        self._clicks = ThreadPoolExecutor(CLICK_WORKERS, thread_name_prefix="slack-click")
        # Slack has greeted a connection; the latest one has ended; no other is wanted.
        self._opened, self._ended, self._closed = threading.Event(), threading.Event(), threading.Event()
        self._opened_at = self._retry = 0.0
        self._refusal = ""
        self._greeted: WebSocketApp | None = None
        socket = self.client
        socket.on_open_listeners.append(self._on_open)
        socket.on_message_listeners.append(self._on_message)
        socket.on_close_listeners.append(self._on_end)
        # The adapter would reconnect at once whatever Slack's reason, many times a second.
        socket.default_auto_reconnect_enabled = socket.auto_reconnect_enabled = False
        socket.enqueue_message = lambda message: None  # type: ignore[method-assign]
        # It looks for a new connection to run twice a second: a wait at start and after every refresh.
        self._run_session = socket.current_session_runner.target
        socket.current_session_runner.shutdown()  # type: ignore[no-untyped-call]

    @property
    def connected(self) -> bool:
        session = self.client.current_session
        socket = session.sock if session and session is self._greeted else None
        return bool(socket and socket.connected)

    def open(self, url: str) -> None:
        """Return once Slack has greeted the connection. Raises SetupError."""
        self._connect(url)
        threading.Thread(target=self._keep_connected, name="slack-connection", daemon=True).start()
        if not self._opened.wait(OPEN_SECONDS):
            raise SetupError(
                self._refusal
                or "Slack's Web API answers, but its WebSocket does not open. "
                "Allow outgoing wss:// connections in the firewall or proxy."
            )

    def close(self) -> None:
        self.client.closed = True
        self._closed.set()
        self._ended.set()
        # Wakes the thread that would wait out a second on the empty queue.
        self.client.message_queue.put(None)
        self.client.close()
        self._events.shutdown()
        self._clicks.shutdown()

    def _take(self, request: SocketModeRequest) -> None:
        if request.type == "events_api":
            try:
                self._on_event(request.payload.get("event") or {})
            finally:
                self._events.submit(_logged, self.handle, self.client, request)
            return
        # Whoever takes it acknowledges the request: its listener, or else the timer.
        first = threading.Lock()
        seconds = FORM_SECONDS if _form_in(request) else CLICK_SECONDS
        timer = threading.Timer(seconds, _logged, [self._acknowledge_early, request, first])
        timer.start()
        self._clicks.submit(_logged, self._answer, request, first).add_done_callback(lambda _: timer.cancel())

    def _answer(self, request: SocketModeRequest, first: threading.Lock) -> None:
        response = run_bolt_app(self.app, request)
        if first.acquire(blocking=False):
            send_response(self.client, request, response, SYSTEM_CLOCK.now())
        elif form := _form_in(request):
            # The acknowledgement would overwrite an update that came before it.
            time.sleep(1)
            self._web.views_update(view_id=form["id"], view=slow_forms.outcome(form, response))

    def _acknowledge_early(self, request: SocketModeRequest, first: threading.Lock) -> None:
        if first.acquire(blocking=False):
            # Bolt's middleware has set the language only on the listener's thread.
            speak(lambda: self._language(request.payload["user"]["id"]))
            form = _form_in(request)
            answer = form and {"response_action": "update", "view": slow_forms.waiting(form)}
            self.client.send_socket_mode_response(SocketModeResponse(request.envelope_id, answer))

    def _on_open(self, session: WebSocketApp) -> None:
        self._opened_at = SYSTEM_CLOCK.now()
        if self.client.closed or session is not self.client.current_session:
            # Closed while it was opening. Left open, it would take a share of the events.
            session.close()

    def _on_message(self, session: WebSocketApp, text: str) -> None:
        frame = json.loads(text) if text.startswith("{") else {}
        if request := SocketModeRequest.from_dict(frame):
            self._take(request)
        elif frame.get("type") == "hello":
            self._greeted = session
            self._opened.set()
            log.info("Connected to Slack.")
        elif frame.get("type") == "disconnect":
            self._on_end(session, str(frame.get("reason")))

    def _on_end(self, session: WebSocketApp, reason: str = "") -> None:
        if session is not self.client.current_session or self._ended.is_set():
            return
        if session is self._greeted and (not reason or reason in _ROUTINE):
            self._retry = 0
        elif reason:
            self._refusal = f"Slack closed the connection ({reason}).{_ADVICE.get(reason, '')}"
            self._back_off(self._refusal)
        else:
            self._back_off("The connection to Slack did not open.")
        self._ended.set()

    def _back_off(self, why: str) -> None:
        self._retry = min(2 * self._retry or RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        log.warning("%s Trying again in %.0f s.", why, self._retry)

    def _keep_connected(self) -> None:
        while not self._closed.is_set():
            if not self._ended.wait(self.client.ping_interval):
                self._drop_if_silent()
            # Spread, so that processes that were refused together don't come back together.
            elif not self._closed.wait(self._retry * random.uniform(0.8, 1)):
                self._reconnect()

    def _drop_if_silent(self) -> None:
        """The adapter pings but never misses the answer: a line that a NAT dropped would still look open."""
        session = self.client.current_session
        if session and session is not self._greeted:
            # Nor does it limit the wait for a connection to open.
            if SYSTEM_CLOCK.now() - self._opened_at > OPEN_SECONDS:
                self._on_end(session)
        elif session and (socket := session.sock) and socket.connected:
            silence = session.last_ping_tm - max(session.last_pong_tm, self._opened_at)
            if silence > MISSED_PINGS * self.client.ping_interval:
                with suppress(OSError):
                    socket.abort()  # type: ignore[no-untyped-call]

    def _reconnect(self) -> None:
        try:
            url = look_up(self._web, "apps.connections.open", token=self.app_token)["url"]
        except SlackClientError as error:
            self._back_off(f"Slack gave no address for a connection ({cause(error)}).")
        else:
            self._connect(url)

    def _connect(self, url: str) -> None:
        self.client.wss_uri, self._opened_at = url, SYSTEM_CLOCK.now()
        self.client.connect()
        self._ended.clear()
        self._run_session()


def _form_in(request: SocketModeRequest) -> Json | None:
    return request.payload["view"] if request.payload.get("type") == "view_submission" else None


def _logged(work: Callable[..., None], *arguments: Any) -> None:
    try:
        # The acknowledgement went down with the connection. Slack delivers an event again, as a duplicate.
        with suppress(WebSocketException, ConnectionError):
            work(*arguments)
    except SlackClientError as error:
        log.warning("Could not answer a request from Slack: %s", cause(error))
    except Exception:
        log.exception("Could not take in a request from Slack.")
