"""Servers, the specs of their tools, and what a call gives back."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from collmbo_bot.locales.phrases import StoredText

Json = dict[str, Any]


@dataclass(frozen=True)
class Server:
    # What people, settings and rules call it.
    name: str
    # The name plus a hash of the URL or command. Stored state uses this, never the index.
    identity: str


BUILT_IN = Server("collmbo", "collmbo")
# The tools that we add to a server which has resources.
LIST_RESOURCES, READ_RESOURCE = "collmbo/list_resources", "collmbo/read_resource"
# The built-in tool whose code the surfaces let people open.
RUN_CODE = "run_code"
# The built-in tool that reads a stored text, and the id under which it gives the conversation's messages and calls.
READER, CONVERSATION = "read_result", "conversation"
# All that is left of a stored result once a post that it quotes has changed.
REMOVED = "Removed, since a message in it was edited or deleted. Read it again if you need it."


@dataclass(frozen=True, eq=False)
class ToolSpec:
    """A tool as the model sees it. Compared by identity, so that work on a schema can be cached."""

    name: str
    description: str
    schema: Json


def object_at(parent: Json, key: str) -> Json:
    """Return the object under the key, or an empty one. Servers also write null there, and worse."""
    return member if isinstance(member := parent.get(key), dict) else {}


def required_in(schema: Json) -> list[str]:
    """Return the names that the schema requires. OpenAPI writes `true` in place of the list."""
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


@dataclass(frozen=True)
class Media:
    """An image, a sound or a file."""

    mime_type: str
    base64: str
    name: str = ""


class Outcome(StrEnum):
    """How a call ended."""

    OK = "ok"
    # The server answered, with an error. A write may have taken effect all the same.
    FAILED = "failed"
    # The call provably never reached the tool.
    UNSENT = "unsent"
    # It may have run: a time-out, a lost connection, a crash.
    UNKNOWN = "unknown"
    # A person said no, or nobody said yes.
    REFUSED = "refused"
    # A rule, a limit or the freeze said no.
    BLOCKED = "blocked"
    # Its server is in a dry run: the call was recorded, and not sent.
    REHEARSED = "rehearsed"


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    text: StoredText
    media: tuple[Media, ...] = ()
    # With UNSENT or UNKNOWN: another try soon may go better. A time-out is not transient.
    transient: bool = False
    # Names of tools, as the model sees them, whose specs it should get from now on.
    loads: tuple[str, ...] = ()
    # The short hash of its receipt. Writes and refusals have one.
    receipt: str = ""
    # With UNSENT: the person must first sign in to the tool's server. The turn waits for that.
    sign_in: bool = False
    # Whose private data it holds, where its tool is not private as such.
    sources: tuple[Server, ...] = ()
    # With UNKNOWN: the text is the server's own error, such as a time-out of the service behind it.
    from_server: bool = False
    # How long the call took, if it was sent.
    seconds: float | None = field(default=None, compare=False)
    # The model chose the text, as it does what its code prints. So it is never the source of an address.
    model_written: bool = False
    # For the model, after the text. It is no part of the data that the result's id stands for.
    note: str = ""
    # What a built-in tool tells the person itself, whatever the model goes on to say.
    notice: StoredText = ""
    # The key and the author of each post that it quotes. Editing, deleting or erasing one removes the stored text.
    posts: tuple[tuple[str, str | None], ...] = field(default=(), compare=False)

    @property
    def is_answer(self) -> bool:
        """Whether the text is what the tool said, and not the host's own words."""
        return self.outcome in (Outcome.OK, Outcome.FAILED) or self.from_server
