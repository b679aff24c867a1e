"""Reads each response less often while many are open, so that a thread works once for several tokens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import ClassVar

import httpcore

from collmbo_bot.llm.progress import ProgressTimer

# The time between two reads of a response, for each other one that is open, and at most.
GAP_SECONDS, MAX_GAP_SECONDS = 0.002, 0.1
# More than HTTP puts between one chunk's last byte and the next one's first.
_FRAMING_BYTES = 24

# Takes the most bytes to return, and the seconds to wait for any.
Receive = Callable[[int, float], bytes]


class Pacer(AbstractContextManager["Pacer"]):
    """Times the reads of one request, which counts as open while the block lasts."""

    _open: ClassVar[set["Pacer"]] = set()

    def __init__(self, timer: ProgressTimer) -> None:
        self.timer = timer
        # What the socket last gave, if that was in a crowd.
        self._received = b""

    def __enter__(self) -> "Pacer":
        self._open.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._open.remove(self)

    def read(self, receive: Receive, max_bytes: int, *, is_tls: bool) -> bytes:
        """Return all that has arrived since the last read, or else wait for the next bytes."""
        gap = min(GAP_SECONDS * (len(self._open) - 1), MAX_GAP_SECONDS)
        received = self.timer.read(partial(receive, max_bytes), gap)
        if gap and is_tls:
            # TLS gives one record at a time, and providers put each token in one.
            with suppress(httpcore.ReadError, httpcore.ReadTimeout):
                while len(received) < max_bytes and (more := receive(max_bytes - len(received), 0)):
                    received += more
        self._received = received if gap else b""
        return received

    def joined(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Yield a body's chunks, with those of one read as one. None is held back while the socket is read."""
        held: list[bytes] = []
        try:
            for chunk in chunks:
                held.append(chunk)
                if not self._received or chunk in self._received[-len(chunk) - _FRAMING_BYTES :]:
                    ready, held = b"".join(held), []
                    yield ready
        finally:
            if held:
                yield b"".join(held)
