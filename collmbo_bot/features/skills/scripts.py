"""Runs a skill's Python scripts in the sandbox, and says why the others cannot run."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from collmbo_bot.core.toolbox import Caller
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.features.skills.skill import Skill, read_file
from collmbo_bot.sandbox import Abort, execute
from collmbo_bot.settings import SetupError

_OTHER_LANGUAGES = {
    ".sh",
    ".bash",
    ".zsh",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".rb",
    ".pl",
    ".ps1",
    ".bat",
    ".cmd",
}
# The sandbox's `sys` has no `exit`, and its `argv` cannot be set.
_COMMAND_LINE = re.compile(r"\bsys\.(argv|exit)\b")
_SUCCESS = "The script ended with status 0."


def is_script(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in {".py", *_OTHER_LANGUAGES}


def obstacle(skill: Skill, path: str) -> str:
    """Return why this file cannot run in the sandbox, or nothing if no reason is known before it is tried."""
    if not path.lower().endswith(".py"):
        return "not Python"
    try:
        modules = _imported(ast.parse(read_file(skill.folder, path)))
    except (SetupError, SyntaxError, ValueError, RecursionError):
        return "not readable as Python"
    missing = _missing(frozenset(modules)) if modules else []
    return f"needs {', '.join(missing)}" if missing else ""


def run(source: str, argv: Sequence[str], caller: Caller) -> Result:
    def leave(status: object = 0) -> None:
        raise Abort(f"The script ended with status {status or 0}.")

    ran = execute(
        _COMMAND_LINE.sub(r"sys_\1", source),
        inputs={"sys_argv": list(argv)},
        functions={"sys_exit": leave},
        timezone=caller.context.turn_context.timezone,
        given_up=caller.given_up,
    )
    failed = ran.error not in ("", _SUCCESS)
    failure = f"{argv[0]} failed in the sandbox, which has no disk or network. {ran.error}" if failed else ""
    text = "\n".join(filter(None, [failure, ran.output.removesuffix("\n")])) or "It printed nothing."
    outcome = Outcome.FAILED if failed else Outcome.OK
    # What it prints may be no more than the arguments that the model chose.
    return Result(outcome, text, sources=tuple(caller.context.quoted), model_written=True)


def _imported(tree: ast.AST) -> set[str]:
    modules = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add("." * node.level + (node.module or ""))
    return modules - {"__future__"}


@lru_cache(maxsize=1024)
def _missing(modules: frozenset[str]) -> list[str]:
    """Ask the sandbox which of these it lacks."""
    code = "for name in names:\n try:\n  exec('import ' + name)\n except Exception:\n  print(name)"
    return execute(code, inputs={"names": sorted(modules)}).output.split()
