"""Lists, cancels and resumes people's standing instructions, whatever their kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.turns import Person
from collmbo_bot.features.standing.posts import PostTarget, to_owner
from collmbo_bot.guard.gate import EPHEMERAL_DATABASE
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.database import Database
from collmbo_bot.store.turns import TurnQueue

ADMINS_ONLY = phrase("Only an admin can see or cancel other people's schedules.")
ELSEWHERE = phrase("Set up in another conversation.")


@dataclass(frozen=True)
class Item:
    """A standing instruction as a list shows it."""

    id: str
    owner: str
    what: str
    when: str
    place: PostTarget
    paused: str

    def is_in(self, channel: str) -> bool:
        """It was set up there, and has not moved into private."""
        source = self.place.source
        return (
            source.channel == channel
            and source.conversation.startswith(channel)
            and self.place.channel in (None, channel)
        )


class Kind(Protocol):
    """The store of one kind of standing instruction."""

    def items(self, owner: str | None) -> list[Item]:
        """Return one person's, or everyone's, given None."""

    def delete(self, item_id: str, /) -> None: ...

    def resume(self, item_id: str, /) -> None:
        """Let it go on, if it is paused."""


@dataclass(frozen=True)
class Agenda:
    """The standing instructions of all kinds, and who may do what with them."""

    kinds: Sequence[Kind]
    database: Database
    surface: str
    # Gives the channel that only this person reads.
    private_channel: Callable[[str], str]
    # The database is lost at each deploy.
    ephemeral_database: bool = False

    def items(self, owner: str | None) -> list[Item]:
        return [item for kind in self.kinds for item in kind.items(owner)]

    def overseen(self, admin: Person, channel: str, owner: str | None) -> list[Item]:
        """One person's, or else everyone's in this channel. Raises NotAllowed."""
        if not admin.admin:
            raise NotAllowed(ADMINS_ONLY)
        # Being an admin of the bot opens nobody's direct messages or private channels.
        return [
            item if item.is_in(channel) else replace(item, what=ELSEWHERE, paused="")
            for item in self.items(owner)
            if owner or item.is_in(channel)
        ]

    def overrule(self, admin: Person, item_id: str) -> None:
        """Cancel anyone's, and tell them. Raises NotAllowed."""
        if not admin.admin:
            raise NotAllowed(ADMINS_ONLY)
        for item in self.items(None):
            if item.id == item_id and self.cancel(item.owner, item_id):
                text = phrase(
                    "{admin}, an admin, has cancelled this: {what}", admin=admin.name, what=item.what
                )
                with self.database.write() as transaction:
                    TurnQueue(self.database, self.surface).enqueue(
                        transaction, to_owner(item.place, item.owner, text)
                    )

    def cancel(self, owner: str, item_id: str) -> bool:
        if kind := self._kind_of(owner, item_id):
            kind.delete(item_id)
        return kind is not None

    def resume(self, owner: str, item_id: str) -> None:
        if kind := self._kind_of(owner, item_id):
            kind.resume(item_id)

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

    def _kind_of(self, owner: str, item_id: str) -> Kind | None:
        """Return None unless this person owns the item."""
        return next((kind for kind in self.kinds for item in kind.items(owner) if item.id == item_id), None)
