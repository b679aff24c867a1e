"""The files and settings that docs/moving.md shows."""

from tests.manual.pages import blocks, fenced, read

PAGE = read("docs/moving.md")
FILES = {name: text for _, name, text in blocks(PAGE) if name}
DOTENV = "".join(fenced("docs/moving.md", "dotenv"))
