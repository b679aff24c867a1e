"""Reads a picture as upright PNGs or JPEGs that every provider accepts, without its metadata."""

import math
from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO

from PIL import Image, ImageOps, ImageSequence, ImageStat

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.core.tools import Media
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase

# Anthropic's limit for a request with many images.
_LONGEST_SIDE = 2000
_LARGEST_PNG = 1_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
# A picture this many times longer than wide is cut into slices, which overlap so that no line of text is lost.
_LONG = 2.5
_OVERLAP = 0.04
_LIGHT = 180
_ANIMATION = phrase("I looked only at the first frame of this animation.")


def read(content: bytes) -> FileContent:
    """Return a picture, the slices of a very long one, or the pages of a TIFF."""
    source = _open(content)
    photo = source.format in ("JPEG", "MPO")
    frames = 1 if photo else getattr(source, "n_frames", 1)
    if source.format == "TIFF" and frames > 1:
        pages = (
            as_media(_flattened(page), f"page {number}")
            for number, page in enumerate(ImageSequence.Iterator(source), 1)
        )
        shown = tuple(limits.first_pictures(pages))
        unseen = range(len(shown) + 1, frames + 1)
        return FileContent(pictures=shown, omissions=(limits.unseen_pages(unseen),) if unseen else ())
    omissions: tuple[str, ...] = (_ANIMATION,) if frames > 1 else ()
    slices = list(_slices(_flattened(source)))
    if len(slices) == 1:
        return FileContent(media=as_media(slices[0], photo=photo), omissions=omissions)
    budget = min(_LARGEST_PNG, limits.PICTURE_BYTES // len(slices))
    parts = (
        as_media(part, f"slice {number} of {len(slices)}", photo=photo, largest_png=budget)
        for number, part in enumerate(slices, 1)
    )
    shown = tuple(limits.first_pictures(parts))
    if len(shown) < len(slices):
        share = 100 * len(shown) // len(slices)
        omissions += (phrase("I looked only at the first {share}% of this long picture.", share=share),)
    return FileContent(pictures=shown, omissions=omissions)


def read_whole(content: bytes, name: str) -> Media:
    """Return a picture in one piece, however long it is."""
    source = _open(content)
    return as_media(_flattened(source), name, photo=source.format == "JPEG")


def as_media(
    picture: Image.Image, name: str = "", *, photo: bool = False, largest_png: int = _LARGEST_PNG
) -> Media:
    """Shrink an opaque picture to what providers take, and encode it as a PNG, or as a JPEG if that is large."""
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    kind = "png"
    if photo or len(data := _encoded(picture, kind)) > largest_png:
        data = _encoded(picture, kind := "jpeg")
    return Media(f"image/{kind}", b64encode(data).decode(), name)


def _open(content: bytes) -> Image.Image:
    Image.MAX_IMAGE_PIXELS = None
    source = Image.open(BytesIO(content), formats=_FORMATS)
    # A JPEG can be decoded at a fraction of its size.
    source.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
    return source


def _flattened(source: Image.Image) -> Image.Image:
    """Return the picture upright and in RGB, on a background against which its content shows."""
    if source.width * source.height > limits.PIXELS:
        raise Unreadable(limits.TOO_LARGE_UNPACKED)
    ImageOps.exif_transpose(source, in_place=True)
    # Converting 16-bit grey as it is would turn nearly all of it white.
    deep = source.mode.startswith("I;16")
    picture = source.convert("I").point(lambda level: level / 256) if deep else source
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    picture = picture.convert("RGBA")
    drawn = ImageStat.Stat(picture.convert("L"), picture.getchannel("A"))
    flat = Image.new("RGB", picture.size, "#333" if drawn.count[0] and drawn.mean[0] > _LIGHT else "white")
    flat.paste(picture, mask=picture)
    return flat


def _slices(picture: Image.Image) -> Iterator[Image.Image]:
    """Cut a picture that would be illegible once shrunk whole, such as a screenshot of a long page."""
    short, long = sorted(picture.size)
    length = max(short, _LONGEST_SIDE)
    if long <= max(short * _LONG, length * 1.25):
        yield picture
        return
    count = math.ceil(long / (length * (1 - _OVERLAP)))
    for number in range(count):
        start = number * (long - length) // (count - 1)
        tall = picture.height == long
        yield picture.crop((0, start, short, start + length) if tall else (start, 0, start + length, short))


def _encoded(picture: Image.Image, kind: str) -> bytes:
    picture.save(out := BytesIO(), kind, quality=85)
    return out.getvalue()
