"""A TCP relay on loopback that adds a network's delay."""

import asyncio
from collections import deque
from dataclasses import dataclass


@dataclass(frozen=True)
class Network:
    round_trip: float
    # What TCP and TLS handshakes add to a new connection.
    handshake: float


async def relay(port, network):
    """A listening server whose connections lead to `port`."""
    return await asyncio.get_running_loop().create_server(
        lambda: _Accepted(port, network), "127.0.0.1", 0, backlog=2048
    )


class _End(asyncio.Protocol):
    """One side of a relayed connection. What it receives leaves the other side later, in order."""

    def __init__(self, delay):
        self.other = self.transport = None
        self._loop = asyncio.get_running_loop()
        self._delay, self._open_at = delay, 0
        self._under_way = deque()

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self._under_way.append((max(self._loop.time(), self._open_at) + self._delay, data))
        if len(self._under_way) == 1 and self.other:
            self._deliver()

    def connection_lost(self, error):
        self.data_received(None)

    def _deliver(self):
        target = self.other.transport
        while self._under_way and self._under_way[0][0] <= self._loop.time():
            _, data = self._under_way.popleft()
            if data is None:
                target.close()
            elif not target.is_closing():
                target.write(data)
        if self._under_way:
            self._loop.call_at(self._under_way[0][0], self._deliver)


class _Accepted(_End):
    def __init__(self, port, network):
        super().__init__(network.round_trip / 2)
        self._open_at = self._loop.time() + network.handshake
        self._connecting = self._loop.create_task(self._connect(port))

    async def _connect(self, port):
        far = _End(self._delay)
        far.other = self
        await self._loop.create_connection(lambda: far, "127.0.0.1", port)
        self.other = far
        self._deliver()
