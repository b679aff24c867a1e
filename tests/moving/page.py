"""Reads docs/moving.md, so that what the tests run is what people copy."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/moving.md").read_text()
BLOCKS = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
FILES = {name: text for _, name, text in BLOCKS if name}
DOTENV = "".join(text for kind, _, text in BLOCKS if kind == "dotenv")
