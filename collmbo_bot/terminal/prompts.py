"""Puts an approval card, or a server's question, to the person."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.call_forms import InvalidEdit, argument_fields, edited_arguments
from collmbo_bot.core.call_text import changes, labelled_values, summary
from collmbo_bot.core.forms import read_field, write_field
from collmbo_bot.core.questions import Answer, Field, Question, Value
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Call
from collmbo_bot.core.visible import exact_json, visible, visible_host
from collmbo_bot.terminal.keyboard import Keyboard
from collmbo_bot.terminal.screen import Screen, one_line
from collmbo_bot.text import folded, normalized

T = TypeVar("T")

_APPROVE = dict.fromkeys(("y", "yes", "approve", "はい", "承認"), True)
_DENY = dict.fromkeys(("n", "no", "deny", "いいえ", "拒否"), False)
_ON_CARD = {
    **dict.fromkeys(_APPROVE, "approve"),
    **dict.fromkeys(_DENY, "deny"),
    **dict.fromkeys(("e", "edit", "編集"), "edit"),
    **dict.fromkeys(("r", "reason", "理由"), "reason"),
    **dict.fromkeys(("j", "json"), "json"),
}
_ACTIONS = {
    **dict.fromkeys(("y", "yes", "accept", "はい"), Answer("accept")),
    **dict.fromkeys(("n", "no", "decline", "いいえ"), Answer("decline")),
    **dict.fromkeys(("c", "cancel", "キャンセル"), Answer("cancel")),
}


class CardAnswer(NamedTuple):
    approve: bool
    reason: str = ""


def title(call: Call) -> str:
    tool = one_line(call.tool)
    return f"{one_line(call.server.name)} · {tool}" if call.server else tool


class TerminalPrompts:
    """Asks at the keyboard. Only a clear yes is a yes. Ctrl-C and the end of input are a no."""

    def __init__(self, screen: Screen, keyboard: Keyboard, *, show_origins: bool = True) -> None:
        self._screen, self._keyboard, self._show_origins = screen, keyboard, show_origins

    def decide(self, approval: Approval, save_edit: Callable[[Call, Json], object]) -> CardAnswer | None:
        """Show the card, and return the person's answer. None once `save_edit` has taken an edit."""
        self._keyboard.forget_typed_ahead()
        self._show_card(approval)
        try:
            while True:
                match self._pick("Approve (y) or Deny (n)? ", _ON_CARD, unclear="deny"):
                    case "json":
                        for call in approval.calls:
                            self._screen.line(exact_json(call.arguments))
                    case "edit":
                        if self._edit(approval, save_edit):
                            return None
                    case "reason":
                        return CardAnswer(False, self._keyboard.read("Reason: "))
                    case word:
                        return CardAnswer(word == "approve")
        except (EOFError, KeyboardInterrupt):
            return CardAnswer(False)

    def _show_card(self, approval: Approval) -> None:
        self._screen.heading("Approval needed")
        self._screen.line(summary(approval.calls), "bold")
        for call in approval.calls:
            if len(approval.calls) > 1:
                self._screen.line(title(call), "bold")
            for field in labelled_values(call):
                text = f"\n{field.text}".replace("\n", "\n  | ") if field.is_multiline else f" {field.text}"
                self._screen.line(f"  {field.label}:{text}")
            for edit in call.edits:
                self._screen.line(f"Edited: {'; '.join(changes(edit))}")
            for figure in call.assessment.lines if call.assessment else ():
                self._screen.line(one_line(figure))
            for mark in call.marks if self._show_origins else ():
                self._screen.line(one_line(mark.text, 300), "yellow")
        for reason in approval.reasons:
            self._screen.line(reason, "yellow")
        self._screen.line(
            "You can also edit it (e), deny with a reason (r), or see the exact JSON (j).", "dim"
        )

    def _edit(self, approval: Approval, save: Callable[[Call, Json], object]) -> bool:
        """Ask for each argument of one call. Returns whether the edit was saved."""
        calls = {str(number): call for number, call in enumerate(approval.calls, start=1)}
        call = self._pick(f"Which call (1-{len(calls)})? ", calls, None) if len(calls) > 1 else calls["1"]
        if call is None:
            raise EOFError
        self._screen.line("Enter keeps a value, and - takes it out.", "dim")
        typed = {}
        for field in argument_fields(call):
            hint = ", ".join(field.choices) if field.kind == "choice" else field.kind
            if line := self._keyboard.read(
                f"{one_line(field.name)} ({hint}) [{one_line(field.text)}]: "
            ).strip():
                typed[field.name] = "" if line == "-" else line
        try:
            save(call, edited_arguments(call, typed))
        except InvalidEdit as invalid:
            for name, problem in invalid.problems.items():
                self._screen.line(f"{one_line(name)}: {problem}" if name else problem, "red")
            if self._keyboard.piped:
                # A later "y" was meant for the edited call.
                raise EOFError from None
            return False
        return True

    def go_on(self, *, failed: bool) -> bool:
        """A script is not asked: it could not know that the question would come."""
        if self._keyboard.piped:
            return False
        self._keyboard.forget_typed_ahead()
        prompt = f"{'Retry' if failed else 'Continue'} (y/N)? "
        try:
            return self._pick(prompt, _APPROVE | _DENY | {"": False}, unclear=False)
        except (EOFError, KeyboardInterrupt):
            return False

    def ask(self, call: Call, question: Question) -> Answer:
        self._keyboard.forget_typed_ahead()
        self._screen.heading(f"{title(call)} asks")
        self._screen.line(question.message)
        if question.url:
            host = visible_host(question.url) or "an address that is not valid"
            self._screen.line(f"Open this page on {host}, if you trust it:", "bold")
            self._screen.line(visible(question.url))
        try:
            answer = self._pick("Accept (y), Decline (n) or Cancel (c)? ", _ACTIONS, Answer("cancel"))
            if answer.action != "accept":
                return answer
            values = {field.name: self._fill(field) for field in question.fields}
        except (EOFError, KeyboardInterrupt):
            return Answer("cancel")
        return Answer("accept", {name: value for name, value in values.items() if value is not None})

    def _pick(self, prompt: str, options: Mapping[str, T], unclear: T) -> T:
        while True:
            line = self._keyboard.read(prompt)
            if (word := folded(line)) in options:
                return options[word]
            if self._keyboard.piped:
                # A script can't be asked again: a later "y" was meant for something else.
                self._keyboard.put_back(line)
                return unclear

    def _fill(self, field: Field) -> Value | None:
        if field.description:
            self._screen.line(field.description, "dim")
        for number, choice in enumerate(field.choices, start=1):
            self._screen.line(f"  #{number} {one_line(choice.label)}")
        while True:
            line = self._keyboard.read(_field_prompt(field))
            if not line.strip() and field.default is not None:
                return field.default
            try:
                return read_field(field, _picked(field, line) if field.choices else line)
            except ValueError as error:
                self._screen.line(str(error), "red")
                if self._keyboard.piped:
                    # The next line was meant for the next field.
                    raise EOFError from None


def _field_prompt(field: Field) -> str:
    kinds = {
        "boolean": "yes or no",
        "choice": "such as #1",
        "choices": "such as #1, #2",
        "text": field.format,
    }
    hints = [kinds.get(field.kind, field.kind), None if field.required else "optional"]
    hint = f" ({', '.join(filter(None, hints))})" if any(hints) else ""
    default = "" if field.default is None else f" [{visible(write_field(field.default))}]"
    return f"{one_line(field.label)}{hint}{default}: "


def _picked(field: Field, line: str) -> list[str]:
    """Choices by name or by number. A bare number is a name wherever some choices are numbers."""
    names = {name for choice in field.choices for name in (choice.value, choice.label)}
    marks = ("#",) if any(name.isdecimal() for name in names) else ("#", "")
    numbered = {f"{mark}{n}": choice.value for n, choice in enumerate(field.choices, 1) for mark in marks}
    items = re.split(r"[,、，]", line) if field.kind == "choices" and line not in names else [line]
    return [numbered.get(normalized(item), item) for item in items]
