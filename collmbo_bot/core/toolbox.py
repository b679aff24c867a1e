"""Tools that can be called: what each knows of its call, and the catalogue and toolbox that hold them."""

import hashlib
import json
import threading
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.tools import BUILT_IN, Json, Outcome, Result, Server, ToolSpec
from collmbo_bot.core.turns import Call, Request, TurnContext


@dataclass(frozen=True)
class Tool:
    server: Server
    # The server's own name for it. `spec.name` is the model's, such as `fetch-0`.
    name: str
    spec: ToolSpec
    read_only: bool
    destructive: bool = False
    # The parameter that takes an idempotency key. It is left out of `spec`, and the host fills it.
    key_parameter: str | None = None
    key_length: int = 36
    # It works on the asker's own account, so its calls and results are for their eyes alone.
    private: bool = False
    # Its arguments never leave this host, so they cannot carry data away.
    contained: bool = False
    # Though contained, it brings in data that the conversation did not hold.
    brings_data: bool = False
    # A call gets a card with these words on it, whatever rule or grant allows it. With no words, even a write needs
    # no card of its own. May raise NotAllowed.
    confirmation: Callable[["CallContext"], str] | None = None
    # Where this is false, the model gets the spec only once the conversation has called or loaded the tool.
    offered: Callable[[TurnContext], bool] | None = None
    # MCP's annotations, as its server gave them.
    hints: Json = field(default_factory=dict, compare=False)
    # The operator says that what is sent to its server stays inside the organisation.
    internal: bool = False

    @property
    def closed_world(self) -> bool:
        """Whether its server says that it reaches nothing outside."""
        return self.hints.get("openWorldHint") is False

    @property
    def fingerprint(self) -> str:
        """Three hashes, joined by dots: of its description, of its arguments' schema and of its hints."""
        parts = (self.spec.description, self.spec.schema, self.hints)
        return ".".join(
            hashlib.sha256(json.dumps(p, sort_keys=True).encode()).hexdigest()[:32] for p in parts
        )


@dataclass(frozen=True)
class CallContext:
    """A call, and all that bears on it."""

    call: Call
    tool: Tool
    request: Request
    turn_context: TurnContext
    # The conversation's calls so far.
    earlier: Sequence[Call]
    # Whose private data the model had seen when it made the call.
    quoted: Sequence[Server] = ()
    # The run's owner has written since it began, and the model has not read that.
    overtaken: bool = False
    # Its turn lay unattended for longer than a card lasts.
    stale: bool = False
    # The sequence of its turn's first calls.
    first_sequence: int = 0

    def is_of_this_turn(self, other: Call) -> bool:
        """True also of a call that has no sequence to tell by."""
        return not 0 < other.sequence < self.first_sequence


class Caller:
    """What a running call can reach. Any thread may use it.

    As it stands here, it has no person behind it, as for a rule's fact. A turn's calls get the engine's `LiveCall`.
    """

    def __init__(self, context: CallContext) -> None:
        self.context = context
        # Once set, the call is cancelled at its server, and `send` returns promptly.
        self.given_up = threading.Event()

    def progress(self, message: str, fraction: float | None) -> None:
        """Never blocks."""

    def ask(self, question: Question) -> Answer:
        """Put a server's question to the person who asked. Blocks until they answer or it lapses."""
        return Answer("decline")

    def call_tools(self, requests: Sequence[ToolRequest]) -> Generator[tuple[int, Result], None, None]:
        """Make calls side by side, and yield each one's position and whole result. May raise LeaseLost.

        One that is not read-only, or needs a person, is REFUSED. Closing the generator cancels the rest.
        """
        yield from enumerate([Result(Outcome.REFUSED, "This call may make no other.")] * len(requests))


@dataclass(frozen=True)
class LocalTool:
    """A tool that runs in this process. Its arguments have been checked against its schema."""

    tool: Tool
    run: Callable[[Json, Caller], Result]


def contained_read(
    spec: ToolSpec,
    run: Callable[[Json, Caller], Result],
    offered: Callable[[TurnContext], bool] | None = None,
) -> LocalTool:
    """Return a built-in tool that needs no approval, and whose arguments never leave this host."""
    return LocalTool(Tool(BUILT_IN, spec.name, spec, read_only=True, contained=True, offered=offered), run)


@dataclass(frozen=True)
class Offer:
    """What one round tells the model about tools."""

    specs: Sequence[ToolSpec] = ()
    # For the system prompt: servers' instructions, servers that are down, names not loaded.
    notes: str = ""


@dataclass(frozen=True)
class ServerPrompt:
    """One of MCP's prompts. Its arguments are the fields of `form`."""

    server: Server
    name: str
    form: Question
    # It comes from the asker's own account, so its text is for their eyes alone.
    private: bool = False


@dataclass(frozen=True)
class ServerStatus:
    server: Server
    state: Literal["connecting", "up", "down", "personal"]
    # Why it is down, in words that are safe to show.
    reason: str
    tools: tuple[Tool, ...]


class Catalogue(Protocol):
    """The tools at one moment. It never changes; the toolbox makes a new one."""

    @property
    def private_servers(self) -> Collection[Server]:
        """Those that the person is signed in to."""

    @property
    def tools(self) -> Collection[Tool]:
        """All that can be called, loaded or not."""

    def find(self, offered_name: str) -> Tool | None:
        """The tool that the model knows by this name, loaded or not."""

    def locate(self, identity: str, name: str) -> Tool | None:
        """The tool that a stored call meant, wherever its server now stands in the list."""

    def offer(self, request: str, wanted: Collection[str]) -> Offer:
        """`request` is the conversation's first; `wanted` are offered names, the most recent last."""


class Toolbox(Protocol):
    """Lists the tools, and sends calls to them."""

    def catalogue(
        self, person: str | None = None, servers: frozenset[str] | None = None, *, public: bool = False
    ) -> Catalogue:
        """The shared servers' tools and this person's own; only of the servers named, if some are.

        `public`: colleagues read the answer. A private server's instructions and schemas may name the person's
        accounts, so it then offers only the tool that connects it.

        Quick. It waits, briefly, only for a first connection attempt.
        """

    def send(self, tool: Tool, arguments: Json, caller: Caller) -> Result:
        """Send one call at most once, within its time limit. Never raises, never retries."""

    def prompts(self, person: str | None = None) -> Sequence[ServerPrompt]:
        """The shared servers' prompts and this person's own."""

    def expand(self, prompt: ServerPrompt, arguments: Mapping[str, str], person: str | None = None) -> Result:
        """The prompt's messages, as text."""
