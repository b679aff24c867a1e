"""Files that come with people's messages."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from collmbo_bot.core.tools import Media
from collmbo_bot.locales.phrases import StoredText


class Unreadable(Exception):
    """A file cannot be used. The text names the cause, for people, and is the same each time."""


class FileUnavailable(Unreadable):
    """The fault is not the file's, so a later turn tries again."""


@dataclass(frozen=True)
class Attachment:
    # Unique within the surface. It changes if the content does.
    id: str
    name: str
    # In bytes, as the surface claims.
    size: int
    # Who posted it. None for an app.
    owner: str | None
    # Gives up once it has more than so many bytes, and returns those. Raises Unreadable, also if the event is set.
    fetch: Callable[[int, threading.Event], bytes] = field(compare=False, repr=False)


@dataclass(frozen=True)
class FileContent:
    """What a model can take of a file."""

    # Only the start, if `characters` is more.
    text: str = ""
    characters: int = 0
    # An image, or a PDF that is small enough to send as it is.
    media: Media | None = None
    # Only a PDF has any.
    pages: int = 0
    # Why none of it can be read.
    problem: StoredText = ""
    # Whether the problem may pass.
    passing: bool = False
    # Its text has a mask where the file has a secret, so neither may go to a tool.
    has_secret: bool = False
    # Named pictures that go beside the text: scanned pages, slices of a long picture, those in a document.
    pictures: tuple[Media, ...] = ()
    # A sentence for each part that was not read. Both the person and the model are told.
    omissions: tuple[StoredText, ...] = ()
    # What only the model needs to know about the text.
    note: str = ""
    # Python's name for the encoding that was guessed or that the person named. Empty for Unicode.
    encoding: str = ""
    # Of a large table: what the model gets in place of the text.
    description: str = ""
    # Whether the file is itself text, as HTML and e-mail are, of which `text` is only what a reader sees.
    has_source: bool = False
