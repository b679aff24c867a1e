"""People's own connections to personal servers: opened on first use, and closed when idle."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.oauth.credentials import CredentialManager
from collmbo_bot.tools.auth import PersonalAuth
from collmbo_bot.tools.client.connection import RetryDelays, ServerConnection
from collmbo_bot.tools.client.listing import ServerListing
from collmbo_bot.tools.config import Remote, ServerConfig


@dataclass(frozen=True, eq=False)
class UserListing:
    """What a server offers a person. People who are offered the same share one, and so one catalogue."""

    offerings: ServerListing
    down: bool


@dataclass(eq=False)
class UserSession:
    """One sign-in of one person. It remembers the tools while its connection is closed."""

    session: str
    view: UserListing | None = None
    opened: "UserConnection | None" = None
    users: int = 0
    used_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class UserConnection:
    connection: ServerConnection
    auth: PersonalAuth


class UserConnectionPool:
    def __init__(self, credential_manager: CredentialManager, secrets: Secrets, delays: RetryDelays) -> None:
        self._manager, self._secrets = credential_manager, secrets
        # A call tries at once anyway, and many people retrying often would hammer a server that is down.
        self._delays = replace(delays, longest_retry=delays.longest_restart)
        self._pool: dict[tuple[str, str], UserSession] = {}
        self._views: WeakValueDictionary[bytes, UserListing] = WeakValueDictionary()
        self.unreachable = self._shared(ServerListing(), down=True)
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._sweeper = threading.Thread(target=self._sweep, name="mcp-idle", daemon=True)

    def view(self, person: str, config: ServerConfig, session: str) -> UserListing | None:
        """None if they must sign in again. It connects only if their tools are not known."""
        user_session = self._user_session(person, config, session)
        if user_session.view is None or (user_session.view.down and user_session.opened is None):
            with self.connected(person, config, session) as own:
                user_session = self._user_session(person, config, session)
                own.connection.tried.wait(self._delays.first_wait)
            user_session.view = user_session.view or self.unreachable
        return None if (current := user_session.opened) and current.auth.shut else user_session.view

    @contextmanager
    def connected(self, person: str, config: ServerConfig, session: str) -> Iterator[UserConnection]:
        """With credentials that were good a moment ago. Raises SignInError."""
        with self._lock:
            # In one step, or the sweeper might remove the session, and nothing would close its connection.
            user_session = self._user_session(person, config, session)
            user_session.users += 1
            auth = (
                user_session.opened.auth
                if user_session.opened
                else PersonalAuth(self._manager, person, config.server.identity, self._secrets)
            )
        try:
            auth.renew()
            with self._lock:
                own = user_session.opened = user_session.opened or self._open(user_session, config, auth)
            yield own
        finally:
            with self._lock:
                user_session.users -= 1
                user_session.used_at = time.monotonic()

    def disconnect(self, person: str, identity: str) -> None:
        """They are no longer signed in."""
        with self._lock:
            if (user_session := self._pool.get((person, identity))) and not user_session.users:
                _hang_up(self._pool.pop((person, identity)))

    def retire(self, identity: str) -> None:
        """Have everyone's next call to this server connect anew. Calls in flight finish."""
        with self._lock:
            for key in [key for key in self._pool if key[1] == identity]:
                retired = self._pool.pop(key)
                # Under a key that nobody asks for, until the sweeper removes it.
                self._pool[f"retired {id(retired)}", ""] = retired
                if retired.opened and not retired.users:
                    _hang_up(retired)

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            connections = [user_session.opened for user_session in self._pool.values() if user_session.opened]
        for own in connections:
            own.connection.stop()
        for own in connections:
            own.connection.join()

    def _user_session(self, person: str, config: ServerConfig, session: str) -> UserSession:
        key = (person, config.server.identity)
        with self._lock:
            user_session = self._pool.get(key)
            if user_session and user_session.session == session:
                return user_session
            if user_session:
                # Calls in flight keep the old connection until they end.
                self._pool[f"{person} {user_session.session}", key[1]] = user_session
            self._pool[key] = UserSession(session)
            if not self._sweeper.ident:
                self._sweeper.start()
            return self._pool[key]

    def _open(self, user_session: UserSession, config: ServerConfig, auth: PersonalAuth) -> UserConnection:
        def on_change() -> None:
            now = connection.status
            known = user_session.view.offerings if user_session.view and now.state != "up" else now.offerings
            user_session.view = self._shared(known, down=now.state != "up")

        transport = config.endpoint.transport if isinstance(config.endpoint, Remote) else "auto"
        own = replace(config, endpoint=Remote(auth.access.url, auth.access.headers, transport))
        connection = ServerConnection(own, auth.secrets, self._delays, on_change, auth)
        if self._closing.is_set():
            connection.stop()
        connection.start()
        return UserConnection(connection, auth)

    def _shared(self, offerings: ServerListing, *, down: bool) -> UserListing:
        digest = hashlib.sha256(ascii((offerings, down)).encode()).digest()
        return self._views.setdefault(digest, UserListing(offerings, down))

    def _sweep(self) -> None:
        while not self._closing.wait(self._delays.idle / 4):
            with self._lock:
                for key, user_session in list(self._pool.items()):
                    idle = 0.0 if user_session.users else time.monotonic() - user_session.used_at
                    if idle > self._delays.idle:
                        _hang_up(user_session)
                    if idle > self._delays.remember:
                        _hang_up(self._pool.pop(key))


def _hang_up(user_session: UserSession) -> None:
    if user_session.opened:
        user_session.opened.connection.stop()
        if user_session.opened.auth.shut:
            user_session.view = None
        user_session.opened = None
