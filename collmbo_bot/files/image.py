"""Any picture as an upright PNG or JPEG that every provider accepts, without its metadata."""

from base64 import b64encode
from io import BytesIO

from PIL import Image, ImageOps

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.core.tools import Media
from collmbo_bot.files import limits

# Anthropic's limit for a request with many images.
_LONGEST_SIDE = 2000
_LARGEST_PNG = 1_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")


def read(content: bytes) -> FileContent:
    Image.MAX_IMAGE_PIXELS = None
    source = Image.open(BytesIO(content), formats=_FORMATS)
    photo = source.format in ("JPEG", "MPO")
    several = not photo and getattr(source, "is_animated", False)
    # A JPEG can be decoded at a fraction of its size.
    source.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
    if source.width * source.height > limits.PIXELS:
        raise Unreadable(limits.TOO_LARGE_UNPACKED)
    ImageOps.exif_transpose(source, in_place=True)
    # Converting 16-bit grey as it is would turn nearly all of it white.
    picture = source.point(lambda level: level / 256) if source.mode.startswith("I;16") else source
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    # Providers may put black behind what is transparent, which hides black text.
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    kind = "png"
    if photo or len(data := _saved(flat, kind)) > _LARGEST_PNG:
        data = _saved(flat, kind := "jpeg")
    note = "[Only the first of its frames or pages is shown.]" if several else ""
    return FileContent(note, media=Media(f"image/{kind}", b64encode(data).decode()))


def _saved(picture: Image.Image, kind: str) -> bytes:
    picture.save(out := BytesIO(), kind, quality=85)
    return out.getvalue()
