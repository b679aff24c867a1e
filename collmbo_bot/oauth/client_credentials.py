"""The token with which the bot itself, and so everyone, reaches a shared server."""

import threading
import time

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.oauth.client import Client, Tokens
from collmbo_bot.oauth.config import ClientConfig
from collmbo_bot.oauth.discovery import Challenge, discover
from collmbo_bot.oauth.http_client import OAuthHttpClient

# Providers count tokens and lock a client out for wrong secrets, and a server that is down is tried every 3 seconds.
_PAUSE_SECONDS = 30


class ClientCredentials:
    """Keeps one token in memory. Each process gets its own, so none is stored."""

    def __init__(self, web: OAuthHttpClient, url: str, headers: dict[str, str], config: ClientConfig) -> None:
        self._web, self._url, self._headers, self._config = web, url, headers, config
        self._lock = threading.Lock()
        self._tokens = Tokens(access="", renew_at=0)
        self._paused_until = 0.0
        # The token, and the one before it, which a call in flight may have.
        self.recent: tuple[str, ...] = ()
        # Why the last request for a token failed.
        self.failure = ""

    @property
    def token(self) -> str:
        return self._tokens.access

    @property
    def due(self) -> bool:
        return self._tokens.renew_at is not None and self._tokens.renew_at < self._web.clock.now()

    def renew(self, old: str) -> bool:
        """Replace the `old` token, unless another thread has. Return whether there is a new one."""
        with self._lock:
            if self.token == old and time.monotonic() >= self._paused_until:
                try:
                    tokens = self._fetch()
                    self.recent = (*self.recent[-1:], tokens.access)
                    self._tokens, self.failure = tokens, ""
                except SignInError as error:
                    self.failure = str(error)
                    self.pause()
            return self.token != old

    def pause(self) -> None:
        self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def _fetch(self) -> Tokens:
        web, config = self._web, self._config
        challenge = Challenge.of(web.probe(self._url, self._headers)) or Challenge()
        authority, scope = discover(web, self._url, challenge, config)
        client = Client.given(authority, config.client_id, config.client_secret, config.method)
        return client.own_tokens(web, scope, config.parameters)
