"""Reads Word, PowerPoint, OpenDocument, RTF and EPUB files as Markdown, with their comments and pictures."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import count
from posixpath import join, normpath
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError  # noqa: N812

import anydoc

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.core.tools import Media
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase

# The parts that hold text. The library skips a damaged one without a word.
_TEXT_PART = re.compile(
    r"(word|ppt/(slides|notesSlides|comments)|\w+/(charts|diagrams))/[^/]+\.xml|(content|styles)\.xml"
)
# The elements that the library leaves out, by their names in any of the formats.
_MARGINS = {
    **dict.fromkeys(["comment", "cm", "annotation"], "Comment"),
    **dict.fromkeys(["hdr", "header"], "Page header"),
    **dict.fromkeys(["ftr", "footer"], "Page footer"),
}
_PICTURES = 8
# A smaller picture is an icon or a bullet.
_SMALLEST_PICTURE_BYTES = 2_000
_NO_MARGINS = phrase("I cannot read comments, page headers or footers in this format.")
# The converter runs a presentation's slides together, so each gets a shape with its number.
_PRESENTATION = "ppt/presentation.xml"
_PPTX_SHAPE = (
    b'<sp xmlns="http://schemas.openxmlformats.org/presentationml/2006/main"><txBody>'
    b'<p xmlns="http://schemas.openxmlformats.org/drawingml/2006/main"><r><t>(Slide %d%b)</t></r></p></txBody></sp>'
)
_ODP_SHAPE = (
    b'<draw:frame presentation:class="title">'
    b"<draw:text-box><text:p>(Slide %d)</text:p></draw:text-box></draw:frame>"
)
_HIDDEN = re.compile(rb'<(\w+:)?sld [^>]*\bshow="(0|false)"')


def read(content: bytes, package: ZipFile | None) -> FileContent:
    # The converter forgives more, and a deck without its numbers is still worth reading.
    with suppress(LookupError, ElementTree.ParseError, BadZipFile, ZlibError):
        content = _with_slide_numbers(content, package) if package else content
    body, assets = anydoc.to_markdown_bytes(content), anydoc.to_document(content).assets
    margins, damaged = _read_parts(package) if package else ([], [])
    images = [
        asset.data
        for asset in assets
        if asset.media_type.startswith("image/") and len(asset.data) >= _SMALLEST_PICTURE_BYTES
    ]
    pictures = tuple(limits.first_pictures(_pictures(images[:_PICTURES])))
    omissions = [] if package else [_NO_MARGINS]
    if damaged:
        omissions.append(
            phrase("These parts are damaged, and may be missing: {parts}.", parts=limits.listed(damaged))
        )
    if unseen := len(images) - len(pictures):
        omissions.append(limits.unseen_pictures(unseen))
    return FileContent("\n".join([body, *margins]), pictures=pictures, omissions=tuple(omissions))


def _with_slide_numbers(content: bytes, package: ZipFile) -> bytes:
    """Return a .pptx or .odp file with "(Slide 1)" and so on at the top of its slides. Any other file is unchanged."""
    names = package.namelist()
    if _PRESENTATION in names:
        changed = _numbered_pptx(package)
    elif "mimetype" in names and b".presentation" in package.read("mimetype"):
        numbers, xml = count(1), package.read("content.xml")
        xml = re.sub(rb"<draw:page(\s[^>]*)?>", lambda tag: tag[0] + _ODP_SHAPE % next(numbers), xml)
        changed = {"content.xml": xml}
    else:
        return content
    with ZipFile(out := BytesIO(), "w") as copy:
        for name in dict.fromkeys(names):
            copy.writestr(name, changed.get(name) or package.read(name))
    return out.getvalue()


def _numbered_pptx(package: ZipFile) -> dict[str, bytes]:
    links = ElementTree.fromstring(package.read("ppt/_rels/presentation.xml.rels"))
    parts = {link.get("Id"): normpath(join("/ppt", link.get("Target", "")))[1:] for link in links}
    changed = {}
    for number, slide in enumerate(
        ElementTree.fromstring(package.read(_PRESENTATION)).iterfind("{*}sldIdLst/*"), 1
    ):
        name = parts[next((link for key, link in slide.items() if key.endswith("}id")), "")]
        xml = package.read(name)
        shape = _PPTX_SHAPE % (number, b", hidden" if _HIDDEN.search(xml) else b"")
        changed[name] = re.sub(rb"<(\w+:)?spTree\b[^>]*>", rb"\g<0>" + shape, xml, count=1)
    return changed


def _read_parts(package: ZipFile) -> tuple[list[str], list[str]]:
    """Return the comments, page headers and footers as lines, and the names of the damaged parts."""
    lines, damaged = [], []
    for name in filter(_TEXT_PART.fullmatch, package.namelist()):
        try:
            root = ElementTree.parse(BytesIO(package.read(name)))
        except (ElementTree.ParseError, BadZipFile, ZlibError):
            damaged.append(name)
            continue
        for element in root.iter():
            if (label := _MARGINS.get(element.tag.rpartition("}")[2])) and (text := _words(element)):
                author = next((f" by {who}" for key, who in element.items() if key.endswith("}author")), "")
                lines.append(f"[{label}{author}: {text}]")
    return list(dict.fromkeys(lines)), damaged


def _words(element: ElementTree.Element) -> str:
    paragraphs = element.findall(".//{*}p") or [element]
    return " ".join("".join(paragraph.itertext()) for paragraph in paragraphs).strip()


def _pictures(images: list[bytes]) -> Iterator[Media]:
    """Yield the pictures that can be opened. A drawing, such as an EMF, cannot."""
    for number, data in enumerate(images, 1):
        from collmbo_bot.files import image

        with suppress(OSError, ValueError, Unreadable):
            yield image.read_whole(data, f"picture {number}")
