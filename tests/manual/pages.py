"""Reads the pages, so that what the tests run is what people copy."""

import re
from textwrap import dedent

from tests.settings_pages import ROOT


def fenced(page, language):
    """The code blocks of a page, given as a path from the top of the checkout."""
    blocks = re.findall(rf"```{language}\b.*?\n(.*?) *```", (ROOT / page).read_text(), re.DOTALL)
    return [dedent(block) for block in blocks]
