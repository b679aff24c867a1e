"""The phrases in the source. `python -m tests.locales.messages` brings ja.po up to date with them."""

import ast
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po, write_po

import collmbo_bot

PACKAGE = Path(collmbo_bot.__file__).parent
JAPANESE = PACKAGE / "locales" / "ja.po"


def extracted():
    """Each template, with the files that use it."""
    found = {}
    # Babel's own extractor misses a phrase that is nested in another's values.
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())) if path.parent != JAPANESE.parent else ():
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "phrase":
                assert isinstance(node.args[0], ast.Constant), f"{path}:{node.lineno}: not a literal"
                found.setdefault(node.args[0].value, set()).add(path.relative_to(PACKAGE).as_posix())
    return found


def translations():
    with JAPANESE.open("rb") as file:
        return {message.id: message.string for message in read_po(file) if message.id}


def write(known):
    catalog = Catalog()
    for template, paths in extracted().items():
        catalog.add(template, known.get(template, ""), [(path, None) for path in sorted(paths)]).flags.clear()
    with JAPANESE.open("wb") as file:
        file.write(b'msgid ""\nmsgstr "Language: ja\\nContent-Type: text/plain; charset=utf-8\\n"\n\n')
        write_po(file, catalog, width=0, omit_header=True)


if __name__ == "__main__":
    write(translations())
