"""Which notes and which earlier turns may be shown where. It goes by who reads there, and not only by who asks."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

from collmbo_bot.core.causes import Run
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.turns import Request, TurnContext
from collmbo_bot.features.memory.note import WORKSPACE, Note
from collmbo_bot.features.memory.store import EarlierTurn, NoteStore

logger = logging.getLogger(__name__)


class Places(Protocol):
    """What a surface knows of its people and channels. A method that cannot tell raises NotAllowed, with why."""

    def is_internal(self, request: Request, turn_context: TurnContext) -> bool:
        """Whether the asker is a full member, and the answer goes to no other organisation."""

    def has_only_members(self, channel: str) -> bool:
        """Whether everyone in the channel is a full member."""

    def is_public(self, channel: str) -> bool:
        """Whether every full member may read the channel."""

    def is_direct(self, channel: str) -> bool:
        """Whether it is one person's own conversation with the bot."""

    def began_with_message(self, turn: EarlierTurn) -> bool: ...

    def questions(self, conversation: str, person: str, since: float) -> Mapping[float, str] | None:
        """Return the person's messages there as they stand now, by time, or None if they cannot be read."""


class TerminalPlaces:
    """One person reads a terminal, and they hold the database too. It keeps no messages."""

    def is_internal(self, request: Request, turn_context: TurnContext) -> bool:
        return True

    def has_only_members(self, channel: str) -> bool:
        return False

    def is_public(self, channel: str) -> bool:
        return False

    def is_direct(self, channel: str) -> bool:
        return True

    def began_with_message(self, turn: EarlierTurn) -> bool:
        return True

    def questions(self, conversation: str, person: str, since: float) -> None:
        return None


@dataclass(frozen=True)
class VisibleNotes:
    notes: Sequence[Note]
    # Why some were left out, if that was for want of an answer from the surface.
    doubt: str = ""


@dataclass(frozen=True)
class Visibility:
    store: NoteStore
    places: Places

    def notes(self, request: Request, turn_context: TurnContext) -> VisibleNotes:
        """Return those of this place. The surface is asked only if there are notes that its answer decides."""
        own = (request.requester or "") if turn_context.private else channel_of(request)
        # A thread that moved into a DM keeps the notes of the channel that it left, unless that is private.
        left = _channel_left(request, turn_context) if turn_context.private else own
        held = self.store.owned_by({own, left, WORKSPACE})
        shown, doubt = {own}, ""
        try:
            others = {note.owner for note in held} - shown
            if others and self._only_members_read(request, turn_context):
                shown.add(WORKSPACE)
                if left in others and self.places.is_public(left):
                    shown.add(left)
        except NotAllowed as error:
            doubt = str(error)
            logger.warning("Some notes were left out in %s. %s", request.channel, doubt)
        return VisibleNotes([note for note in held if note.owner in shown], doubt)

    def turns(
        self, theirs: Sequence[EarlierTurn], request: Request, turn_context: TurnContext
    ) -> tuple[list[EarlierTurn], list[str]]:
        """Return those of the asker's turns that may be repeated here, and why any others could not be checked."""
        doubts: dict[str, None] = {}
        only_members_read = cache(lambda: self._only_members_read(request, turn_context))

        @cache
        def may_repeat(channel: str) -> bool:
            if self.places.is_direct(channel):
                return turn_context.private
            if channel == channel_of(request) and not turn_context.private:
                return True
            try:
                return only_members_read() and self.places.is_public(channel)
            except NotAllowed as error:
                doubts[str(error)] = None
                return False

        repeatable = [t for t in theirs if self.places.began_with_message(t) and may_repeat(t.channel)]
        return repeatable, list(doubts)

    def _only_members_read(self, request: Request, turn_context: TurnContext) -> bool:
        return self.places.is_internal(request, turn_context) and (
            turn_context.private or self.places.has_only_members(channel_of(request))
        )


def channel_of(request: Request) -> str:
    """Return the channel that the answer goes to, unless the turn has moved into a DM."""
    return (request.cause.channel if isinstance(request.cause, Run) else None) or request.channel


def _channel_left(request: Request, turn_context: TurnContext) -> str:
    return turn_context.branched_from[0].partition(":")[0] if turn_context.branched_from else request.channel
