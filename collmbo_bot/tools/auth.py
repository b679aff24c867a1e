"""What happens when a server turns a request away for its credentials."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

import anyio
import httpx2

from collmbo_bot.core.accounts import ServerAccess, SignInError, SignInNeeded
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Server
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.client import Client, Tokens
from collmbo_bot.oauth.credentials import CredentialManager
from collmbo_bot.oauth.discovery import Challenge
from collmbo_bot.tools.client.request_record import RequestRecord
from collmbo_bot.tools.config import Remote, ServerConfig

log = logging.getLogger(__name__)

# Providers count tokens and lock a client out for wrong secrets, and a server that is down is tried every 3 seconds.
_PAUSE_SECONDS = 30


class SharedAuth:
    """Notes and reports it when a server refuses the key of a connection that everyone uses."""

    def __init__(
        self, server: Server, secrets: Secrets, manager: CredentialManager, on_change: Callable[[], None]
    ) -> None:
        self.secrets = secrets
        self._server, self._manager, self._on_change = server, manager, on_change
        # For admins: it lists its tools, but refuses to run them.
        self.complaint = ""

    async def sign(self, request: httpx2.Request) -> None:
        """The configured headers are all there is."""

    def refused(self, response: httpx2.Response, record: RequestRecord, *, again: bool) -> bool:
        identity, challenge = self._server.identity, Challenge.of(response)
        if identity in self._manager.configs and challenge:
            self._manager.challenges[identity] = challenge
            record.sign_in = True
            self._on_change()
        elif response.status_code == HTTPStatus.UNAUTHORIZED and record.caller and not self.complaint:
            self.complaint = phrase("it refuses calls with HTTP 401. Check its key or token")
            log.error("MCP server %s: %s.", self._server.name, self.complaint)
            self._on_change()
        return False

    def admitted(self) -> None:
        if self.complaint:
            self.complaint = ""
            self._on_change()


class ClientCredentialsAuth(SharedAuth):
    """Renews the token of a shared connection on which the bot signs in as itself.

    Each process gets its own, so none is stored.
    """

    def __init__(
        self,
        server: Server,
        secrets: Secrets,
        manager: CredentialManager,
        on_change: Callable[[], None],
        fetch: Callable[[], Tokens],
    ) -> None:
        super().__init__(server, OwnSecrets(secrets), manager, on_change)
        self._fetch, self._clock = fetch, manager.web.clock
        self._lock = threading.Lock()
        self._tokens = Tokens(access="", renew_at=0)
        self._paused_until = 0.0
        # Why the last request for a token failed.
        self._failure = ""

    async def sign(self, request: httpx2.Request) -> None:
        if (tokens := self._tokens).renew_at is not None and tokens.renew_at < self._clock.now():
            await anyio.to_thread.run_sync(self._renew, tokens.access)
        request.extensions["token"] = token = self._tokens.access
        if token:
            request.headers["Authorization"] = f"Bearer {token}"

    def refused(self, response: httpx2.Response, record: RequestRecord, *, again: bool) -> bool:
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            if again:
                self._pause()
            elif self._renew(response.request.extensions["token"]):
                return True
        if why := self._failure.rstrip("."):
            record.fail(phrase("it gave the bot no token. {why}", why=why), transient=False)
        return super().refused(response, record, again=again)

    def _renew(self, old: str) -> bool:
        """Replace the `old` token, unless another thread has. Return whether there is a new one."""
        with self._lock:
            if self._tokens.access == old and time.monotonic() >= self._paused_until:
                try:
                    tokens = self._fetch()
                    # A call in flight may have the old one.
                    self.secrets.keep_only(tokens.access, old or tokens.access)
                    self._tokens, self._failure = tokens, ""
                except SignInError as error:
                    self._failure = str(error)
                    self._pause()
            return self._tokens.access != old

    def _pause(self) -> None:
        self._paused_until = time.monotonic() + _PAUSE_SECONDS


def shared_auth(
    config: ServerConfig, secrets: Secrets, manager: CredentialManager, on_change: Callable[[], None]
) -> SharedAuth:
    if not ((client := config.client_credentials) and isinstance(endpoint := config.endpoint, Remote)):
        return SharedAuth(config.server, secrets, manager, on_change)
    fetch = partial(Client.own_tokens, manager.web, endpoint.url, dict(endpoint.headers), client)
    return ClientCredentialsAuth(config.server, secrets, manager, on_change, fetch)


class OwnSecrets(Secrets):
    """One person's secrets, over everyone's.

    Only that person's server can echo them. Masking them in colleagues' results too would let anyone
    blank a word out for all by entering it as their key.
    """

    def __init__(self, shared: Secrets) -> None:
        super().__init__()
        self._shared = shared

    def mask(self, text: str) -> str:
        return self._shared.mask(super().mask(text))


class PersonalAuth:
    """Supplies and renews the credentials of one person's connection."""

    def __init__(
        self, credential_manager: CredentialManager, person: str, identity: str, shared: Secrets
    ) -> None:
        self._manager, self._owner = credential_manager, (person, identity)
        self.secrets = OwnSecrets(shared)
        # The server will not so much as list its tools before a new sign-in.
        self.shut = False
        self.access = ServerAccess("", {})

    def renew(self, rejected: ServerAccess | None = None) -> None:
        access = self._manager.access(*self._owner, rejected)
        if access != self.access:
            self.secrets.add(*access.secrets)
            self.access = access

    async def sign(self, request: httpx2.Request) -> None:
        request.extensions["access"] = access = self.access
        if token := access.headers.get("Authorization"):
            request.headers["Authorization"] = token

    def refused(self, response: httpx2.Response, record: RequestRecord, *, again: bool) -> bool:
        sent, challenge = response.request.extensions["access"], Challenge.of(response)
        try:
            if challenge and challenge.step_up:
                record.sign_in = self._manager.step_up(*self._owner, challenge)
                record.fail(
                    phrase("the person's sign-in does not allow this (insufficient_scope)"), transient=False
                )
            elif response.status_code == HTTPStatus.UNAUTHORIZED:
                if not again:
                    self.renew(sent)
                    return True
                self._manager.give_up(*self._owner, sent)
                record.sign_in = True
        except SignInNeeded:
            record.sign_in = True
        except (SignInError, StoreError) as error:
            log.warning("A sign-in could not be renewed: %s", error)
            record.fail(phrase("the sign-in cannot be renewed just now. Try again later"))
        self.shut |= record.sign_in and record.caller is None
        return False
