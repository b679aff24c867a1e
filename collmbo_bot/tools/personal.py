"""A personal server's tools, resources and prompts, each reached as the person who asks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from collmbo_bot.core.accounts import SignInError, SignInNeeded
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import LocalTool, Tool
from collmbo_bot.core.tools import Outcome, Result, Server, ToolSpec
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.credentials import CredentialManager
from collmbo_bot.tools.client.connection import RetryDelays, ServerConnection
from collmbo_bot.tools.client.outcomes import unsent
from collmbo_bot.tools.config import ServerConfig
from collmbo_bot.tools.offer.catalogue import Listing
from collmbo_bot.tools.user_connections import UserConnectionPool, UserListing

# A person's view of each personal server, by identity. None where its tools are not to be offered yet.
Views = tuple[tuple[str, UserListing | None], ...]

_NOBODY = phrase("it works on a person's own account, and no person asked")
_CONNECTED = Result(Outcome.OK, "The person is signed in. Go on with their request.")


class PersonalServers:
    def __init__(self, credential_manager: CredentialManager, secrets: Secrets, delays: RetryDelays) -> None:
        # Also those that have been removed, which a call in flight may yet ask for.
        self._configs: dict[str, ServerConfig] = {}
        self._manager = credential_manager
        self._pool = UserConnectionPool(credential_manager, secrets, delays)

    def __contains__(self, server: Server) -> bool:
        return self._manager.is_personal(server.identity)

    def configure(self, servers: Sequence[ServerConfig]) -> None:
        """Serve these from now on. People's connections to a changed or removed one finish their calls."""
        before, now = self._configs, {config.server.identity: config for config in servers if config.sign_in}
        self._configs = before | now
        self._manager.configure(config.sign_in for config in servers if config.sign_in)
        for identity, config in before.items():
            if not (identity in now and config.connects_like(now[identity])):
                self._pool.retire(identity)

    def close(self) -> None:
        self._pool.close()

    def views(self, person: str, configs: Sequence[ServerConfig], *, public: bool) -> Views:
        shown = {c.server.identity: c for c in configs if not (public and self.is_private(c.server.identity))}
        sessions = self._manager.store().sessions(person) if shown else {}
        views = {key: self._view(person, config, sessions.get(key)) for key, config in shown.items()}
        return tuple((c.server.identity, views.get(c.server.identity)) for c in configs)

    def is_private(self, identity: str) -> bool:
        sign_in = self._configs[identity].sign_in
        return not sign_in or sign_in.private

    def listings_and_tools(self, views: Views) -> tuple[list[Listing], list[LocalTool], list[LocalTool]]:
        """Listings, local tools and unlisted ones. None is one person's: a call learns whose from its caller."""
        listings, local, unlisted = [], [], []
        for identity, view in views:
            config, private = self._configs[identity], self.is_private(identity)
            if view is None:
                local.append(self._connecting_tool(config, self.sign_in(config.server.name)))
                continue
            # A turn that has moved here from a channel begins with this call.
            unlisted.append(self._connecting_tool(config, _CONNECTED))
            offered = view.offerings
            listings.append(
                Listing(
                    config, offered.tools, offered.instructions, view.down, private, offered.has_resources
                )
            )
        return listings, local, unlisted

    def reach(self, person: str | None, identity: str, use: Callable[[ServerConnection], Result]) -> Result:
        config = self._configs[identity]
        name = config.server.name
        if person is None:
            return unsent(name, _NOBODY, transient=False)
        result = None
        try:
            session = self._manager.store().sessions(person).get(identity)
            if not session:
                return self.sign_in(name)
            with self._pool.connected(person, config, session) as own:
                result = use(own.connection)
        except SignInNeeded:
            return self.sign_in(name)
        except (SignInError, StoreError) as error:
            return result or _held_back(name, str(error), transient=True)
        if result.sign_in or (result.outcome is Outcome.UNSENT and own.auth.shut):
            return self.sign_in(name)
        return replace(result, text=own.auth.secrets.mask(result.text))

    def turned_personal(self, person: str | None, identity: str) -> Result:
        """A server that lists its tools to anyone has just asked who is calling. The call was judged as shared."""
        name = self._configs[identity].server.name
        if person is None:
            return unsent(name, _NOBODY, transient=False)
        if self._manager.store().sessions(person).get(identity):
            why = phrase("it needs the person's own account. Make the call again to use it")
            return unsent(name, why, transient=False)
        return self.sign_in(name)

    def sign_in(self, name: str) -> Result:
        if self._manager.refusal:
            return _held_back(name, self._manager.refusal, transient=False)
        return Result(
            Outcome.UNSENT, phrase("{server} needs the person to sign in.", server=name), sign_in=True
        )

    def _view(self, person: str, config: ServerConfig, session: str | None) -> UserListing | None:
        if not session:
            self._pool.disconnect(person, config.server.identity)
            return None
        try:
            return self._pool.view(person, config, session)
        except SignInNeeded:
            return None
        except SignInError:
            return self._pool.unreachable

    def _connecting_tool(self, config: ServerConfig, result: Result) -> LocalTool:
        server = config.server
        description = (
            f'Connects the person\'s own account on the server "{server.name}", whose tools you get only after that. '
            "Call it when their request needs that server. They sign in privately if they have to, and then you go on. "
            "Never ask them for a key or password yourself."
        )
        spec = ToolSpec(f"connect-{config.index}", description, {"type": "object", "properties": {}})
        private = self.is_private(server.identity)
        return LocalTool(
            Tool(server, "connect", spec, read_only=True, private=private, contained=True), lambda *_: result
        )


def _held_back(server: str, sentence: str, *, transient: bool) -> Result:
    text = phrase("The call was not sent to {server}. {why}", server=server, why=sentence)
    return Result(Outcome.UNSENT, text, transient=transient)
