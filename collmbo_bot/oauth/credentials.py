"""Each person's credentials for each personal server, kept fresh."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING

from mcp.client.auth.utils import union_scopes

from collmbo_bot.core.accounts import ServerAccess, SignInError, SignInNeeded
from collmbo_bot.core.errors import StoreError
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.client import Client, Tokens
from collmbo_bot.oauth.config import SignInConfig, filled, filled_url
from collmbo_bot.oauth.discovery import Challenge, Record
from collmbo_bot.oauth.http_client import OAuthHttpClient

if TYPE_CHECKING:
    from collmbo_bot.store.accounts import CredentialStore, StoredCredential

log = logging.getLogger(__name__)

EPHEMERAL_DATABASE = phrase(
    "Sign-ins are off, because this bot's database is lost at each deploy, and with it the means "
    "to revoke them. Ask an admin to set DATABASE_URL to PostgreSQL."
)
# Longer than a refresh can take, so that a claim runs out only when its process has died.
_CLAIM_SECONDS = 120
_SHORTEST_KEY = 16
_WAIT_SECONDS = 25
_POLL_SECONDS = 0.05


class Credential(Record):
    """What one person has for one server: the values that they entered, and their tokens."""

    values: dict[str, str] = {}  # noqa: RUF012
    client: Client | None = None
    tokens: Tokens | None = None
    # What the server last asked this person for.
    challenge: Challenge | None = None


class CredentialManager:
    """Hands out people's credentials, and refreshes and revokes them.

    The store is the truth, and is read at each use, so a change holds in every process at once.
    """

    def __init__(
        self,
        servers: Iterable[SignInConfig],
        store: Callable[[], CredentialStore],
        web: OAuthHttpClient,
        refusal: str = "",
    ) -> None:
        """`refusal` is why nobody may sign in here, if so."""
        self.store, self.web, self.refusal = store, web, refusal
        # Servers that have asked for OAuth, and how.
        self.challenges: dict[str, Challenge] = {}
        self.configure(servers)

    def configure(self, servers: Iterable[SignInConfig]) -> None:
        self.configs = {config.server.identity: config for config in servers}
        for identity in self.challenges.keys() - self.configs.keys():
            del self.challenges[identity]

    def is_personal(self, identity: str) -> bool:
        return identity in self.challenges or (identity in self.configs and self.configs[identity].declared)

    def config_of(self, identity: str) -> SignInConfig:
        if identity not in self.configs:
            raise SignInNeeded(phrase("This server is no longer configured as a personal one."))
        return self.configs[identity]

    def saved(self, person: str, identity: str) -> Credential:
        stored = self.store().get(person, identity)
        return Credential.model_validate_json(stored.secret) if stored else Credential()

    def keys_of(self, people: Collection[str]) -> dict[str, frozenset[str]]:
        """Return people's own keys and tokens. A short value or an e-mail address only names an account."""
        keys: dict[str, frozenset[str]] = {}
        if people and any(map(self.is_personal, list(self.configs))):
            for person, secret in self.store().secrets_of(people):
                credential = Credential.model_validate_json(secret)
                values = (*credential.values.values(), *_held(credential))
                long = {each for each in values if len(each) >= _SHORTEST_KEY and "@" not in each}
                keys[person] = keys.get(person, frozenset()) | long
        return keys

    def access(self, person: str, identity: str, rejected: ServerAccess | None = None) -> ServerAccess:
        config, deadline = self.config_of(identity), time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            stored = self.store().get(person, identity)
            if not stored or not stored.session:
                raise SignInNeeded(
                    phrase("You are not signed in to {server}. Connect it first.", server=config.server.name)
                )
            credential = Credential.model_validate_json(stored.secret)
            access, tokens = _access(config, credential), credential.tokens
            due = tokens and tokens.refresh and tokens.renew_at and tokens.renew_at < self.web.clock.now()
            if access != rejected and not due:
                return access
            if not (credential.client and tokens and tokens.refresh):
                self._mark_lapsed(stored, credential)
            elif not self.store().claim(stored, _CLAIM_SECONDS):
                time.sleep(_POLL_SECONDS)
            elif renewed := self._refresh(stored, credential, credential.client, tokens):
                return _access(config, renewed)
        raise SignInError(
            phrase(
                "Your sign-in to {server} is being renewed. Try again in two minutes.",
                server=config.server.name,
            )
        )

    def give_up(self, person: str, identity: str, rejected: ServerAccess) -> None:
        """The server refuses even a new token, so more refreshing would be a loop."""
        if stored := self.store().get(person, identity):
            credential = Credential.model_validate_json(stored.secret)
            is_current = _access(self.config_of(identity), credential) == rejected
            if is_current and self._mark_lapsed(stored, credential):
                self._revoke(credential)

    def step_up(self, person: str, identity: str, challenge: Challenge) -> bool:
        """Note the scope for the next sign-in. False if a sign-in can't help, since they have it already."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while (stored := self.store().get(person, identity)) and time.monotonic() < deadline:
            credential = Credential.model_validate_json(stored.secret)
            granted = credential.tokens.scope if credential.tokens else None
            if not credential.tokens or set((challenge.scope or "").split()) <= set((granted or "").split()):
                return False
            asked = credential.challenge.scope if credential.challenge else granted
            wider = challenge.model_copy(update={"scope": union_scopes(asked, challenge.scope)})
            noted = credential.model_copy(update={"challenge": wider})
            # Under the claim, or a refresh in flight would lose its new token.
            if self.store().claim(stored, _CLAIM_SECONDS) and self.store().change(stored, noted.packed()):
                break
            time.sleep(_POLL_SECONDS)
        return True

    def connect(self, person: str, identity: str, new: Credential) -> None:
        """Takes the place of their last sign-in, whose tokens are revoked."""
        old = self.saved(person, identity)
        self.store().put(person, identity, new.model_copy(update={"challenge": old.challenge}).packed())
        self._revoke_unless_shared(old, new)

    def abandon(self, person: str, identity: str, unused: Credential) -> None:
        """Revokes the tokens of a sign-in that was never finished."""
        self._revoke_unless_shared(unused, self.saved(person, identity))

    def disconnect(self, person: str, identity: str) -> bool:
        secret = self.store().take(person, identity)
        return bool(secret and self._revoke(Credential.model_validate_json(secret)))

    def _revoke_unless_shared(self, gone: Credential, in_use: Credential) -> None:
        # A server may answer a second consent with the tokens of the first.
        if not _held(gone) & _held(in_use):
            self._revoke(gone)

    def _revoke(self, gone: Credential) -> bool:
        return bool(gone.client and gone.tokens and gone.client.revoke(self.web, gone.tokens))

    def _refresh(
        self, stored: StoredCredential, credential: Credential, client: Client, tokens: Tokens
    ) -> Credential | None:
        config = self.config_of(stored.identity)
        if (oauth := config.oauth) and oauth.client_secret and oauth.client_id == client.id:
            # Secrets expire, Entra ID's within two years. A new one must not sign everyone out.
            client = client.model_copy(update={"secret": filled(oauth.client_secret, credential.values)})
        try:
            fresh = client.refresh(self.web, tokens)
        except SignInNeeded as refusal:
            log.info("A sign-in to %s has ended. %s", config.server.name, refusal)
            self._mark_lapsed(stored, credential)
            return None
        except SignInError:
            self.store().change(stored, stored.secret)
            raise
        renewed = credential.model_copy(update={"client": client, "tokens": fresh})
        if self._save(stored, renewed):
            return renewed
        if self.store().sessions(stored.person).get(stored.identity) != stored.session:
            # They disconnected or signed in again meanwhile, and revoked only the tokens that these replace.
            client.revoke(self.web, fresh)
        return None

    def _save(self, stored: StoredCredential, renewed: Credential) -> bool:
        """The old refresh token is spent, so this is worth waiting out a short outage for."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                return self.store().change(stored, renewed.packed())
            except StoreError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(10 * _POLL_SECONDS)

    def _mark_lapsed(self, stored: StoredCredential, credential: Credential) -> bool:
        # Some servers end the new grant when the old is revoked. Were a wider scope forgotten then, no sign-in
        # would ever keep it.
        asked, tokens = credential.challenge, credential.tokens
        granted = asked.model_copy(update={"scope": tokens.scope}) if asked and tokens else None
        # A client ID outlives its tokens. A key that was refused is of no more use.
        left = Credential(values=credential.values if credential.client else {}, challenge=granted)
        return self.store().change(stored, left.packed(), lapsed=True)


def _held(credential: Credential) -> set[str]:
    tokens = credential.tokens
    return {tokens.access, tokens.refresh or tokens.access} if tokens else set()


def _access(config: SignInConfig, credential: Credential) -> ServerAccess:
    values, headers = credential.values, config.headers_with(credential.values)
    if credential.tokens:
        headers["Authorization"] = f"Bearer {credential.tokens.access}"
    secrets = (*values.values(), *sorted(_held(credential)))
    return ServerAccess(filled_url(config.url, values), headers, secrets, filled_url(config.events, values))
