"""Saves the files that tools return, which a terminal can't show."""

import base64
import mimetypes
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from collmbo_bot.core.tools import Media

FOLDER = Path("collmbo-files")


def save(media: Media) -> Path:
    """Under a name of its own in FOLDER, never over another file. Raises OSError or ValueError."""
    content = base64.b64decode(media.base64)
    name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", media.name)[-1])[-60:].lstrip(".-")
    wanted = FOLDER / (name or f"file{mimetypes.guess_extension(media.mime_type) or ''}")
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    for number in count(1):
        path = wanted if number == 1 else wanted.with_stem(f"{wanted.stem}-{number}")
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(content)
            break
    return path
