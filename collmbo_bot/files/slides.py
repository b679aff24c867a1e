"""Writes each slide's number onto it, since the converter runs a presentation's slides together."""

import re
from io import BytesIO
from itertools import count
from posixpath import join, normpath
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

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


def numbered(content: bytes, package: ZipFile) -> bytes:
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
    links = fromstring(package.read("ppt/_rels/presentation.xml.rels"))
    parts = {link.get("Id"): normpath(join("/ppt", link.get("Target", "")))[1:] for link in links}
    changed = {}
    for number, slide in enumerate(fromstring(package.read(_PRESENTATION)).iterfind("{*}sldIdLst/*"), 1):
        name = parts[next((link for key, link in slide.items() if key.endswith("}id")), "")]
        xml = package.read(name)
        shape = _PPTX_SHAPE % (number, b", hidden" if _HIDDEN.search(xml) else b"")
        changed[name] = re.sub(rb"<(\w+:)?spTree\b[^>]*>", rb"\g<0>" + shape, xml, count=1)
    return changed
