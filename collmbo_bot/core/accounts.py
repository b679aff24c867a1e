"""People's own accounts on personal servers, as surfaces see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from collmbo_bot.core.questions import Question
from collmbo_bot.core.tools import Server


class SignInError(Exception):
    """A sign-in failed. The text tells the person what went wrong and what to do. It holds no secret."""


class SignInNeeded(SignInError):
    """The person has no credentials that work. Trying again won't help until they sign in."""


@dataclass(frozen=True)
class Account:
    """One person's standing with one personal server."""

    server: Server
    connected: bool
    # Values that the person must enter before `begin`. All are secrets: never echo or log them.
    form: Question | None = None


@dataclass(frozen=True)
class SignInLink:
    """The address at which a person signs in. For the eyes of the person who asked."""

    url: str = field(repr=False)
    expires_at: float
    # What they bring back to `finish`: the code that our page shows, or the address at which their browser ends up.
    proof: Literal["code", "address"]


@dataclass(frozen=True)
class ServerAccess:
    """How to reach a server as one person."""

    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    # To be masked in whatever the server sends back.
    secrets: tuple[str, ...] = field(default=(), repr=False)
    # The URL of its event feed, if one is configured.
    events: str = field(default="", repr=False)


class Accounts(Protocol):
    """Connects and disconnects people's accounts.

    All but `of` may wait for a server. Each may raise SignInError or StoreError.
    """

    def of(self, person: str) -> Sequence[Account]:
        """One for each personal server."""

    def begin(self, person: str, identity: str, values: Mapping[str, str] | None = None) -> SignInLink | None:
        """None if the values were all that it took, and the person is now connected."""

    def finish(self, person: str, proof: str) -> Server:
        """Takes the code or the pasted address, and gives the server that is now connected."""

    def disconnect(self, person: str, identity: str) -> bool:
        """Forgets the credentials. Returns whether the server also confirmed that it revoked them."""

    def access(self, person: str, identity: str, rejected: ServerAccess | None = None) -> ServerAccess:
        """Refreshed if need be. After a 401, pass what was `rejected`: SignInNeeded means that it is over."""
