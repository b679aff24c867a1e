"""One skill: its SKILL.md, and the files beside it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from collmbo_bot.locales.phrases import phrase
from collmbo_bot.settings import SetupError, read_text

MAIN_FILE = "SKILL.md"
# The specification's limit.
DESCRIPTION_LENGTH = 1024

_NAME = re.compile(r"\w[\w .:-]{0,63}")
_FRONTMATTER = re.compile(r"(\s*---[ \t]*\n)((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
# A key, however its colon and the space after that were typed.
_KEY = re.compile(r"^([\w-]+)[:：][^\S\n]*", re.MULTILINE)
# A top-level value, other than the name, that is neither quoted, a block, a mapping nor one list.
_UNQUOTED = re.compile(
    r"""^(?!name:)([\w-]+:[ \t]+)((?:[^\s"'|>\[{#]|\[.*?\][ \t]*[^\s#,\]]).*(?:\n[ \t]+\S.*)*)""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    # What it says that it needs, if anything.
    compatibility: str
    instructions: str
    folder: Path

    def files(self) -> list[str]:
        """Return the paths of the other files in its folder, those nearest the top first. Hidden ones are left out."""
        found: list[str] = []
        for parent, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            above = Path(parent).relative_to(self.folder)
            found += [(above / name).as_posix() for name in names if not name.startswith(".")]
        return sorted(set(found) - {MAIN_FILE}, key=lambda path: (path.count("/"), path))


def read_file(folder: Path, path: str) -> str:
    """Return the text of a file in a skill's folder. Raises SetupError."""
    parts = Path(path.replace("\\", "/")).parts
    try:
        file = folder.joinpath(*parts).resolve(strict=True)
        inside = file.is_relative_to(folder.resolve()) and file.is_file()
    except (OSError, ValueError, RuntimeError):
        inside = False
    if not inside or any(part.startswith(".") for part in parts):
        raise SetupError(phrase("{path}: the skill's folder holds no such file.", path=path[:200]))
    return re.sub(r"\r\n?", "\n", read_text(path, file))


def read_skill(folder: Path) -> Skill:
    """Raises SetupError. A skill with no name of its own takes its folder's."""
    text = read_file(folder, MAIN_FILE)
    if not (head := _FRONTMATTER.match(text)):
        raise SetupError(
            phrase(
                "{file} must begin with its name and description, between two lines of ---.", file=MAIN_FILE
            )
        )
    fields = _fields(head[2], first_line=head[1].count("\n") + 1)
    name, description = _line(fields, "name") or folder.name, _line(fields, "description")
    if not _NAME.fullmatch(name):
        raise SetupError(
            phrase("{file}: the name must be at most 64 letters, digits and hyphens.", file=MAIN_FILE)
        )
    if not description:
        raise SetupError(
            phrase("{file} has no description. Say what the skill does, and when to use it.", file=MAIN_FILE)
        )
    needs = fields.get("compatibility")
    return Skill(name, description, str(needs or ""), text[head.end() :].strip(), folder)


def _fields(frontmatter: str, first_line: int) -> dict[str, object]:
    # People write "Use when: …" and "post in #releases" without quotes, which YAML would refuse or cut short.
    def quoted(entry: re.Match[str]) -> str:
        value = entry[2].replace("'", "''")
        return f"{entry[1]}'{value}'"

    try:
        # This loader makes only strings, lists and dicts.
        fields = yaml.load(_UNQUOTED.sub(quoted, _KEY.sub(r"\1: ", frontmatter)), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        line = first_line + (mark.line if mark else 0)
        raise SetupError(
            phrase(
                "{file}: line {line}: not valid YAML: {problem}.",
                file=MAIN_FILE,
                line=line,
                problem=error.problem,
            )
        ) from None
    except yaml.YAMLError:
        raise SetupError(
            phrase("{file}: there is a control character in its head. Remove it.", file=MAIN_FILE)
        ) from None
    except RecursionError:
        raise SetupError(phrase("{file}: its head is nested too deeply.", file=MAIN_FILE)) from None
    if not isinstance(fields, dict):
        raise SetupError(
            phrase('{file}: write its head as "name: …" and "description: …", a line each.', file=MAIN_FILE)
        )
    return fields


def _line(fields: dict[str, object], key: str) -> str:
    if not isinstance(value := fields.get(key, ""), str):
        raise SetupError(phrase("{file}: the {key} must be text. Put it in quotes.", file=MAIN_FILE, key=key))
    return " ".join(value.split())
