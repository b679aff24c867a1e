"""Shares the process's RAM among large results and files, so that they wait their turn."""

import asyncio
import ctypes
import gc
import re
import threading
from contextlib import suppress
from contextvars import ContextVar
from typing import Self

# Anything smaller never waits.
LARGE_BYTES = 128_000
# Anything larger counts as this much, so that it leaves room for others of a moderate size.
LARGEST_BYTES = 32_000_000
# Parsed, a value takes a few hundred bytes, however short its text.
MAX_JSON_VALUES = 1_000_000

# Each value but the first follows a comma or a bracket that is outside the strings.
_TOO_MANY_VALUES = re.compile(rf'(?:(?:[^",\[{{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{{]){{{MAX_JSON_VALUES}}}+')
_POLL_SECONDS = 0.01
_COLLECT_AFTER_BYTES = 8_000_000
_M_MMAP_THRESHOLD = -3


class MemoryBudget:
    """A number of bytes, of which each `Reservation` holds a part."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.used = 0
        # Given back since the garbage was last collected.
        self.released = 0
        self.lock = threading.Lock()


class Reservation:
    """One holder's part of a budget. It starts empty, and any thread may use it."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self.size = 0
        self._closed = False

    def try_resize(self, size: int) -> bool:
        """Hold so many bytes in place of what is held, if there is room. Once closed, it holds nothing."""
        budget = self._budget
        with budget.lock:
            size = 0 if self._closed else min(size, budget.size)
            if budget.used - self.size + size > budget.size:
                return False
            budget.used += size - self.size
            self.size = size
            return True

    def resize(self, size: int, given_up: threading.Event) -> bool:
        """Wait for room. Returns False if `given_up` was set first."""
        while not self.try_resize(size):
            # Two holders that each kept their part could wait for each other for ever.
            self.try_resize(0)
            if given_up.wait(_POLL_SECONDS):
                return False
        return True

    async def resize_async(self, size: int) -> None:
        """Wait for room, on an event loop."""
        while not self.try_resize(size):
            self.try_resize(0)
            await asyncio.sleep(_POLL_SECONDS)

    def take_over(self, other: "Reservation") -> None:
        """Add what another holds of the same budget, with no moment in which it is free."""
        with self._budget.lock:
            if not self._closed:
                self.size, other.size = self.size + other.size, 0

    def close(self) -> None:
        budget = self._budget
        with budget.lock:
            self._closed = True
            budget.released += self.size
            if collect := budget.released > _COLLECT_AFTER_BYTES:
                budget.released = 0
        if collect:
            # A response and its task refer to each other, and the collector counts objects, not bytes.
            gc.collect()
            # glibc would keep the many small blocks of a parsed table, for each thread that has parsed one.
            with suppress(AttributeError):
                ctypes.CDLL(None).malloc_trim(0)
        self.try_resize(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


# For data from when it is parsed until it is stored. Meanwhile its copies take up to ten times its size.
PROCESSING = MemoryBudget(LARGEST_BYTES + 2_000_000)
# For the images and files of results, and attached pictures, which stay in memory until their leg ends.
RESULT_MEDIA = MemoryBudget(100_000_000)

# The running call's part of PROCESSING. The engine closes it once the result is stored.
call_memory: ContextVar[Reservation | None] = ContextVar("call_memory", default=None)


def room_for_json(text: str) -> int:
    """Return how much of PROCESSING a message needs, for its length or for its values, in its strings too."""
    return min(max(len(text), _separators(text) * (LARGEST_BYTES // MAX_JSON_VALUES)), LARGEST_BYTES)


def has_too_many_values(text: str) -> bool:
    """Say whether JSON would take too much memory to parse."""
    return len(text) >= MAX_JSON_VALUES <= _separators(text) and bool(_TOO_MANY_VALUES.match(text))


def _separators(text: str) -> int:
    return sum(map(text.count, ",[{"))


def reserve_for_stored_text(given_up: threading.Event) -> None:
    """Wait until the running call may load a stored result or file, however large that is."""
    if memory := call_memory.get():
        memory.resize(LARGEST_BYTES, given_up)


def return_large_blocks_to_system() -> None:
    """Keep glibc from holding on to freed blocks of up to 32 MB, as it would for each of many threads."""
    # Other C libraries have no such function, and no such habit.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 20)
