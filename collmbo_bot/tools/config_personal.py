"""Whose a server is: everyone's, or each person's own."""

from dataclasses import replace
from urllib.parse import urlsplit

from collmbo_bot.oauth.terms import ClientTerms, Terms
from collmbo_bot.tools.config_json import Entry, fault


def terms_of(plain: Terms, entry: Entry, *, has_key: bool) -> Terms | None:
    """None for a server that is never personal. `has_key`: its URL or headers hold a secret that all share."""
    name, asked = plain.server.name, entry.oauth
    client = ClientTerms()
    if asked:
        client = ClientTerms(
            asked.client_id or "", asked.client_secret or "", asked.metadata_url or "", asked.scopes or ()
        )
    terms = replace(plain, oauth=client, help=entry.user_values or {}, private=entry.private)
    if unused := sorted(terms.help.keys() - set(terms.names)):
        raise fault(
            name,
            f'"userValues" explains {unused[0]!a}, but no ${{user:…}} has that name. Check its spelling.',
        )
    authorized = (
        any(header.lower() == "authorization" for header in plain.headers)
        or "@" in urlsplit(plain.url).netloc
    )
    if asked and authorized:
        raise fault(name, 'has both "oauth" and an Authorization header or password. Keep one.')
    if asked or terms.names:
        return replace(terms, oauth=client if asked else None, declared=True)
    return None if authorized or has_key or asked is False else terms
