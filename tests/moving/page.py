"""The files and settings that the manual shows to those who move from iwamot/collmbo."""

from tests.manual.pages import blocks, read

PAGE = read("docs/python.md") + read("docs/models.md", "Vector stores") + read("docs/moving.md")
FILES = {name: text for _, name, text in blocks(PAGE) if name}
DOTENV = "".join(text for language, _, text in blocks(PAGE) if language == "dotenv")
