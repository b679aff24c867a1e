"""A card's calls as labelled fields, each followed by its marks, its edits, its values and its limits."""

from collections.abc import Sequence

from collmbo_bot.core.call_text import LabelledValue, changes, labelled_values
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Call
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.views.blocks import BLOCK_TEXT, clip, code, length, line, rich, user, words
from collmbo_bot.slack.views.cards import call_title

# The calls share these, in characters and in fields.
FIELDS_BUDGET = 4_500
NOTES_BUDGET = 2_000
MAX_FIELDS = 80
_LONGEST_LABEL = 100
_EDITS_SHOWN = 3
_LONGEST_EDIT = 400
# With less room than this, a value is left out.
_SHORTEST_START = 40


def is_cut(calls: Sequence[Call]) -> bool:
    """Return whether the calls' blocks leave anything out."""
    return any(
        _fitted(call, len(calls))[1] or length("\n".join(notes_on(call))) > NOTES_BUDGET // len(calls)
        for call in calls
    )


def notes_on(call: Call) -> list[str]:
    """Return where the call's values came from, what the rules worked out, and what is left of each limit."""
    notes = [*(f"⚠ {translate(mark.text)}" for mark in call.marks)]
    notes += call.assessment.lines if call.assessment else ()
    return [visible(translate(note)).replace("\n", r"\n") for note in notes]


def call_block(call: Call, calls: int) -> Json:
    """Return the block of one of so many calls."""
    fields, cut = _fitted(call, calls)
    title = call_title(call)
    # The headline of a card with one call has named its tool.
    parts = [line(words(title, bold=True))] if calls > 1 else []
    for field, text in fields:
        label = words(f"{clip(field.label, _LONGEST_LABEL)}: ", bold=True)
        # Boxed in, a value cannot pass for another field, or for the card's own words.
        boxed = words(text) | {"style": {"code": True}}
        parts += [line(label), code(text)] if field.is_multiline else [line(label, boxed)]
    if cut:
        warning = phrase("This card shows only a part: {count} of the values are cut or left out.", count=cut)
        parts.append(line(words(warning, bold=True)))
    for edit in call.edits[-_EDITS_SHOWN:]:
        what = clip(joined("; ", changes(edit)), _LONGEST_EDIT // calls)
        # An editor who has been erased has no id.
        editor = user(edit.editor) if edit.editor else "?"
        parts.append(line(phrase("Edited by "), editor, f": {what}"))
    if notes := "\n".join(notes_on(call)):
        parts.append({"type": "rich_text_quote", "elements": [words(clip(notes, NOTES_BUDGET // calls))]})
    return rich(*parts or [line(title)])


def _fitted(call: Call, calls: int) -> tuple[list[tuple[LabelledValue, str]], int]:
    """Return the fields that show, each with its text, and how many are cut or left out.

    The shortest are served first, so that a long value never crowds out a short one.
    """
    fields = labelled_values(call)
    texts = {number: field.text for number, field in enumerate(fields)}
    # Nor do the members of a long list crowd out an argument.
    kept = sorted(texts, key=lambda number: len(fields[number].path))[: MAX_FIELDS // calls]
    shown, left, whole = {}, FIELDS_BUDGET // calls, 0
    for done, number in enumerate(sorted(kept, key=lambda number: len(texts[number]))):
        text, label = texts[number], length(fields[number].label)
        share = max(left // (len(kept) - done), min(left, 2 * _SHORTEST_START))
        room = min(BLOCK_TEXT, share - min(label, _LONGEST_LABEL))
        if length(text) <= room or room >= _SHORTEST_START:
            shown[number] = clip(text, room)
            left -= min(label, _LONGEST_LABEL) + length(shown[number])
            whole += shown[number] == text and label <= _LONGEST_LABEL
    return [(fields[number], shown[number]) for number in sorted(shown)], len(fields) - whole
