"""Which servers have a feed, and how one person reaches it. No address ever comes from the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from collmbo_bot.core.accounts import Account, Accounts, ServerAccess
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import TurnContext
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.config import Remote, ServerConfig


@dataclass
class FeedSources:
    configs: Sequence[ServerConfig]
    # Built with the toolbox, which loads late.
    accounts: Callable[[], Accounts]

    @property
    def servers(self) -> list[Server]:
        return [config.server for config in self.configs if config.events]

    def configure(self, configs: Sequence[ServerConfig]) -> None:
        self.configs = configs

    def config_of(self, server: Server) -> ServerConfig | None:
        """Return the server's configuration, if it has a feed."""
        return next((each for each in self.configs if each.server == server and each.events), None)

    def account(self, person: str, server: Server) -> Account | None:
        """None unless the server is personal."""
        return next((each for each in self.accounts().of(person) if each.server == server), None)

    def chosen(self, turn_context: TurnContext, person: str, name: str) -> tuple[Server, bool]:
        """Return the server whose feed the person asks for, and whether it is personal. Raises NotAllowed."""
        for server in self.servers:
            if server.name == name and may_use(turn_context, name):
                return server, self.account(person, server) is not None
        raise NotAllowed(phrase("That server's feed is not available here."))

    def require_connected(self, person: str, server: Server) -> None:
        if (account := self.account(person, server)) and not account.connected:
            raise NotAllowed(f"The person must first connect to {server.name}.")

    def access(self, person: str, server: Server, rejected: ServerAccess | None = None) -> ServerAccess:
        """Raises NotAllowed or SignInError."""
        config = self.config_of(server)
        if config is None and server.name in [each.name for each in self.servers]:
            # A new key in the URL may be another account's, so the feed does not move by itself.
            raise NotAllowed(phrase("The key changed; follow it again. Its server has a new key or address."))
        if config is None:
            raise NotAllowed(phrase("Its server no longer has a feed in this bot's configuration."))
        if self.account(person, server):
            return self.accounts().access(person, server.identity, rejected)
        if isinstance(config.endpoint, Remote):
            return ServerAccess(config.endpoint.url, config.endpoint.headers, events=config.events)
        return ServerAccess("", {}, events=config.events)


def may_use(turn_context: TurnContext, server: str) -> bool:
    names = turn_context.servers
    return turn_context.tools_allowed and (
        names is None or server.lower() in {name.lower() for name in names}
    )
