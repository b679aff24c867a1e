"""What the configuration says about signing in to a server, and how a person's own values fill it in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.core.questions import Field, Question
from collmbo_bot.core.tools import Server
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.text import normalized

USER_VALUE = re.compile(r"\$\{user:([A-Za-z_][A-Za-z0-9_]{0,63})\}")
LONGEST_VALUE = 3000


@dataclass(frozen=True)
class ClientConfig:
    """A server's "oauth" settings. All empty: register dynamically, and ask for the scopes that the server names."""

    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    metadata_url: str = ""
    scopes: tuple[str, ...] = ()
    # How the secret is sent, if not as the server's metadata suggests.
    method: str = ""
    # On loopback. It takes the place of the bot's own.
    redirect_uri: str = ""
    # Added to the link, or to a client-credentials request. An empty value removes one.
    parameters: Mapping[str, str] = field(default_factory=dict)

    # The operator's exceptions, for a server that bends the specification.
    # The names that its sign-in server may go by.
    issuers: tuple[str, ...] = ()
    # None: the one that the server names. Empty: none is sent.
    resource: str | None = None
    server_metadata_url: str = ""
    authorization_url: str = ""
    token_url: str = ""


@dataclass(frozen=True)
class SignInConfig:
    """What a person must do or enter to connect one personal server."""

    server: Server
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # None where the person's values are the whole credential.
    oauth: ClientConfig | None = ClientConfig()
    # The operator's help text for each value.
    help: Mapping[str, str] = field(default_factory=dict)
    private: bool = True
    # The configuration makes it personal. Otherwise it becomes so when it asks for OAuth.
    declared: bool = False
    events: str = field(default="", repr=False)

    @property
    def names(self) -> list[str]:
        client = (self.oauth.client_id, self.oauth.client_secret) if self.oauth else ()
        return list(
            dict.fromkeys(
                USER_VALUE.findall("\n".join([self.url, self.events, *self.headers.values(), *client]))
            )
        )

    def form(self, redirect_uri: str, *, saved: bool) -> Question | None:
        message = phrase(
            "Enter your own values for {server}. They are stored encrypted, and shown to nobody.",
            server=self.server.name,
        )
        if self.oauth:
            message = phrase(
                "{message}\nIf it asks for a redirect URI, give {redirect_uri}",
                message=message,
                redirect_uri=self.oauth.redirect_uri or redirect_uri,
            )
        if saved:
            message = phrase(
                "{message}\nLeave a field empty to keep what you entered before.", message=message
            )
        fields = [
            Field(name, name, description=self.help.get(name, ""), required=not saved) for name in self.names
        ]
        return Question(message, tuple(fields)) if fields else None

    def checked(self, typed: Mapping[str, str], saved: Mapping[str, str]) -> dict[str, str]:
        values = {}
        for name in self.names:
            # An input method may have typed it in full width.
            value = normalized(typed.get(name, "")) or saved.get(name, "")
            if not value:
                raise SignInError(phrase("{name} is missing. Enter it in the form.", name=name))
            if len(value) > LONGEST_VALUE or not re.fullmatch(r"[ -~]+", value) or not value.strip("."):
                raise SignInError(
                    phrase(
                        "{name} must be one line of up to {longest_value} ASCII characters. Copy it again.",
                        name=name,
                        longest_value=f"{LONGEST_VALUE:,}",
                    )
                )
            values[name] = self._out_of_link(name, value)
        return values

    def headers_with(self, values: Mapping[str, str]) -> dict[str, str]:
        return {name: filled(template, values) for name, template in self.headers.items()}

    def _out_of_link(self, name: str, value: str) -> str:
        """Providers show a secret link whole, and that is what people copy."""
        before, found, after = self.url.partition(f"${{user:{name}}}")
        link = re.fullmatch(f"{re.escape(before)}([^/%]+){re.escape(after)}/?", value) if found else None
        return link[1] if link and link[1].strip(".") else value


def filled_url(template: str, values: Mapping[str, str]) -> str:
    return filled(template, {name: quote(value, safe="") for name, value in values.items()})


def filled(template: str, values: Mapping[str, str]) -> str:
    if missing := set(USER_VALUE.findall(template)) - set(values):
        raise SignInError(
            phrase("{name} is missing. Disconnect this server, and connect it again.", name=min(missing))
        )
    return USER_VALUE.sub(lambda found: values[found[1]], template)
