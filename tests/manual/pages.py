"""Reads the pages, so that what the tests run is what people copy."""

import re
from textwrap import dedent

from tests.settings_pages import ROOT


def read(page, title=None):
    """A page, given as a path from the top of the checkout, or the section under one of its headings."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return text.split(f"\n## {title}\n")[1].split("\n## ")[0] if title else text


def blocks(text):
    """Each code block's language, the file name after that if there is one, and its text."""
    found = re.findall(r"^ *```(\w*) ?(\S*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL)
    return [(language, name, dedent(block)) for language, name, block in found]


def fenced(page, language, title=None):
    return [block for each, _, block in blocks(read(page, title)) if each == language]
