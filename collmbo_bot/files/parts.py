"""Helps a reader keep a file's pictures within the limits, and name the parts that it left out."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from collmbo_bot.core.tools import Media
from collmbo_bot.files import limits

_LISTED = 12


def within_limits(pictures: Iterable[Media]) -> Iterator[Media]:
    """Yield the first pictures, as many as one file may show."""
    room = limits.PICTURE_BYTES
    for _, picture in zip(range(limits.PICTURES), pictures, strict=False):
        if (room := room - len(picture.base64) * 3 // 4) < 0:
            return
        yield picture


def listed(names: Iterable[str]) -> str:
    """Join the first few names on one line."""
    short = [" ".join(name.split())[:30] for name in names]
    return ", ".join(short[:_LISTED]) + (", …" if short[_LISTED:] else "")


def ranges(numbers: Iterable[int]) -> str:
    """Write ascending numbers briefly, such as "2, 5-9"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return listed(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
