"""How large a file may be, and what to say of one that cannot be read whole."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from collmbo_bot.core.tools import Media
from collmbo_bot.locales.phrases import phrase

FILE_BYTES = 50_000_000
UNPACKED_BYTES = 500_000_000
TEXT_CHARACTERS = 50_000_000
PIXELS = 120_000_000
PDF_PAGES = 5_000
HTML_BYTES = 10_000_000
# The pages, slices or pictures of one file that a model is shown. One request holds no more.
PICTURES = 20
PICTURE_BYTES = 10_000_000
# For one conversion.
MEMORY_BYTES = 1_500_000_000
SECONDS = 90
# In one conversation, the newest.
FILES = 50
# How much of a text the model sees before it has to page.
SHOWN_CHARACTERS = 40_000
_LISTED = 12

TOO_LARGE = phrase("It is over {count} MB. Attach a part of it.", count=FILE_BYTES // 10**6)
TOO_LARGE_UNPACKED = phrase("It is too large once unpacked. Attach a part of it.")
ENCRYPTED = phrase("It is protected by a password. Attach a copy without one.")
DAMAGED = phrase("It is damaged or incomplete. Save it again, and attach that.")
UNKNOWN_KIND = phrase(
    "It is not text, a PDF, an office file or a common image. Save it as PDF, CSV, JPEG or UTF-8 text."
)
NO_PDFS = phrase("Reading PDFs is turned off here.")
# Marks a page in a PDF's text.
SCAN_LABEL = "[A picture, whose words are not in this text.]"


def first_pictures(pictures: Iterable[Media]) -> Iterator[Media]:
    """Yield the first pictures, as many as one file may show."""
    room = PICTURE_BYTES
    for _, picture in zip(range(PICTURES), pictures, strict=False):
        if (room := room - len(picture.base64) * 3 // 4) < 0:
            return
        yield picture


def listed(names: Iterable[str]) -> str:
    """Join the first few names on one line."""
    short = [" ".join(name.split())[:30] for name in names]
    return ", ".join(short[:_LISTED]) + (", …" if short[_LISTED:] else "")


def unseen_pages(numbers: Iterable[int]) -> str:
    """Name these ascending pages briefly, such as "2, 5-9"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    pages = listed(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return phrase("I did not look at these scanned pages: {pages}. Attach them as another file.", pages=pages)


def unseen_pictures(count: int) -> str:
    return phrase("I did not look at {count} of its pictures.", count=count)


def unread_files(names: Iterable[str]) -> str:
    return phrase("I did not open the files inside it: {names}.", names=listed(names))
