"""Draws docs/demo.svg from a run of the real demo: `python -m tests.manual.picture`."""

import io
import re
import tempfile

from rich.console import Console
from rich.text import Text

from tests.harness import collmbo
from tests.settings_pages import ROOT

PICTURE = ROOT / "docs/demo.svg"
TYPED = "What is the price of BTC?\nBuy 2 AAPL\ny\nBuy 1 BTC\n"
WIDTH = 88


def draw():
    colour = {"FORCE_COLOR": "1", "TTY_INTERACTIVE": "0", "TERM": "xterm", "COLUMNS": WIDTH}
    with tempfile.TemporaryDirectory() as folder:
        shown = collmbo("demo", cwd=folder, env=colour, typed=TYPED).stdout
    lines = list(Text.from_ansi(shown).split())
    prompts = [number for number, line in enumerate(lines) if line.plain.startswith(">")]
    console = Console(record=True, width=WIDTH, file=io.StringIO(), color_system="truecolor")
    console.print(*lines[prompts[0] : prompts[-1] - 1], sep="\n")
    # The picture must load nothing from elsewhere.
    return re.sub(
        r"@font-face \{.*?\}", "", console.export_svg(title="collmbo demo", unique_id="demo"), flags=re.DOTALL
    )


if __name__ == "__main__":
    PICTURE.write_text(draw())
