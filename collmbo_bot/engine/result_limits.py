"""Bounds what one turn keeps of large results, in the store and in memory."""

from dataclasses import replace
from functools import cached_property

from collmbo_bot.core.cuts import trim_partial_value
from collmbo_bot.core.ram_budget import LARGE_BYTES, RESULT_MEDIA, Reservation
from collmbo_bot.core.tools import Result
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.paging import RESULT_CHARACTERS, first_page
from collmbo_bot.files.stored import REST_DROPPED
from collmbo_bot.store.journal import Journal

TURN_BYTES = 100_000_000
# Room for the largest reply's files, and less than half of RESULT_MEDIA.
LEG_MEDIA_BYTES = 40_000_000
# Of the results of nested calls. Each later turn of the conversation loads them, for the guard.
LEG_NESTED_CHARACTERS = 1_000_000

_MEDIA_DROPPED = (
    "[The call ran, but its files are not kept, and nobody has seen them: there is no room for so much "
    "just now. Tell the person.]"
)


class ResultLimits:
    """Cuts results to the room that is left. Serves one leg, and is closed with it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._media = Reservation(RESULT_MEDIA)
        # For the pictures and PDFs that people have attached.
        self.attached = Reservation(RESULT_MEDIA)
        # The tools that lost a part of a result. Not their calls, which hold all of it.
        self.cut: set[str] = set()
        self._nested_room = LEG_NESTED_CHARACTERS

    def fit(self, call: Call, result: Result) -> tuple[Result, str | None]:
        """Return the result as the model first sees it, and its whole text if that is longer and has room.

        Its outcome never changes: a write whose answer is too large has still run.
        """
        shown, whole_text = first_page(call, result)
        if whole_text and not self._store(_size(whole_text)):
            start = trim_partial_value(whole_text[:RESULT_CHARACTERS])
            shown = replace(result, text=f"{start}\n{REST_DROPPED}")
            whole_text = None
            self.cut.add(call.tool)
        if not self._hold(sum(len(media.base64) for media in result.media)):
            shown = replace(shown, text=f"{shown.text}\n{_MEDIA_DROPPED}", media=())
            self.cut.add(call.tool)
        return shown, whole_text

    def fit_nested(self, result: Result) -> Result:
        """Return what is kept of a nested call's result: its start, which is as much as the model gets of any."""
        text = result.text
        if len(text) > (room := min(RESULT_CHARACTERS, max(0, self._nested_room))):
            text = trim_partial_value(text[:room])
        self._nested_room -= len(text)
        return replace(result, text=text, media=(), loads=(), sign_in=False)

    def close(self) -> None:
        self._media.close()
        self.attached.close()

    @cached_property
    def _stored(self) -> int:
        return self._journal.bulk_size()

    def _store(self, size: int) -> bool:
        if size <= LARGE_BYTES:
            return True
        if room := self._stored + size <= TURN_BYTES:
            self._stored += size
        return room

    def _hold(self, size: int) -> bool:
        if size <= LARGE_BYTES:
            return True
        total = self._media.size + size
        fits = total <= LEG_MEDIA_BYTES and self._stored + size <= TURN_BYTES
        return fits and self._media.try_resize(total) and self._store(size)


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
