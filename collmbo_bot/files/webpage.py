"""Reads HTML as Markdown: a saved web page, an e-mail's body, or a Slack canvas."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from textwrap import indent
from typing import Any

from bs4 import Tag
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from collmbo_bot.core.attachments import FileContent
from collmbo_bot.files import limits, plain_text

# A canvas marks a checklist so.
_CHECKLIST = {"data-section-style": "7"}


# An element that has no end tag, up to its closing bracket.
_VOID_TAG = re.compile(
    r"""(<(?:area|br|col|hr|img|input|link|meta|source|wbr)(?=[\s>])(?:[^"'<>]|"[^"]*"|'[^']*')*+)>""",
    re.IGNORECASE,
)


class _MarkdownWriter(MarkdownConverter):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # How many items each numbered list has had, by its identity.
        self._items: Counter[int] = Counter()

    def convert_li(self, element: Tag, text: str, parent_tags: Any) -> str:
        if element.find_parent(None, dict(_CHECKLIST)):
            text = f"[{'x' if 'checked' in element.get_attribute_list('class') else ' '}] {text.lstrip()}"
        if not (parent := element.parent) or parent.name != "ol":
            return str(super().convert_li(element, text, parent_tags))  # type: ignore[misc]
        # The library would count all the earlier items again for each one.
        start = str(parent.get("start", ""))
        number = f"{(int(start) if start.isdecimal() else 1) + self._items[id(parent)]}. "
        self._items[id(parent)] += 1
        return f"{number}{indent(text.strip(), ' ' * len(number)).lstrip()}\n" if text.strip() else "\n"

    def convert_lnk(self, element: Tag, text: str, parent_tags: Any) -> str:
        """Convert a canvas's link."""
        return f"[{text}]({element['href']})" if element.get("href") else text

    def convert_img(self, element: Tag, text: str, parent_tags: Any) -> str:
        """Leave the address out, since it can be the whole picture."""
        return f"[image: {element.get('alt') or ''}]{text}"


def read(content: bytes, encodings: Sequence[str] = ()) -> FileContent:
    """Return what a page shows, or its source if it is too long, too deeply nested, or shows nothing."""
    charset = EncodingDetector.find_declared_encoding(content, is_html=True)
    source = plain_text.read_declared(content, charset, encodings)
    with suppress(RecursionError):
        if len(content) <= limits.HTML_BYTES and (text := as_markdown(source.text).strip()):
            return replace(
                source, text=text, note="This is the text of an HTML file, without its markup or scripts."
            )
    return source


def as_markdown(html: str) -> str:
    converter = _MarkdownWriter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    # At each end tag, the parser would look through all the earlier void tags that do not close themselves.
    return converter.convert(_VOID_TAG.sub(r"\1 />", html))
