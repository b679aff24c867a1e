"""From the POLICY setting to a Policy, or to one line that says what is wrong and where."""

import re
from pathlib import Path

from pydantic import ValidationError

from collmbo_bot.guard.policy.document import Mistake, Node, quoted, read_document
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.guard.policy.sections import Misplaced
from collmbo_bot.guard.policy.spec import PolicySpec
from collmbo_bot.settings import SetupError, read_text


def load_policy(setting: str | None) -> Policy:
    """`setting` is a path, or the YAML itself."""
    if setting is None:
        return Policy(PolicySpec.model_construct())
    inline = re.search(r"^\ufeff?\{|\n|:\s", setting)
    return parse_policy(setting if inline else read_text("POLICY", Path(setting)))


def read_policy(path: Path) -> Policy:
    return parse_policy(read_text(str(path), path), str(path))


def parse_policy(text: str, source: str = "POLICY") -> Policy:
    try:
        return Policy(_validated(read_document(text)))
    except Mistake as mistake:
        raise SetupError(f"{source}: {mistake}") from None


def _validated(root: Node) -> PolicySpec:
    # A file that a failed deployment left empty must not pass for "no rules".
    if root.value is None:
        raise Mistake(root.line, "the policy is empty. For no rules, write rules: [] or unset POLICY.")
    try:
        return PolicySpec.model_validate(root.value)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        path = (*first["loc"], *(cause.path if isinstance(cause, Misplaced) else ()))
        key = next((quoted(step) for step in reversed(path) if isinstance(step, str)), "the policy")
        problem = str(cause) if cause else _reworded(first["type"], first["msg"])
        raise Mistake(root.line_of(path), f"{key} {problem}") from None


def _reworded(kind: str, message: str) -> str:
    return {
        "missing": "is missing. Add it.",
        "too_short": "is empty. Fill it in or remove the key.",
        "dict_type": "must be a mapping, such as {name: value}.",
        "list_type": "must be a list. Start each item with a dash and a space.",
        "string_type": "must be text. Put it in quotes.",
        "bool_type": "must be true or false.",
    }.get(kind) or re.sub(r"^\w+ should", "must", message) + "."
