"""Reads the text of a .env file, and values that came from one through Docker."""

import io
import re

from dotenv import dotenv_values
from dotenv.parser import Binding, parse_stream

# It fills in its own ${NAME}, and names one that is unset. python-dotenv would put nothing there.
_FILLED_LATER = "MCP_CONFIG"
_DOCUMENTS = ("MCP_CONFIG", "POLICY", "CHANNELS")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*"|'[^']*')(?:\s+#.*)?""", re.DOTALL)


def parse_env_file(text: str) -> dict[str, str | None]:
    """Raises ValueError with the line and its fault, where python-dotenv would skip the line."""
    stream, last = io.StringIO(text.removeprefix("\ufeff"), newline=None), None
    written: dict[str, str | None] = {}
    for binding in parse_stream(stream):
        if fault := _fault(binding, last):
            raise ValueError(fault)
        if binding.key:
            last, written[binding.key] = binding, binding.value
    stream.seek(0)
    return dotenv_values(stream=stream) | {name: v for name, v in written.items() if name == _FILLED_LATER}


def unquoted(value: str) -> str:
    """The value as a .env file means it. `docker run --env-file` and ECS pass its quotes on."""
    if quoted := _QUOTED.fullmatch(value := value.strip()):
        return (next(parse_stream(io.StringIO(f"NAME={quoted[1]}"))).value or "").strip()
    return value


def _fault(binding: Binding, last: Binding | None) -> str:
    written, line = binding.original.string.strip(), _line(binding)
    if binding.key and not re.fullmatch(r"[!-~]+", binding.key) and binding.value is not None:
        return f"line {line} has a full-width or invisible character in its name. Type the name again."
    if not binding.error and (not binding.key or binding.value is not None):
        return ""
    if last and _goes_on(last, binding):
        return (
            f"the value of {last.key} on line {_line(last)} goes on over several lines. Put single quotes around"
            " all of it, or write it on one line. MCP_CONFIG, POLICY and CHANNELS also take the path of a file."
        )
    if named := re.match(r"""(?:export +)?(\w+) *= *"\s*[{\[]""", written):
        return (
            f"the JSON of {named[1]} on line {line} is in double quotes, like its strings. Use single ones."
        )
    return f"line {line} is not NAME=value. Check its = sign and its quotes."


def _goes_on(last: Binding, broken: Binding) -> bool:
    """Whether a line that cannot be read is the rest of the JSON, YAML or key that the line before began."""
    value = last.value or ""
    unclosed = value.count("{") + value.count("[") > value.count("}") + value.count("]")
    is_yaml = last.key in _DOCUMENTS and (value in ("", "|", ">") or value.endswith(":"))
    return (
        unclosed or is_yaml or value.startswith("-----BEGIN") or (not value and "{" in broken.original.string)
    )


def _line(binding: Binding) -> int:
    written = binding.original.string
    return binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
