"""The model's tools that save and delete notes, and when they ask first."""

from dataclasses import dataclass

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, LocalTool
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Person
from collmbo_bot.core.visible import visible
from collmbo_bot.features.built_in import built_in, is_attended, spec
from collmbo_bot.features.memory.note import MAX_CHARACTERS, WORKSPACE, Note, Scope, cleaned
from collmbo_bot.features.memory.store import NoteStore
from collmbo_bot.features.memory.visibility import Visibility, channel_of
from collmbo_bot.guard.gate import EPHEMERAL_DATABASE
from collmbo_bot.guard.provenance.conversation import holds_outside_text, private_sources
from collmbo_bot.guard.provenance.words import is_askers_own
from collmbo_bot.locales.phrases import phrase

_REMEMBER = spec(
    "remember",
    "When asked to, save a note for later conversations, in the asker's exact words if you can. "
    "Default scope: this channel, or in a DM the person.",
    {
        "text": {"type": "string", "maxLength": MAX_CHARACTERS},
        "scope": {"type": "string", "enum": ["person", "channel", "workspace"]},
    },
    "text",
)
_FORGET = spec("forget", "Delete a note.", {"id": {"type": "string"}}, "id")

_FOR: dict[Scope, str] = {
    "person": phrase("the asker's direct messages"),
    "channel": phrase("this channel"),
    "workspace": phrase("the whole workspace"),
}


@dataclass(frozen=True)
class NoteTools:
    store: NoteStore
    visibility: Visibility
    ephemeral_database: bool

    def tools(self) -> list[LocalTool]:
        return [
            built_in(_REMEMBER, self._remember, self._why_ask_to_remember, is_attended, shows_refusals=True),
            built_in(_FORGET, self._forget, self._why_ask_to_forget, is_attended, shows_refusals=True),
        ]

    def _why_ask_to_remember(self, context: CallContext) -> str:
        text, (scope, owner) = cleaned(context.call.arguments["text"]), self._destination(context)
        self.store.require_room(scope, owner)
        if scope == "workspace":
            return phrase(
                "This note is for the whole workspace: any member can read it, and it guides my answers."
            )
        if context.turn_context.unattended:
            return phrase(
                "Nobody typed this request, and its note would be kept for {place}.", place=_FOR[scope]
            )
        if (holds_outside_text(context) or private_sources(context)) and not _typed(text, context):
            return phrase(
                "This note is not in the asker's own words, and the conversation holds outside text or private "
                "data. It would be kept for {place}.",
                place=_FOR[scope],
            )
        return ""

    def _remember(self, context: CallContext) -> Result:
        text, (scope, owner) = cleaned(context.call.arguments["text"]), self._destination(context)
        # A person has approved their own note, and nobody else reads it, so it makes nothing ask later.
        outside = scope != "person" and holds_outside_text(context) and not _typed(text, context)
        note_id = self.store.add(scope, owner, text, _asker(context).id, outside=outside)
        shown = phrase("Saved a note for {place}: {text}", place=_FOR[scope], text=text)
        # This call stays in the conversation, whatever becomes of the note.
        saved = (
            f"Saved for the {scope}, as {note_id}. It can be edited or deleted: later, go by the host's list."
        )
        return Result(Outcome.OK, saved, notice=shown)

    def _destination(self, context: CallContext) -> tuple[Scope, str]:
        """Return the scope of the note to be saved, and its owner."""
        asker, request, private = _asker(context), context.request, context.turn_context.private
        if self.ephemeral_database:
            raise NotAllowed(phrase("A note would be lost, because {why}", why=EPHEMERAL_DATABASE))
        match context.call.arguments.get("scope") or ("person" if private else "channel"):
            case "person":
                return "person", asker.id
            case "channel" if private:
                raise NotAllowed(phrase("A channel's note can be saved only in that channel."))
            case "channel":
                return "channel", channel_of(request)
        if not self.visibility.places.is_internal(request, context.turn_context):
            raise NotAllowed(
                phrase("Only a full member can save a note for the workspace, and not from a shared channel.")
            )
        return "workspace", WORKSPACE

    def _why_ask_to_forget(self, context: CallContext) -> str:
        note, described = self._named(context)
        if note.scope == "workspace" or context.turn_context.unattended or holds_outside_text(context):
            return phrase("This deletes {note}", note=described)
        return ""

    def _forget(self, context: CallContext) -> Result:
        note, described = self._named(context)
        self.store.delete(note.id)
        return Result(Outcome.OK, "Deleted.", notice=phrase("Deleted {note}", note=described))

    def _named(self, context: CallContext) -> tuple[Note, str]:
        """Return the note to be deleted, and as much about it as may be said here."""
        asker, note = _asker(context), self.store.find(visible(context.call.arguments["id"].strip()))
        here = note in self.visibility.notes(context.request, context.turn_context).notes
        # Someone who has saved a note for elsewhere can take it back.
        if not note or not (here or (note.author == asker.id and note.scope != "channel")):
            raise NotAllowed(phrase("There is no note with that id here."))
        if not note.may_be_changed_by(asker):
            raise NotAllowed(phrase("Only its author or an admin can change a note of the workspace."))
        if here:
            return note, phrase("a note for {place}: {text}", place=_FOR[note.scope], text=note.text)
        return note, phrase("a note for {place}.", place=_FOR[note.scope])


def _asker(context: CallContext) -> Person:
    if not (person := context.turn_context.requester):
        raise NotAllowed(phrase("Only a person can save or delete a note."))
    return person


def _typed(text: str, context: CallContext) -> bool:
    """Whether the note is the asker's own words. Models add a capital and a full stop."""
    bare = text.removesuffix(".").removesuffix("。")
    spellings = {context.call.arguments["text"], text, bare, bare[:1].lower() + bare[1:]}
    return not context.turn_context.unattended and any(
        is_askers_own(each, context.request, context.turn_context) for each in spellings
    )
