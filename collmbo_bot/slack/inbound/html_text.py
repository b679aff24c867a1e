"""Turns the HTML in which Slack hands out canvases and e-mails into Markdown."""

from typing import Any

from bs4 import Tag
from markdownify import MarkdownConverter

# A canvas marks a checklist so.
_CHECKLIST = {"data-section-style": "7"}


class _Converter(MarkdownConverter):
    def convert_li(self, element: Tag, text: str, parent_tags: Any) -> str:
        if element.find_parent(None, dict(_CHECKLIST)):
            text = f"[{'x' if 'checked' in element.get_attribute_list('class') else ' '}] {text.lstrip()}"
        return str(super().convert_li(element, text, parent_tags))  # type: ignore[misc]

    def convert_lnk(self, element: Tag, text: str, parent_tags: Any) -> str:
        """Convert a canvas's link."""
        return f"[{text}]({element['href']})" if element.get("href") else text

    def convert_img(self, element: Tag, text: str, parent_tags: Any) -> str:
        """Leave the address out, since it can be the whole picture."""
        return f"[image: {element.get('alt') or ''}]{text}"


def as_markdown(html: str) -> str:
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    return converter.convert(html)
