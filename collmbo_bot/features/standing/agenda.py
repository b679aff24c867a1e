"""Lists, cancels and resumes people's standing instructions, whatever their kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.turns import Person
from collmbo_bot.features.standing.instruction import Instruction, PostTarget
from collmbo_bot.features.standing.store import InstructionStore
from collmbo_bot.guard.gate import EPHEMERAL_DATABASE
from collmbo_bot.locales.phrases import phrase

ADMINS_ONLY = phrase("Only an admin can see or cancel other people's schedules.")


@dataclass(frozen=True)
class Agenda:
    """The standing instructions of all kinds, and who may do what with them."""

    stores: Sequence[InstructionStore[Any]]
    # Gives the channel that only this person reads.
    private_channel: Callable[[str], str]
    # The database is lost at each deploy.
    ephemeral_database: bool = False

    def items(self, owner: str | None) -> list[Instruction]:
        return [item for store in self.stores for item in store.of(owner)]

    def overseen(self, admin: Person, channel: str, owner: str | None) -> list[Instruction]:
        """Return one person's, or else everyone's in this channel. Raises NotAllowed."""
        if not admin.admin:
            raise NotAllowed(ADMINS_ONLY)
        return [item for item in self.items(owner) if owner or item.is_in(channel)]

    def overrule(self, admin: Person, item_id: str) -> None:
        """Cancel anyone's, and tell them. Raises NotAllowed."""
        if not admin.admin:
            raise NotAllowed(ADMINS_ONLY)
        for store, item in self._find(None, item_id):
            store.delete(item.id)
            text = phrase("{admin}, an admin, has cancelled this: {what}", admin=admin.name, what=item.title)
            store.tell_owner(item, text)

    def cancel(self, owner: str, item_id: str) -> None:
        for store, item in self._find(owner, item_id):
            store.delete(item.id)

    def resume(self, owner: str, item_id: str) -> None:
        for store, item in self._find(owner, item_id):
            store.resume(item)

    def owner_for(self, context: CallContext) -> str:
        """Who would own what this call sets up. Raises NotAllowed."""
        if self.ephemeral_database:
            raise NotAllowed(
                phrase(
                    "Schedules, feeds and triggers must be stored, and {ephemeral_database}",
                    ephemeral_database=EPHEMERAL_DATABASE,
                )
            )
        if context.turn_context.unattended:
            raise NotAllowed(phrase("An unattended run cannot set up schedules, feeds or triggers."))
        if not context.turn_context.requester:
            raise NotAllowed(phrase("Only a person can own a schedule, a feed or a trigger."))
        return context.turn_context.requester.id

    def place_for(self, context: CallContext, *, private: bool) -> PostTarget:
        """At the top level: of the owner's direct messages, or else of the channel that asked."""
        dm = self.private_channel(self.owner_for(context))
        return PostTarget(context.request, dm, dm if private else context.request.channel)

    def _find(self, owner: str | None, item_id: str) -> list[tuple[InstructionStore[Any], Instruction]]:
        """Return the item with its store, or nothing unless it is this person's. None stands for anyone."""
        return [(store, item) for store in self.stores for item in store.of(owner) if item.id == item_id]
