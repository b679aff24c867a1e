"""Whose a server is, everyone's or each person's own, and how they sign in to it."""

from dataclasses import fields, replace
from urllib.parse import urlsplit

from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.config import USER_VALUE, ClientConfig, SignInConfig
from collmbo_bot.settings import SetupError
from collmbo_bot.tools.config_dialects import Warn
from collmbo_bot.tools.config_json import URL_ADVICE, OAuthEntry, ServerEntry, is_url, warner

# The bot sets these, and most of them protect the token.
_OWN_PARAMETERS = frozenset(
    {"response_type", "response_mode", "client_id", "client_secret", "redirect_uri", "state", "grant_type"}
    | {"code_challenge", "code_challenge_method", "resource", "scope"}
)


def sign_in_of(
    plain: SignInConfig, entry: ServerEntry, *, has_key: bool
) -> SignInConfig | ClientConfig | None:
    """Return how each person signs in, or the client as which the bot itself does, or None if nobody ever does.

    `has_key`: its URL or headers hold a secret that all share.
    """
    asked = False if entry.oauth and not entry.oauth.enabled else entry.oauth
    client = _client(asked, warner(plain.server.name)) if asked else ClientConfig()
    sign_in = replace(plain, oauth=client, help=entry.user_values or {}, private=entry.private)
    if unused := sorted(sign_in.help.keys() - set(sign_in.names)):
        raise SetupError(
            phrase(
                '"userValues" explains {unused}, but no ${{user:…}} has that name. Check its spelling.',
                unused=unused[0],
            )
        )
    authorized = (
        any(header.lower() == "authorization" for header in plain.headers)
        or "@" in urlsplit(plain.url).netloc
    )
    if asked and authorized:
        raise SetupError(phrase('has both "oauth" and an Authorization header or password. Keep one.'))
    if asked and asked.grant == "client_credentials":
        if sign_in.names or entry.events:
            raise SetupError(
                phrase('"client_credentials" works with neither ${{user:…}} nor "events". Remove one.')
            )
        return client
    if asked or sign_in.names:
        return replace(sign_in, oauth=client if asked else None, declared=True)
    return None if authorized or has_key or asked is False else sign_in


def _client(asked: OAuthEntry, warn: Warn) -> ClientConfig:
    addresses = [
        *(("issuer", each) for each in asked.issuers or ()),
        ("authServerMetadataUrl", asked.server_metadata_url),
        ("authorizationUrl", asked.authorization_url),
        ("tokenUrl", asked.token_url),
    ]
    for key, address in addresses:
        if address and (not is_url(address) or USER_VALUE.search(address)):
            raise SetupError(phrase('"oauth.{key}" {advice}', key=key, advice=URL_ADVICE))
    if asked.grant == "client_credentials":
        if not (asked.client_id and asked.client_secret):
            raise SetupError(phrase('"client_credentials" needs "oauth.clientId" and "oauth.clientSecret".'))
    elif bool(asked.authorization_url) != bool(asked.token_url):
        raise SetupError(phrase('give both "oauth.authorizationUrl" and "oauth.tokenUrl", or neither.'))
    parameters = ({"audience": " ".join(asked.audiences)} if asked.audiences else {}) | (
        asked.parameters or {}
    )
    if taken := sorted(parameters.keys() & _OWN_PARAMETERS):
        raise SetupError(
            phrase(
                '"oauth.params" cannot set "{taken}", which the bot sets itself. Remove it.', taken=taken[0]
            )
        )
    # The fields have the same names in both, and only three need working out.
    given = asked.model_dump(include={field.name for field in fields(ClientConfig)}, exclude_none=True)
    resource = "" if asked.resource is False else asked.resource or None
    redirect_uri = _redirect_uri(asked, warn)
    return replace(ClientConfig(**given), redirect_uri=redirect_uri, parameters=parameters, resource=resource)


def _redirect_uri(asked: OAuthEntry, warn: Warn) -> str:
    """A snippet's client ID is registered with the snippet's redirect URI, so one on loopback is kept."""
    uri = asked.redirect_uri or ""
    if is_url(uri) and urlsplit(uri).hostname in ("localhost", "127.0.0.1", "::1"):
        return uri
    if uri:
        # The code would go to whoever runs that address.
        warn('"oauth.redirectUri" has no effect unless it is on localhost. Use PUBLIC_URL.')
    path = (asked.callback_path or "callback").lstrip("/")
    return f"http://localhost:{asked.callback_port}/{path}" if asked.callback_port else ""
