"""Notes on the Home tab, and the modals that list and edit them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.features.memory.note import MAX_CHARACTERS, Note
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.views.blocks import actions, button, line, modal, pager, paragraph, plain, rich, words

EDIT, DELETE, SAVE = "edit-note", "delete-note", "save-note"
LIST, PREVIOUS, NEXT = "list-notes", "previous-notes", "next-notes"
# The id of the editor's block, and of its input.
TEXT = "text"
TITLE = phrase("Notes")
# A view holds 100 blocks, and the Home tab shares them with other sections.
ON_HOME, ON_PAGE = 8, 40
_NONE = phrase("There are no notes. To save one, tell me: “Remember that I prefer short answers.”")


@dataclass(frozen=True)
class NoteListing:
    """The notes that a person may see."""

    person: Person
    notes: Sequence[Note]
    # What to call each owner.
    labels: Mapping[str, str]
    # Why some are missing.
    problems: Sequence[str]

    def home_blocks(self) -> list[Json]:
        more = button(phrase("Show all {count} notes", count=len(self.notes)), LIST, "0")
        return [*self._blocks(self.notes[:ON_HOME]), *([actions(more)] if self.notes[ON_HOME:] else [])]

    def page(self, number: int) -> Json:
        last = max(0, len(self.notes) - 1) // ON_PAGE
        number = min(number, last)
        shown = self.notes[number * ON_PAGE :][:ON_PAGE]
        return modal(TITLE, [*self._blocks(shown, number), *pager(number, last, (PREVIOUS, NEXT))])

    def _blocks(self, notes: Sequence[Note], page: int = 0) -> list[Json]:
        blocks = [] if notes else [paragraph(_NONE)]
        for note in notes:
            blocks.append(rich(line(words(self.labels[note.owner], bold=True), words(f"\n{note.text}"))))
            if note.may_be_changed_by(self.person):
                delete = button(phrase("Delete"), DELETE, f"{page} {note.id}", style="danger")
                blocks.append(actions(button(phrase("Edit"), EDIT, note.id), delete))
        return [*blocks, *map(paragraph, self.problems)]


def editor(note: Note) -> Json:
    element = {
        "type": "plain_text_input",
        "action_id": TEXT,
        "multiline": True,
        "initial_value": note.text,
        "max_length": MAX_CHARACTERS,
    }
    block = {"type": "input", "block_id": TEXT, "label": plain(phrase("Text"), 150), "element": element}
    submit = plain(phrase("Save"), 24)
    return modal(phrase("Edit the note"), [block], submit=submit, callback_id=SAVE, private_metadata=note.id)


def samples(user: str) -> dict[str, list[Json] | Json]:
    notes = [Note(f"sample-{n}", "person", user, "<見積> & more", user, 0) for n in range(3 * ON_PAGE)]
    listing = NoteListing(Person(user, "A person"), notes, {user: "Only you"}, ["Some are not listed."])
    return {
        "notes": listing.page(1),
        "note editor": editor(notes[0]),
        "notes on the Home tab": {"type": "home", "blocks": listing.home_blocks()},
    }
