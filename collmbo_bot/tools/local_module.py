"""TOOLS_MODULE_NAME: finds the tools in the operator's Python module."""

import inspect
import json
import re
from collections.abc import Collection
from types import ModuleType
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from pydantic import TypeAdapter, validate_call

from collmbo_bot.core.modules import describe_error, import_operator_module
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Json, ToolSpec
from collmbo_bot.settings import Settings, SetupError
from collmbo_bot.tools.config import LOCAL, marked_read_only
from collmbo_bot.tools.local_functions import Function
from collmbo_bot.tools.offer.idempotency import with_key_hidden

_SETTING = "TOOLS_MODULE_NAME"
# Every request carries them all, and OpenAI takes 128 tools.
MOST_TOOLS = 64
# No hyphen, so that none can pass for a server's `fetch-0`.
_NAME = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
# The bot's own tools that come and go with the servers.
_ON_DEMAND = re.compile(r"load_tools|(list_resources|read_resource)_\d+")


def module_tools(settings: Settings, secrets: Secrets, taken: Collection[str]) -> list[tuple[Tool, Function]]:
    """`taken` are the names of the bot's own tools. Raises SetupError."""
    module = import_operator_module(_SETTING, settings.require("tools_module_name"), secrets)
    found: dict[str, tuple[Tool, Function]] = {}
    for number, entry in enumerate(_entries(module), start=1):
        spec, function = _typed(entry, secrets) if callable(entry) else _declared(entry, number, module)
        if spec.name in found or spec.name in taken or _ON_DEMAND.fullmatch(spec.name):
            raise _fault(spec.name, "another tool has this name. Rename it.")
        read_only = marked_read_only(settings.mcp_read_only_tools, LOCAL.name, spec.name)
        found[spec.name] = with_key_hidden(Tool(LOCAL, spec.name, spec, read_only), None), function
    if not 0 < len(found) <= MOST_TOOLS:
        raise SetupError(
            f"{_SETTING}: {module.__name__} has {len(found)} tools. "
            f"Give it from 1 to {MOST_TOOLS}: a `tools` list, or typed functions with docstrings."
        )
    return list(found.values())


def _entries(module: ModuleType) -> list[Any]:
    if (listed := getattr(module, "tools", None)) is None:
        public = (value for name, value in vars(module).items() if not name.startswith("_"))
        return [each for each in public if inspect.isroutine(each) and each.__module__ == module.__name__]
    if not isinstance(listed, list | tuple):
        raise SetupError(f"{_SETTING}: `tools` must be a list of function specs, or of functions.")
    return list(listed)


def _typed(function: Function, secrets: Secrets) -> tuple[ToolSpec, Function]:
    name = _checked(getattr(function, "__name__", repr(type(function))))
    if not (description := inspect.getdoc(function)):
        raise _fault(name, "it has no docstring. Write one, or start a helper's name with _.")
    try:
        parameters = inspect.signature(function).parameters.values()
        schema = TypeAdapter(inspect.unwrap(function)).json_schema()
        checked = validate_call(function)
    except Exception as error:
        raise _fault(
            name, f"its parameters' types must fit JSON. {describe_error(error, secrets)[:200]}"
        ) from None
    for each in parameters:
        if each.annotation is each.empty or each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise _fault(name, f"write the parameter {each.name} with a name and a type, as in `city: str`.")
    return ToolSpec(name, description, schema), checked


def _declared(entry: Any, number: int, module: ModuleType) -> tuple[ToolSpec, Function]:
    match entry:
        case {"function": {"name": str(name)} as declared}:
            _checked(name)
        case _:
            shape = '{"type": "function", "function": {"name": …}}'
            raise SetupError(f"{_SETTING}: entry {number} of `tools` must be a function, or {shape}.")
    if not callable(function := getattr(module, name, None)):
        raise _fault(name, f"{module.__name__} has no function of this name. Define it.")
    if not isinstance(description := declared.get("description") or "", str):
        raise _fault(name, '"description" must be text.')
    schema = _schema(name, declared.get("parameters") or {})
    try:
        signature = inspect.signature(function)
        signature.bind(**dict.fromkeys(schema["properties"]))
    except TypeError as error:
        raise _fault(name, f'the function does not fit its "parameters": {error}.') from None
    except ValueError:
        # A function written in C may have no signature to check.
        pass
    return ToolSpec(name, description, schema), function


def _schema(name: str, parameters: Any) -> Json:
    try:
        schema = json.loads(json.dumps(parameters, allow_nan=False))
        Draft202012Validator.check_schema(schema)
    except (TypeError, ValueError, SchemaError) as error:
        reason = getattr(error, "message", str(error))[:200]
        raise _fault(name, f'"parameters" is not a JSON Schema: {reason}.') from None
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise _fault(name, '"parameters" must have the type "object".')
    return {"type": "object", "properties": {}} | schema


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise _fault(name, "a name has at most 64 ASCII letters, digits and underscores. Rename it.")
    return name


def _fault(name: str, problem: str) -> SetupError:
    return SetupError(f"{_SETTING}: tool {name[:80]!r}: {problem}")
