"""From the POLICY setting to a Policy, or to one line that says what is wrong and where."""

import hashlib
import re
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from collmbo_bot.guard.policy.document import DocumentError, Node, quoted, read_document
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.guard.policy.sections import Misplaced
from collmbo_bot.guard.policy.spec import PolicySpec
from collmbo_bot.locales.phrases import joined, phrase, worded
from collmbo_bot.settings import read_text

Spec = TypeVar("Spec", bound=BaseModel)


def load_policy(setting: str | None) -> Policy:
    """`setting` is a path, or the YAML itself."""
    if setting is None:
        return Policy(PolicySpec.model_construct())
    return parse_policy(setting_text("POLICY", setting))


def is_inline_yaml(setting: str) -> bool:
    return bool(re.search(r"^\ufeff?\{|\n|:\s", setting))


def setting_text(name: str, setting: str) -> str:
    """The YAML of a setting that holds either it or a path."""
    return setting if is_inline_yaml(setting) else read_text(name, Path(setting))


def read_policy(path: Path) -> Policy:
    return parse_policy(read_text(str(path), path), str(path))


def parse_policy(text: str, source: str = "POLICY") -> Policy:
    try:
        root = read_document(text)
        # A file that a failed deployment left empty must not pass for "no rules".
        if root.value is None:
            problem = phrase("the policy is empty. For no rules, write rules: [] or unset POLICY.")
            raise DocumentError(root.line, problem)
        spec = validated(PolicySpec, root, phrase("the policy"))
    except DocumentError as mistake:
        raise mistake.in_file(source) from None
    return Policy(spec, hashlib.sha256(text.encode()).hexdigest())


def validated(spec: type[Spec], root: Node, whole: str) -> Spec:
    """Raises DocumentError. `whole` is what to call the root in it."""
    try:
        return spec.model_validate(root.value)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        path = (*first["loc"], *(cause.path if isinstance(cause, Misplaced) else ()))
        key = next((quoted(step) for step in reversed(path) if isinstance(step, str)), whole)
        problem = str(cause) if cause else _reworded(first["type"], first["msg"])
        raise DocumentError(root.line_of(path), joined(" ", [key, problem])) from None


def _reworded(kind: str, message: str) -> str:
    """Explain one of pydantic's errors. It has only English, so other languages get less detail about rare ones."""
    english = re.sub(r"^\w+ should", "must", message) + "."
    if kind == "literal_error":
        return worded(
            english, phrase("must be one of: {values}.", values=", ".join(re.findall(r"'(.*?)'", message)))
        )
    return {
        "missing": phrase("is missing. Add it."),
        "too_short": phrase("is empty. Fill it in or remove the key."),
        "dict_type": phrase("must be a mapping, such as {{name: value}}."),
        "list_type": phrase("must be a list. Start each item with a dash and a space."),
        "string_type": phrase("must be text. Put it in quotes."),
        "bool_type": phrase("must be true or false."),
    }.get(kind) or worded(english, phrase("has the wrong kind of value, or one that is out of range."))
