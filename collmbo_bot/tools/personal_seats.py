"""People's own connections to personal servers: opened on first use, and closed when idle."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.oauth.keyring import Keyring
from collmbo_bot.tools.auth import PersonalAuth
from collmbo_bot.tools.client.connection import Connection, Pace
from collmbo_bot.tools.client.offerings import Offerings
from collmbo_bot.tools.config import Remote, ServerConfig


@dataclass(frozen=True, eq=False)
class View:
    """What a server offers a person. People who are offered the same share one, and so one catalogue."""

    offerings: Offerings
    down: bool


@dataclass(eq=False)
class Seat:
    """One sign-in of one person. It remembers the tools while its connection is closed."""

    session: str
    view: View | None = None
    line: "Line | None" = None
    users: int = 0
    used_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Line:
    connection: Connection
    auth: PersonalAuth


class Seats:
    def __init__(self, keyring: Keyring, secrets: Secrets, pace: Pace) -> None:
        self._keyring, self._secrets = keyring, secrets
        # A call tries at once anyway, and many people retrying often would hammer a server that is down.
        self._pace = replace(pace, longest_retry=pace.longest_restart)
        self._seats: dict[tuple[str, str], Seat] = {}
        self._views: WeakValueDictionary[bytes, View] = WeakValueDictionary()
        self.unreachable = self._shared(Offerings(), down=True)
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._sweeper = threading.Thread(target=self._sweep, name="mcp-idle", daemon=True)

    def view(self, person: str, config: ServerConfig, session: str) -> View | None:
        """None if they must sign in again. It connects only if their tools are not known."""
        seat = self._seat(person, config, session)
        if seat.view is None or (seat.view.down and seat.line is None):
            with self.line(person, config, session) as line:
                seat = self._seat(person, config, session)
                line.connection.tried.wait(self._pace.first_wait)
            seat.view = seat.view or self.unreachable
        return None if (line_now := seat.line) and line_now.auth.shut else seat.view

    @contextmanager
    def line(self, person: str, config: ServerConfig, session: str) -> Iterator[Line]:
        """With credentials that were good a moment ago. Raises SignInError."""
        with self._lock:
            # In one step, or the sweeper might remove the seat, and nothing would close its connection.
            seat = self._seat(person, config, session)
            seat.users += 1
            auth = (
                seat.line.auth
                if seat.line
                else PersonalAuth(self._keyring, person, config.server.identity, self._secrets)
            )
        try:
            auth.renew()
            with self._lock:
                line = seat.line = seat.line or self._open(seat, config, auth)
            yield line
        finally:
            with self._lock:
                seat.users -= 1
                seat.used_at = time.monotonic()

    def vacate(self, person: str, identity: str) -> None:
        """They are no longer signed in."""
        with self._lock:
            if (seat := self._seats.get((person, identity))) and not seat.users:
                _hang_up(self._seats.pop((person, identity)))

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            lines = [seat.line for seat in self._seats.values() if seat.line]
        for line in lines:
            line.connection.stop()
        for line in lines:
            line.connection.join()

    def _seat(self, person: str, config: ServerConfig, session: str) -> Seat:
        key = (person, config.server.identity)
        with self._lock:
            seat = self._seats.get(key)
            if seat and seat.session == session:
                return seat
            if seat:
                # Calls in flight keep the old connection until they end.
                self._seats[f"{person} {seat.session}", key[1]] = seat
            self._seats[key] = Seat(session)
            if not self._sweeper.ident:
                self._sweeper.start()
            return self._seats[key]

    def _open(self, seat: Seat, config: ServerConfig, auth: PersonalAuth) -> Line:
        def on_change() -> None:
            now = connection.condition
            known = seat.view.offerings if seat.view and now.state != "up" else now.offerings
            seat.view = self._shared(known, down=now.state != "up")

        transport = config.endpoint.transport if isinstance(config.endpoint, Remote) else "auto"
        own = replace(config, endpoint=Remote(auth.access.url, auth.access.headers, transport))
        connection = Connection(own, auth.secrets, self._pace, on_change, auth)
        if self._closing.is_set():
            connection.stop()
        connection.start()
        return Line(connection, auth)

    def _shared(self, offerings: Offerings, *, down: bool) -> View:
        digest = hashlib.sha256(ascii((offerings, down)).encode()).digest()
        return self._views.setdefault(digest, View(offerings, down))

    def _sweep(self) -> None:
        while not self._closing.wait(self._pace.idle / 4):
            with self._lock:
                for key, seat in list(self._seats.items()):
                    idle = 0.0 if seat.users else time.monotonic() - seat.used_at
                    if idle > self._pace.idle:
                        _hang_up(seat)
                    if idle > self._pace.remember:
                        _hang_up(self._seats.pop(key))


def _hang_up(seat: Seat) -> None:
    if seat.line:
        seat.line.connection.stop()
        if seat.line.auth.shut:
            seat.view = None
        seat.line = None
