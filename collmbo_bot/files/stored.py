"""Finds the whole text behind an id: that of an attachment, or of a result of the conversation."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from collmbo_bot.core.ram_budget import reserve_for_stored_text
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Caller
from collmbo_bot.core.tools import Json, Outcome, Result, Server
from collmbo_bot.files.attachments import attached
from collmbo_bot.files.tables import NoTable, Table, only_table, read_tables
from collmbo_bot.guard.provenance.conversation import sources_of
from collmbo_bot.guard.redaction import MASKS
from collmbo_bot.store.database import Database
from collmbo_bot.store.files import file_text
from collmbo_bot.store.journal import result_text

# In place of the rest of a result for which there was no room.
REST_DROPPED = (
    "[Cut here. The call ran, but the rest of its text is not kept: this turn's results are too large together. "
    "Tell the person. Ask for less, or go on in a new message.]"
)
_STILL_MASKED = "Personal data is masked in it. Tell the person."


class UnknownId(NoTable):
    """The text is for the model."""


@dataclass(frozen=True)
class WholeText:
    # Masked and redacted, as the model would see it.
    text: str
    # Whose private data it is.
    sources: tuple[Server, ...] = ()
    # What followed # in the id: the name of a sheet, or of another of the text's tables.
    part: str = ""
    model_written: bool = False

    def table(self, having: Sequence[str] = ()) -> Table:
        """Return its one table, or the one that has these columns. Raises NoTable."""
        return only_table(self.tables(), having)

    def tables(self) -> list[Table]:
        """Return all its tables, or the one that the id names. Raises NoTable."""
        return read_tables(self.text, self.part)


Reader = Callable[[str], WholeText]


@dataclass(frozen=True)
class StoredTexts:
    """Reads the texts of a conversation by id, masked as the model would see them."""

    database: Callable[[], Database]
    secrets: Secrets
    # None if redaction is off.
    redact: Callable[[str], str] | None = None

    def mask(self, text: str) -> str:
        """Mask a text as for the model. Give all of it, or personal data could be read in pieces, or searched for."""
        text = self.secrets.mask(text)
        return self.redact(text) if self.redact else text

    def make_file(self, make: Callable[[Json, Reader], Result], arguments: Json, caller: Caller) -> Result:
        """Run a tool that reads texts by id and attaches a file for people. It fails if `make` raises NoTable.

        The model is told only what the redacted texts give. The file has attachments as people sent them. Results
        stay redacted in it, since the people in the conversation have never seen those.
        """
        unredacted = replace(self, redact=None)
        masked: set[str] = set()

        def read(id: str) -> WholeText:
            whole = unredacted.read(id, caller)
            if not self.redact:
                return whole
            text = self.redact(whole.text)
            # What code prints can hold the masks that it read.
            if text != whole.text or any(mask in text for mask in MASKS):
                masked.add(id)
            return replace(whole, text=text)

        try:
            result = make(arguments, read)
        except NoTable as error:
            return Result(Outcome.FAILED, str(error))
        if own := {id for id in masked if _split(id)[0] in attached(caller.context.turn_context)}:
            with suppress(NoTable):
                media = make(arguments, lambda id: (unredacted if id in own else self).read(id, caller)).media
                result, masked = replace(result, media=media), masked - own
        return replace(result, text=f"{result.text} {_STILL_MASKED}") if masked else result

    def read(self, id: str, caller: Caller) -> WholeText:
        """Return what the caller's conversation holds under this id, once there is room for it. Raises UnknownId."""
        id, part = _split(id)
        context, text = caller.context, None
        calls = [call for call in context.earlier if call.id == id]
        if calls:
            reserve_for_stored_text(caller.given_up)
            text = result_text(self.database(), id)
        elif id in attached(context.turn_context):
            reserve_for_stored_text(caller.given_up)
            content = file_text(self.database(), context.request.conversation, id)
            text = content.decode() if content else None
        if text is None:
            raise UnknownId(f"No stored result or file with text has the id {id[:60]!r}.")
        if calls and REST_DROPPED in text[-1000:]:
            raise UnknownId("Only the start of that result was kept. Call its tool again, and ask for less.")
        model_written = any(call.result and call.result.model_written for call in calls)
        return WholeText(self.mask(text), tuple(dict.fromkeys(sources_of(calls))), part, model_written)


def _split(id: str) -> tuple[str, str]:
    """Return an id, and the name that follows its #."""
    id, _, part = id.strip().partition("#")
    return id, part
