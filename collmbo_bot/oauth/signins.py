"""A sign-in from its link to its credential.

It ends only when the person who asked brings back what the browser that consented was given: the address, or the
code on our page. So a link that is passed on connects nobody's account to its sender.
"""

import html
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from secrets import compare_digest, randbelow, token_urlsafe
from urllib.parse import parse_qsl

from mcp.client.auth import OAuthFlowError, PKCEParameters
from mcp.client.auth import utils as sdk

from collmbo_bot.core.accounts import Account, ServerAccess, SignInError, SignInLink
from collmbo_bot.core.tools import Server
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.callback_site import CallbackSite
from collmbo_bot.oauth.client import (
    Client,
    RedirectRefused,
    Tokens,
    error_code,
    explained,
    method_to_register,
)
from collmbo_bot.oauth.config import ClientConfig, SignInConfig, filled, filled_url
from collmbo_bot.oauth.credentials import Credential, CredentialManager
from collmbo_bot.oauth.discovery import AuthorizationServer, Challenge, Record, discover
from collmbo_bot.store.accounts import AttemptStore
from collmbo_bot.text import normalized

log = logging.getLogger(__name__)

LINK_SECONDS = 600
MOST_GUESSES = 5
_DIGITS = 8
_LONGEST_PROOF = 20_000

_AGAIN = phrase("Start the sign-in again for a new link.")
_STALE = phrase("This sign-in link has expired, or was already used. {again}", again=_AGAIN)
_UNREADABLE = phrase(
    "That is not what the sign-in gave. Finish on the provider's page, then copy the code that "
    "is shown or, if the last page does not load, its whole address from the address bar."
)


class Attempt(Record):
    """A sign-in that has begun and is not finished."""

    state: str
    person: str
    identity: str
    values: dict[str, str]
    client: Client
    redirect_uri: str
    verifier: str
    scope: str | None
    # Once the browser has come back: the authorization code, what it bought, and the code for our page.
    answer: str = ""
    tokens: Tokens | None = None
    code: str = ""

    @property
    def credential(self) -> Credential:
        return Credential(values=self.values, client=self.client, tokens=self.tokens)


@dataclass(frozen=True)
class SignInFlow:
    """Begins, finishes and ends people's sign-ins. It is what surfaces know as `Accounts`."""

    manager: CredentialManager
    site: CallbackSite
    link_seconds: float = LINK_SECONDS

    def of(self, person: str) -> list[Account]:
        sessions = self.manager.store().sessions(person) if self.manager.configs else {}
        return [
            Account(
                config.server,
                bool(sessions.get(identity)),
                config.form(self.site.redirect_uri, saved=identity in sessions and config.oauth is not None),
            )
            for identity, config in self.manager.configs.items()
            if self.manager.is_personal(identity) or identity in sessions
        ]

    def begin(self, person: str, identity: str, values: Mapping[str, str] | None = None) -> SignInLink | None:
        if self.manager.refusal:
            raise SignInError(self.manager.refusal)
        config = self.manager.config_of(identity)
        saved = self.manager.saved(person, identity)
        own = Credential(values=config.checked(values or {}, saved.values), challenge=saved.challenge)
        if config.oauth:
            return self._link(person, config, config.oauth, own)
        url, headers = filled_url(config.url, own.values), config.headers_with(own.values)
        status = self.manager.web.probe(url, headers).status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            raise SignInError(
                phrase(
                    "{server} did not accept that (HTTP {status}). Check it, and enter it again.",
                    server=config.server.name,
                    status=status,
                )
            )
        self.manager.connect(person, identity, own)
        return None

    def arrive(self, query: str) -> tuple[Server, str]:
        """A browser has come to the callback. Gives the code to show it."""
        answer = dict(parse_qsl(query))
        attempt = self._answered(self._attempt(answer), answer)
        return self.manager.config_of(attempt.identity).server, attempt.code

    def finish(self, person: str, proof: str) -> Server:
        proof = normalized(proof[:_LONGEST_PROOF])
        digits = re.sub(r"[\s\-\u2010-\u2015\u2212\u30fc]", "", proof)
        is_code = re.fullmatch("[0-9]+", digits)
        attempt = self._by_code(person, digits) if is_code else self._by_address(person, proof)
        if not self._attempts.close(attempt.state):
            raise SignInError(_STALE)
        self.manager.connect(person, attempt.identity, attempt.credential)
        return self.manager.config_of(attempt.identity).server

    def disconnect(self, person: str, identity: str) -> bool:
        unfinished = self._attempts.take(person, identity)
        confirmed = self.manager.disconnect(person, identity)
        self._revoke(unfinished)
        return confirmed

    def abandon(self, person: str, identity: str) -> None:
        """Ends their sign-in under way, and revokes any tokens that it got."""
        self._revoke(self._attempts.take(person, identity))

    def sweep(self) -> None:
        """The same for every link that has expired."""
        self._revoke(self._attempts.take_expired())

    def access(self, person: str, identity: str, rejected: ServerAccess | None = None) -> ServerAccess:
        return self.manager.access(person, identity, rejected)

    @property
    def _attempts(self) -> AttemptStore:
        store = self.manager.store()
        return AttemptStore(store.database, store.vault)

    def _revoke(self, unfinished: list[bytes]) -> None:
        for attempt in map(Attempt.model_validate_json, unfinished):
            self.manager.abandon(attempt.person, attempt.identity, attempt.credential)

    def _link(self, person: str, config: SignInConfig, oauth: ClientConfig, own: Credential) -> SignInLink:
        web, identity = self.manager.web, config.server.identity
        url = filled_url(config.url, own.values)
        challenge = (
            own.challenge
            or self.manager.challenges.get(identity)
            or Challenge.of(web.probe(url, config.headers_with(own.values)))
            or Challenge()
        )
        authority, wanted = discover(web, url, challenge, oauth)
        scope = wanted and sdk.get_client_metadata_scopes(wanted, None, authority.metadata, ["refresh_token"])
        redirect_uris = [oauth.redirect_uri] if oauth.redirect_uri else self.site.redirect_uris
        # Our own document lists only our own redirect URI.
        document = oauth.metadata_url or ("" if oauth.redirect_uri else self.site.client_url)
        redirect_uri = redirect_uris[0]
        if oauth.client_id:
            client_id, secret = filled(oauth.client_id, own.values), filled(oauth.client_secret, own.values)
            client = Client.given(authority, client_id, secret, oauth.method)
        elif sdk.should_use_client_metadata_url(authority.metadata, document):
            client = Client.given(authority, document)
        else:
            # A server that has forgotten our registration says so only in the browser, and the person tries again.
            afresh = identity in self._attempts.unfinished(person)
            client, redirect_uri = self._registered(authority, scope, redirect_uris, afresh=afresh)
        self.abandon(person, identity)
        pkce, expires_at = PKCEParameters.generate(), web.clock.now() + self.link_seconds
        attempt = Attempt(
            state=token_urlsafe(32),
            person=person,
            identity=identity,
            values=own.values,
            client=client,
            redirect_uri=redirect_uri,
            verifier=pkce.code_verifier,
            scope=scope,
        )
        self._attempts.open(attempt.state, person, identity, expires_at, attempt.packed())
        link = client.link(redirect_uri, attempt.state, pkce, scope, oauth.parameters)
        served = self.site.served and redirect_uri == self.site.redirect_uri
        return SignInLink(link, expires_at, "code" if served else "address")

    def _registered(
        self, authority: AuthorizationServer, scope: str | None, redirect_uris: Sequence[str], *, afresh: bool
    ) -> tuple[Client, str]:
        """Return a registered client, and the first of these redirect URIs that the server takes."""
        store, method = self.manager.store(), method_to_register(authority)
        keys = {uri: f"{authority.metadata.issuer} {uri} {scope} {method}" for uri in redirect_uris}
        for uri, key in keys.items():
            if not afresh and (stored := store.registration(key)):
                known = Client.model_validate_json(stored)
                if known.authority == authority:
                    return known, uri

        def register(uri: str) -> tuple[Client, str]:
            client = Client.registered(self.manager.web, authority, uri, scope)
            store.keep_registration(keys[uri], client.packed())
            return client, uri

        for uri in redirect_uris[:-1]:
            with suppress(RedirectRefused):
                return register(uri)
        return register(redirect_uris[-1])

    def _by_code(self, person: str, code: str) -> Attempt:
        attempts = [
            Attempt.model_validate_json(secret) for secret in self._attempts.guess(person, MOST_GUESSES)
        ]
        if not attempts:
            raise SignInError(
                phrase(
                    "No sign-in of yours is waiting: it expired, or had too many wrong codes. {again}",
                    again=_AGAIN,
                )
            )
        for attempt in attempts:
            if compare_digest(attempt.code, code):
                return attempt
        raise SignInError(
            phrase(
                "That code is wrong. Enter the {digits} digits on the page that your own link led to.",
                digits=_DIGITS,
            )
        )

    def _by_address(self, person: str, address: str) -> Attempt:
        query = address.strip("<>\"'`").partition("?")[2].partition("#")[0]
        answer = dict(parse_qsl(html.unescape(query) if "&amp;" in query else query))
        if "state" not in answer or not answer.keys() & {"code", "error"}:
            raise SignInError(_UNREADABLE)
        attempt = self._attempt(answer)
        if attempt.person != person:
            self.abandon(attempt.person, attempt.identity)
            raise SignInError(
                phrase(
                    "That link was made for somebody else, and is now void. Connect with a link of your own."
                )
            )
        return self._answered(attempt, answer)

    def _attempt(self, answer: Mapping[str, str]) -> Attempt:
        if not (secret := self._attempts.get(answer.get("state", ""))):
            raise SignInError(_STALE)
        return Attempt.model_validate_json(secret)

    def _answered(self, attempt: Attempt, answer: Mapping[str, str]) -> Attempt:
        """Redeems the code at once, since some last for less time than a person takes to get back to Slack."""
        code = answer.get("code", "")
        # The same page again. Whoever holds only the link knows the state, but not this.
        if attempt.answer and compare_digest(attempt.answer.encode(), code.encode(errors="replace")):
            return attempt
        if not self._attempts.claim(attempt.state):
            raise SignInError(_STALE)
        try:
            sdk.validate_authorization_response_iss(answer.get("iss"), attempt.client.authority.metadata)
        except OAuthFlowError:
            raise SignInError(
                phrase("The answer did not come from the server that was asked. {again}", again=_AGAIN)
            ) from None
        why = explained(error_code(answer) or phrase("no reason given"), answer)
        if answer.get("error") == "access_denied":
            # Most often the person's own choice, but a provider's rule gives the same code.
            log.info("A sign-in to %s ended with %s.", attempt.client.authority.metadata.issuer.host, why)
            raise SignInError(
                phrase(
                    "Access was not allowed, so nothing was connected. To allow it: start the sign-in again for "
                    "a new link."
                )
            )
        if not code:
            raise SignInError(phrase("The server refused ({why}). {again}", why=why, again=_AGAIN))
        tokens = attempt.client.redeem(
            self.manager.web, code, attempt.verifier, attempt.redirect_uri, attempt.scope
        )
        shown = f"{randbelow(10**_DIGITS):0{_DIGITS}}"
        attempt = attempt.model_copy(update={"answer": code, "tokens": tokens, "code": shown})
        if not self._attempts.change(attempt.state, attempt.packed()):
            self.manager.abandon(attempt.person, attempt.identity, attempt.credential)
            raise SignInError(_STALE)
        return attempt
