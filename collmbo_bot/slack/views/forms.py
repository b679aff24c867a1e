"""A question's fields as a modal's inputs, and what the person filled in as values."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from collmbo_bot.core.forms import read_field, write_field
from collmbo_bot.core.questions import Choice, Field, Value
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.views.blocks import input_block, length, plain

# Slack's limits: 100 blocks in a view, 100 options in a list, 100 groups of those, 3,000 characters typed.
MAX_FIELDS = 95
OPTIONS = 100
MAX_TYPED = 3_000
TOO_LARGE = phrase(
    "Slack cannot show this form: it has over {max_fields} fields, or a list with no choices or "
    "with over {count}.",
    max_fields=MAX_FIELDS,
    count=f"{OPTIONS * OPTIONS:,}",
)

_YES_OR_NO = (Choice("yes", phrase("Yes")), Choice("no", phrase("No")))


def fits(fields: Sequence[Field]) -> bool:
    lists = [field for field in fields if field.kind in ("choice", "choices")]
    return len(fields) <= MAX_FIELDS and all(0 < len(field.choices) <= OPTIONS * OPTIONS for field in lists)


def inputs(fields: Sequence[Field]) -> list[Json]:
    """Inputs and options go by position, because Slack limits the length of ids and values."""
    return [_input(f"field-{index}", field) for index, field in enumerate(fields)]


def filled_in(fields: Sequence[Field], view: Json) -> tuple[dict[str, Value], dict[str, str]]:
    """The values by field name, and the errors by block id."""
    values, errors = {}, {}
    for index, field in enumerate(fields):
        state = view["state"]["values"].get(f"field-{index}", {}).get("value", {})
        try:
            value = read_field(replace(field, required=_required(field)), _raw(field, state))
            if value is None and field.default is not None:
                value = _empty(field)
            if value is not None:
                values[field.name] = value
        except ValueError as error:
            errors[f"field-{index}"] = translate(str(error))
    return values, errors


def _input(block_id: str, field: Field) -> Json:
    hint = plain(field.description, 2_000) if field.description.strip() else None
    return input_block(
        block_id, field.label or field.name, _element(field), hint, optional=not _required(field)
    )


def _required(field: Field) -> bool:
    """A value that is left out means its default, so clearing one would bring it back unseen."""
    return field.required or (_default(field) is not None and _empty(field) is None)


def _empty(field: Field) -> Value | None:
    """What says "none" in this field, if anything does."""
    if field.minimum or field.format:
        return None
    return [] if field.kind == "choices" else "" if field.kind == "text" else None


def _choices(field: Field) -> Sequence[Choice]:
    return _YES_OR_NO if field.kind == "boolean" else field.choices


def _raw(field: Field, state: Json) -> str | list[str] | None:
    if choices := _choices(field):
        picked = state.get("selected_options") or filter(None, [state.get("selected_option")])
        return [choices[int(option["value"])].value for option in picked]
    if (moment := state.get("selected_date_time")) is not None:
        return datetime.fromtimestamp(moment, UTC).isoformat()
    typed: str | None = state.get("value") or state.get("selected_date")
    return typed


def _default(field: Field) -> Value | None:
    """Slack refuses a whole view over one default that does not suit its input."""
    if field.default is None:
        return None
    raw = field.default if isinstance(field.default, list) else write_field(field.default)
    try:
        return read_field(replace(field, minimum=None, maximum=None), raw)
    except ValueError:
        return None


def _element(field: Field) -> Json:
    default = _default(field)
    if _choices(field):
        return _picker(field, default)
    text = "" if default is None else write_field(default)
    initial: Json = {"initial_value": text} if 0 < length(text) <= MAX_TYPED else {}
    if field.kind != "text":
        return {"type": "number_input", "is_decimal_allowed": field.kind == "number"} | initial
    match field.format:
        case "date":
            return {"type": "datepicker"} | ({"initial_date": text} if text else {})
        case "date-time":
            moment = int(datetime.fromisoformat(text).timestamp()) if text else 0
            # Slack wants ten digits.
            return {"type": "datetimepicker"} | (
                {"initial_date_time": moment} if 1e9 <= moment < 1e10 else {}
            )
        case "email":
            return {"type": "email_text_input"} | initial
        case _:
            # Slack's URL input takes only web addresses, and a URI may be any other.
            multiline = field.format is None and (field.maximum is None or field.maximum > 200)
            return {"type": "plain_text_input", "multiline": multiline} | initial


def _picker(field: Field, default: Value | None) -> Json:
    choices = _choices(field)
    options = [
        {"text": plain(each.label or each.value, 75), "value": str(n)} for n, each in enumerate(choices)
    ]
    wanted = [] if default is None else default if isinstance(default, list) else [write_field(default)]
    initial = [option for option, choice in zip(options, choices, strict=True) if choice.value in wanted]
    kind = {"boolean": "radio_buttons", "choices": "multi_static_select"}.get(field.kind, "static_select")
    picker: Json = {"type": kind}
    if initial:
        picker |= {"initial_options": initial} if field.kind == "choices" else {"initial_option": initial[0]}
    if len(options) <= OPTIONS:
        return picker | {"options": options}
    groups = [
        {
            "label": plain(phrase("From {count}", count=start + 1), 75),
            "options": options[start : start + OPTIONS],
        }
        for start in range(0, len(options), OPTIONS)
    ]
    return picker | {"option_groups": groups}
