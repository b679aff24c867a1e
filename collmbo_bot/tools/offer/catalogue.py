"""The tools of all servers at one moment, and which of them a round is offered."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from collmbo_bot.core.toolbox import LocalTool, Offer, Tool, contained_read
from collmbo_bot.core.tools import LIST_RESOURCES, READ_RESOURCE, Json, Server, ToolSpec
from collmbo_bot.tools.config import ServerConfig
from collmbo_bot.tools.offer import notes
from collmbo_bot.tools.offer.idempotency import with_key_hidden
from collmbo_bot.tools.offer.load_tools import LOAD_TOOLS, Loader
from collmbo_bot.tools.offer.names import offered_name
from collmbo_bot.tools.offer.search import Index
from collmbo_bot.tools.offer.specs import SpecBudget, wire_size

# Characters of specs and catalogued names. Short of 30,000, because a dialect may lengthen a schema.
BUDGET = 28_000
# OpenAI takes 128.
MOST_SPECS = 127
# The most specs, and characters of them, that are offered on a guess. Every request pays for them.
LIKELIEST = 20
LIKELIEST_SIZE = 4_500
# What the names must leave for the specs.
_LEAST_ROOM = 7_000

_URI = {"type": "string", "description": "A listed or linked URI, or a template with its {parts} filled in."}
# The description and the parameters of each tool that we add to a server that has resources.
_RESOURCE_TOOLS: dict[str, tuple[str, Json]] = {
    LIST_RESOURCES: ('List the resources and URI templates of the server "{}".', {}),
    READ_RESOURCE: ('Read one resource of the server "{}".', {"uri": _URI}),
}


@dataclass(frozen=True)
class ListedTool:
    """A tool as its server describes it."""

    name: str
    description: str
    schema: Json
    read_only_hint: bool | None = None
    destructive_hint: bool | None = None
    hints: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Listing:
    """What is known of one server. One that is down may keep the tools that it last had."""

    config: ServerConfig
    tools: Sequence[ListedTool] = ()
    instructions: str = ""
    down: bool = False
    private: bool = False
    has_resources: bool = False


class ToolCatalogue:
    def __init__(
        self,
        listings: Sequence[Listing],
        local_tools: Sequence[LocalTool] = (),
        unlisted: Sequence[LocalTool] = (),
    ) -> None:
        """`unlisted` tools can be called, and are never offered."""
        self._server_notes = [
            notes.ServerNotes(
                each.config.server, each.config.index, tuple(_tools(each)), each.instructions, each.down
            )
            for each in sorted(listings, key=lambda listing: listing.config.index)
        ]
        self.private_servers = frozenset(each.config.server for each in listings if each.private)
        served = [tool for each in self._server_notes for tool in each.tools]
        self._served = [tool.spec for tool in served]
        self._index = Index(served)

        self._always = [local.tool.spec for local in local_tools]
        self._notes, cut = notes.about_servers(self._server_notes)
        everything = self._always + self._served
        size = sum(map(wire_size, [*everything, LOAD_TOOLS]))
        self._few = len(everything) < MOST_SPECS and size < BUDGET
        # While most fit, room that is left goes to the rest: a request that shares no word with them saves a round.
        self._fillers = [spec.name for spec in self._served] if size < 2 * BUDGET else []
        if cut or not self._few:
            self._always.append(LOAD_TOOLS)
        spare = BUDGET - sum(map(wire_size, self._always))
        if not self._few:
            names = notes.every_name(self._server_notes, spare - _LEAST_ROOM)
            self._notes += f"\n\n{names}"
            spare -= notes.size(names)
        self._room = SpecBudget(self._served, spare, MOST_SPECS - len(self._always))
        self._guesses = self._room if self._fillers else SpecBudget(self._served, LIKELIEST_SIZE, LIKELIEST)

        loader = contained_read(LOAD_TOOLS, Loader(self._server_notes, self._index, self._room).run)
        self._local = {local.tool.spec.name: local for local in (*local_tools, *unlisted, loader)}
        self.tools = [*served, *(local.tool for local in self._local.values())]
        self._by_offered_name = {tool.spec.name: tool for tool in self.tools}
        self._by_identity = {(tool.server.identity, tool.name): tool for tool in self.tools}

    def find(self, offered_name: str) -> Tool | None:
        return self._by_offered_name.get(offered_name)

    def locate(self, identity: str, name: str) -> Tool | None:
        return self._by_identity.get((identity, name))

    def local(self, tool: Tool) -> LocalTool | None:
        """What runs the tool in this process, unless a server does."""
        return self._local.get(tool.spec.name)

    def tools_of(self, server: Server) -> list[Tool]:
        return [tool for each in self._server_notes if each.server == server for tool in each.tools]

    def offer(self, request: str, wanted: Collection[str]) -> Offer:
        if self._few:
            return Offer([*self._always, *self._served], self._notes)
        likeliest = [tool.spec.name for tool in self._index.search(request)[:LIKELIEST]]
        guessed = self._guesses.fill((), likeliest + self._fillers)
        chosen = self._room.fill(list(wanted)[::-1], list(guessed))
        # Whatever the ranking, the order is fixed, and loaded tools come last, so that providers' prompt caches hit.
        specs = [chosen[spec.name] for spec in self._served if spec.name in chosen]
        return Offer([*self._always, *sorted(specs, key=lambda spec: spec.name not in guessed)], self._notes)


def _tools(listing: Listing) -> Iterator[Tool]:
    config = listing.config
    seen = set(_RESOURCE_TOOLS)
    for listed in listing.tools:
        if listed.name in seen or not config.offers(listed.name):
            continue
        seen.add(listed.name)
        name = offered_name(listed.name, config.index)
        # An alias may have lost all of the name's meaning.
        title = "" if name == f"{listed.name}-{config.index}" else f"{listed.name}: "
        read_only = config.read_only(listed.name, listed.read_only_hint, listed.destructive_hint)
        spec = ToolSpec(name, title + listed.description, listed.schema)
        tool = Tool(
            config.server,
            listed.name,
            spec,
            read_only,
            bool(listed.destructive_hint),
            private=listing.private,
            hints=listed.hints,
            internal=config.internal,
        )
        yield with_key_hidden(tool, config.key_parameter)
    if listing.has_resources:
        yield from _resource_tools(config, private=listing.private)


def _resource_tools(config: ServerConfig, *, private: bool) -> Iterator[Tool]:
    """They belong to the server, so that its privacy, its rules and the check of destinations cover them."""
    for name, (description, properties) in _RESOURCE_TOOLS.items():
        if not config.excludes(name):
            offered = f"{name.rpartition('/')[2]}_{config.index}"
            schema = {"type": "object", "properties": properties, "required": list(properties)}
            spec = ToolSpec(offered, description.format(config.server.name), schema)
            yield Tool(config.server, name, spec, read_only=True, private=private, internal=config.internal)
