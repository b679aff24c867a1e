"""The forms that open from an approval card: to edit a call, and to deny with a reason."""

from collections.abc import Mapping

from collmbo_bot.core.approvals import MAX_REASON, Approval
from collmbo_bot.core.call_forms import ArgumentField, argument_fields
from collmbo_bot.core.call_text import summary
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Call
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.views.blocks import actions, button, form, input_block, length, modal, paragraph, plain
from collmbo_bot.slack.views.cards import EDIT, one_line_name
from collmbo_bot.slack.views.forms import MAX_FIELDS, MAX_TYPED

EDIT_FORM = "edit-call"
DENY_FORM = "deny-with-reason"
# Two blocks each, and a view takes a hundred.
_MAX_CHOICES = 49
_JSON_HINT = phrase("Write this as JSON.")
_CANCEL = phrase("Cancel")


def call_chooser(approval: Approval) -> Json:
    """Asks which of a card's calls to edit."""
    blocks = []
    for number, call in enumerate(approval.calls[:_MAX_CHOICES]):
        edit = button(phrase("Edit"), EDIT, f"{approval.id} {number}")
        blocks += [paragraph(summary([call])), actions(edit)]
    return modal(phrase("Edit which call?"), blocks)


def edit_form(approval: Approval, number: int) -> Json:
    call = approval.calls[number]
    fields = _editable(call)
    blocks = [
        paragraph(summary([call])),
        paragraph(phrase("Saving sends nothing. The edited call is checked again, and gets a new card.")),
        *(_input(block_id, field) for block_id, field in fields.items()),
    ]
    if others := [each.name for each in argument_fields(call) if each not in fields.values()]:
        names = ", ".join(map(one_line_name, others))
        blocks.append(
            paragraph(phrase("These do not fit the form, and stay as they are: {names}", names=names))
        )
    if not fields:
        return modal(phrase("Edit"), blocks)
    return form(phrase("Edit"), blocks, EDIT_FORM, f"{approval.id} {number}", phrase("Save"), _CANCEL)


def typed_in(call: Call, view: Json) -> dict[str, str]:
    """Return the text of each of an edit form's inputs, by argument."""
    typed = {}
    for block_id, field in _editable(call).items():
        if state := view["state"]["values"].get(block_id, {}).get("value"):
            picked = state.get("selected_option")
            typed[field.name] = (
                list(field.choices)[int(picked["value"])] if picked else state.get("value") or ""
            )
    return typed


def form_errors(call: Call, problems: Mapping[str, str]) -> dict[str, str]:
    """Return the problems by block id. Slack shows one only under an input, so the first takes the general ones."""
    ids = {field.name: block_id for block_id, field in _editable(call).items()}
    first = next(iter(ids.values()))
    return {ids.get(name, first): translate(problem) for name, problem in problems.items()}


def deny_form(approval: Approval) -> Json:
    hint = plain(phrase("It shows on the card, and goes to the model and the receipt."), 2_000)
    reason = input_block(
        "reason", phrase("Reason"), {"type": "plain_text_input", "max_length": MAX_REASON}, hint
    )
    blocks = [paragraph(summary(approval.calls)), reason]
    return form(phrase("Deny with reason"), blocks, DENY_FORM, approval.id, phrase("Deny"), _CANCEL)


def reason_in(view: Json) -> str:
    return str(view["state"]["values"]["reason"]["value"].get("value") or "")


def _editable(call: Call) -> dict[str, ArgumentField]:
    fitting = [field for field in argument_fields(call) if length(field.text) <= MAX_TYPED]
    return {f"field-{number}": field for number, field in enumerate(fitting[:MAX_FIELDS])}


def _input(block_id: str, field: ArgumentField) -> Json:
    if field.kind == "choice":
        options = {text: {"text": plain(text, 150), "value": str(n)} for n, text in enumerate(field.choices)}
        element: Json = {"type": "static_select", "options": list(options.values())}
        element |= {"initial_option": options[field.text]} if field.text else {}
    else:
        # Numbers too: Slack does not promise that its number input keeps every digit.
        multiline = "\n" in field.text or len(field.text) > 80 or field.kind == "json"
        element = {"type": "plain_text_input", "multiline": multiline}
        element |= {"initial_value": field.text} if field.text else {}
    hint = f"{translate(_JSON_HINT) if field.kind == 'json' else ''} {field.description}".strip()
    shown = plain(hint, 300) if hint else None
    return input_block(block_id, one_line_name(field.name), element, shown, optional=not field.required)
