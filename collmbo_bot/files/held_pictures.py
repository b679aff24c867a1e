"""Bounds the attached pictures and PDFs that a leg keeps in memory."""

import threading
from dataclasses import replace

from collmbo_bot.core.attachments import FileContent
from collmbo_bot.core.ram_budget import LARGE_BYTES, Reservation
from collmbo_bot.locales.phrases import phrase

# As base64. Earlier messages' files get less, which leaves room for the new ones.
LEG_BYTES = 40_000_000
EARLIER_BYTES = 20_000_000

NO_ROOM = phrase("There is no room for so many pictures just now. Ask again, or in a new thread.")


class HeldPictures:
    """Counts the pictures of one leg's files against its limit."""

    def __init__(self, memory: Reservation) -> None:
        self._memory, self._size, self._lock = memory, 0, threading.Lock()
        # The ids of the files that go without theirs.
        self.dropped: set[str] = set()

    def fit(self, id: str, reading: FileContent, *, earlier: bool = False) -> FileContent:
        """Return the content, with its pictures only if there is room for them."""
        if not (size := sum(len(each.base64) for each in (reading.media, *reading.pictures) if each)):
            return reading
        with self._lock:
            total = self._size + size
            if total <= LARGE_BYTES or (
                total <= (EARLIER_BYTES if earlier else LEG_BYTES) and self._memory.try_resize(total)
            ):
                self._size = total
                return reading
            self.dropped.add(id)
        if not reading.text:
            return FileContent(problem=NO_ROOM)
        return replace(reading, media=None, pictures=(), omissions=(*reading.omissions, NO_ROOM))
