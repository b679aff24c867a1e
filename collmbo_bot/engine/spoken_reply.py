"""The reply to a message that must be answered. It never shows the word that asks for silence."""

import re

from collmbo_bot.core.events import Event, Notice
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.runs import SILENCE, silent_ending
from collmbo_bot.core.surface import Reply
from collmbo_bot.core.turns import TurnContext
from collmbo_bot.locales.phrases import phrase

NOTHING = Notice(phrase("I have nothing to report."))
_DECORATION = re.compile(r"[\W_]+")
_LETTERS = _DECORATION.sub("", SILENCE)
# An opening of more characters than this is shown, whatever follows.
_LONGEST_HELD = 2 * len(SILENCE)


class SpokenReply:
    """A reply that must answer, and so never shows the word that asks for silence."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        # The text since the last event of another kind. It is held while it could still become the bare word.
        self._deltas: list[str] = []
        self._holding = True

    def begin(self, turn_context: TurnContext) -> None:
        self._reply.begin(turn_context)

    def show(self, event: Event) -> None:
        match event:
            case Text(delta):
                self._deltas.append(delta)
                if not self._holding:
                    self._reply.show(event)
                elif not _may_become_silence("".join(self._deltas)):
                    self._release()
            case Retracted(length):
                self._release()
                text = "".join(self._deltas)
                self._deltas = [text[: max(0, len(text) - length)]]
                self._holding = not self._deltas[0]
                self._reply.show(event)
            case _:
                self._end_text()
                self._reply.show(event)

    def finish(self) -> None:
        self._end_text()
        self._reply.finish()

    def abandon(self) -> None:
        self._reply.abandon()

    def _release(self) -> None:
        if self._holding and (text := "".join(self._deltas)):
            self._reply.show(Text(text))
        self._holding = False

    def _end_text(self) -> None:
        text = "".join(self._deltas)
        if not (ending := silent_ending(text)):
            self._release()
        elif not self._holding:
            self._reply.show(Retracted(len(ending)))
        if ending and not text.removesuffix(ending).strip():
            self._reply.show(NOTHING)
        self._deltas, self._holding = [], True


def _may_become_silence(text: str) -> bool:
    return len(text) <= _LONGEST_HELD and _LETTERS.startswith(_DECORATION.sub("", text))
