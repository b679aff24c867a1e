"""Socket Mode: connections, envelopes, acknowledgements and redelivery."""

import asyncio
import contextlib
import json
import uuid
from dataclasses import dataclass

from aiohttp import WSMsgType, web

from tests.fakes.slack.directory import APP_ID

MAX_RETRIES = 3
REFRESH_GRACE = 10


@dataclass(eq=False)
class Delivery:
    kind: str
    payload: dict
    on_ack: object = None
    attempts: int = 0
    acknowledged: bool = False
    response: dict | None = None


class Sockets:
    def __init__(self, slack):
        self.slack = slack
        self.open = {}  # Each socket that gets envelopes, with its transport.
        self.opened = 0
        self.pending = set()
        self._envelopes = {}
        self._tickets = set()
        self._tasks = set()
        self._turn = 0

    def new_url(self):
        self._tickets.add(ticket := uuid.uuid4().hex)
        return f"ws{self.slack.base_url.removeprefix('http')}/link/?ticket={ticket}&app_id={APP_ID}"

    async def serve(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        if len(self.open) >= self.slack.max_connections:
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
            await socket.close()
            return socket
        try:
            with self.slack.changing():
                self.open[socket] = request.transport
                self.opened += 1
            hello = {
                "type": "hello",
                "num_connections": len(self.open),
                "connection_info": {"app_id": APP_ID},
            }
            await socket.send_json(hello)
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    self._acknowledge(frame.json())
        finally:
            with self.slack.changing():
                self.open.pop(socket, None)
        return socket

    def send(self, kind, payload, on_ack=None):
        delivery = Delivery(kind, payload, on_ack)
        self.pending.add(delivery)
        self.slack.loop.call_soon_threadsafe(self._attempt, delivery)
        return delivery

    def _attempt(self, delivery):
        envelope_id, is_event = str(uuid.uuid4()), delivery.kind == "events_api"
        envelope = {"envelope_id": envelope_id, "type": delivery.kind, "payload": delivery.payload}
        envelope["accepts_response_payload"] = not is_event
        if is_event:
            envelope |= {
                "retry_attempt": delivery.attempts,
                "retry_reason": "timeout" if delivery.attempts else "",
            }
        self._envelopes[envelope_id] = delivery
        if self.open:
            delivery.attempts += 1
            self._turn += 1
            self._write(list(self.open)[self._turn % len(self.open)], envelope)
        wait = self.slack.redeliver_after if is_event else self.slack.trigger_ttl
        self.slack.loop.call_later(wait, self._time_out, envelope_id)

    def _time_out(self, envelope_id):
        delivery = self._envelopes.pop(envelope_id, None)
        if delivery is None:
            return
        # Only events come again. For a click or a command, the person sees an error.
        # Slack spreads its retries over minutes, so an event outlasts a restart of the app.
        if delivery.kind == "events_api" and delivery.attempts <= MAX_RETRIES:
            self._attempt(delivery)
        else:
            with self.slack.changing():
                self.pending.discard(delivery)
                self.slack.unacknowledged.append(delivery.payload)

    def _acknowledge(self, ack):
        if delivery := self._envelopes.pop(ack.get("envelope_id"), None):
            with self.slack.changing():
                self.pending.discard(delivery)
                delivery.acknowledged, delivery.response = True, ack.get("payload")
                if delivery.on_ack and delivery.response:
                    delivery.on_ack(delivery.response)

    def _write(self, socket, frame):
        async def write():
            with contextlib.suppress(ConnectionError):
                await socket.send_str(json.dumps(frame))

        self._tasks.add(task := asyncio.create_task(write()))
        task.add_done_callback(self._tasks.discard)

    async def disconnect(self, reason=None):
        """With a reason, ask the app to reconnect; with none, cut the line."""
        with self.slack.changing():
            leaving, self.open = self.open, {}
        for socket, transport in leaving.items():
            if reason:
                self._write(socket, {"type": "disconnect", "reason": reason})
                self.slack.loop.call_later(REFRESH_GRACE, transport.abort)
            else:
                transport.abort()
