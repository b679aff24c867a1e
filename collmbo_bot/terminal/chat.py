"""A conversation at the keyboard, or with piped input, one message a line."""

import sys
from contextlib import suppress
from functools import partial
from queue import Empty
from typing import TextIO

from rich.console import Console

from collmbo_bot.core.approvals import Approval, Decision, Vote
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.events import CallFinished, Decided, Moved, NeedsApproval, NeedsInput, Notice, Resumable
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.turns import Admission
from collmbo_bot.terminal.keyboard import Keyboard
from collmbo_bot.terminal.leg import LegView
from collmbo_bot.terminal.prompts import CardAnswer, TerminalPrompts
from collmbo_bot.terminal.screen import Screen
from collmbo_bot.terminal.sign_in import Listen, TerminalSignIn
from collmbo_bot.terminal.surface import YOU, LegAbandoned, LegOver, TerminalSurface, Update

_GOODBYES = ("exit", "quit", "/exit", "/quit")
_SHOW_CODE = "/code"

Pause = NeedsApproval | Moved | Resumable


class TerminalChat:
    def __init__(
        self,
        console: Console,
        stdin: TextIO | None = None,
        listen: Listen | None = None,
        *,
        show_origins: bool = True,
    ) -> None:
        """Without `listen`, a sign-in is declined. `show_origins` marks values on a card that a model chose."""
        self.surface = TerminalSurface()
        self._screen = Screen(console)
        self._keyboard = Keyboard(self._screen, stdin or sys.stdin)
        self._prompts = TerminalPrompts(self._screen, self._keyboard, show_origins=show_origins)
        self._signing = TerminalSignIn(self._screen, self._keyboard, listen) if listen else None
        # What was run for the latest message, by call.
        self._code: dict[str, str] = {}

    def run(self, turn_service: TurnService, greeting: str = "") -> None:
        """Returns at the end of input or Ctrl-C, which in a turn only stops it, and at a card says no."""
        self._screen.write(greeting)
        with suppress(EOFError, KeyboardInterrupt):
            while (text := self._keyboard.read("> ").strip()).lower() not in _GOODBYES:
                if text.lower() == _SHOW_CODE:
                    self._screen.line("\n\n".join(self._code.values()) or "The last answer ran no code.")
                elif text:
                    self._code.clear()
                    self.ask(turn_service, text)
                    if self._code:
                        self._screen.line(f"Type {_SHOW_CODE} to see the code that ran.", "dim")
                    self._screen.line("")

    def ask(self, turn_service: TurnService, text: str) -> None:
        """See one message through to its end, with its cards and questions."""
        try:
            if turn_service.submit(request := self.surface.hear(text)) is Admission.BUSY:
                self._screen.line("Too much work is waiting. Try again in a moment.", "yellow")
                turn_service.dismiss(request)
                return
            while (ending := self._watch(turn_service)) and self._should_continue(turn_service, ending):
                pass
        except StoreError as error:
            self._screen.line(str(error), "red")
        finally:
            self._screen.settle()

    def _watch(self, turn_service: TurnService) -> Pause | None:
        leg = LegView(self._screen)
        try:
            return self._leg(turn_service, leg)
        except KeyboardInterrupt:
            self._screen.line("Stopping. Press Ctrl-C again to leave.", "dim")
            if turn_service.stop(self.surface.name, YOU):
                self._wind_down(leg)
            else:
                self._leg(turn_service, leg)
            return None

    def _leg(self, turn_service: TurnService, leg: LegView) -> Pause | None:
        """Show one leg, and give what it ended with."""
        ending: Pause | None = None
        withdrawn = False
        while True:
            match update := self._next_update(leg):
                # That was the last leg of an earlier turn. This message's own is yet to come.
                case LegOver() if withdrawn:
                    withdrawn = False
                case LegOver():
                    return ending
                case Decided(Approval(decision=Decision.WITHDRAWN)):
                    withdrawn = True
                case LegAbandoned():
                    self._screen.line("The turn was interrupted, and starts again.", "dim")
                    leg.running.clear()
                    ending, withdrawn = None, False
                case NeedsApproval() | Moved() | Resumable():
                    ending = update
                case NeedsInput(call, question_id, question):
                    if not turn_service.answer(question_id, YOU.id, self._prompts.ask(call, question)):
                        self._screen.line("The question had lapsed, so the answer was not sent.", "yellow")
                case _:
                    leg.show(update)
                    if isinstance(update, CallFinished) and update.call.code:
                        self._code[update.call.id] = update.call.code

    def _wind_down(self, leg: LegView) -> None:
        """Show how a stopped turn's calls ended. Its last leg repeats the words that are on show."""
        more = False
        while not isinstance(update := self._next_update(leg), LegOver) or more:
            more = isinstance(update, NeedsApproval | Moved)
            if isinstance(update, CallFinished | Notice):
                leg.show(update)

    def _should_continue(self, turn_service: TurnService, ending: Pause) -> bool:
        match ending:
            case NeedsApproval(approval):
                return self._decide(turn_service, approval)
            case Resumable(turn_id, leg, failed):
                return (
                    self._prompts.go_on(failed=failed)
                    and turn_service.resume(turn_id, leg, YOU) is Vote.COUNTED
                )
        return True

    def _next_update(self, leg: LegView) -> Update:
        while True:
            self._screen.animate(leg.running.values())
            with suppress(Empty):
                return self.surface.updates.get(timeout=0.1)

    def _decide(self, turn_service: TurnService, approval: Approval) -> bool:
        """Whether the turn goes on."""
        if approval.sign_in:
            answer: CardAnswer | None = CardAnswer(
                bool(self._signing and self._signing.sign_in(approval.sign_in))
            )
        else:
            answer = self._prompts.decide(approval, partial(turn_service.edit, approval.id, YOU))
        if answer is None:
            return True
        _, standing = turn_service.vote(approval.id, YOU, approve=answer.approve, reason=answer.reason)
        if standing is not None and standing.decision is not Decision.PENDING:
            return True
        self._screen.line("Others must approve this." if standing else "The card is gone.", "yellow")
        return False
