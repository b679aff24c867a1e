"""The engine's side of the terminal. Worker threads only queue events; the main thread draws them."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue

from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.events import CallFinished, Event
from collmbo_bot.core.surface import Allowed, History
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Call, Person, Post, Request, Turn, TurnContext, time_after

# Whoever has the terminal has the settings and the keys too.
YOU = Person("you", "User", admin=True)
# What a rule of the policy calls every terminal.
CHANNEL = "terminal"


@dataclass(frozen=True)
class LegOver:
    pass


@dataclass(frozen=True)
class LegAbandoned:
    pass


Update = Event | LegOver | LegAbandoned


class TerminalSurface:
    def __init__(self) -> None:
        # No other process may claim these turns: it could not draw on this terminal.
        self.name = f"terminal-{uuid.uuid4().hex[:12]}"
        self.updates: SimpleQueue[Update] = SimpleQueue()
        self._posts: list[Post] = []
        # The last call that has ended.
        self.last_call: Call | None = None

    def hear(self, text: str) -> Request:
        """Add the person's message to the conversation."""
        # Only one person talks here, and the store has the bot's answers.
        at = time_after(self._posts[-1].at if self._posts else 0, SYSTEM_CLOCK.now())
        post = Post(str(len(self._posts)), at, author="", text=text, person=YOU.id)
        self._posts.append(post)
        return Request(post.key, self.name, CHANNEL, YOU.id, post.at)

    def authorize(self, request: Request, *, again: bool = False, unattended: bool = False) -> Allowed:
        notes = "You are talking in a terminal, which shows Markdown."
        return Allowed(TurnContext((), YOU, notes=notes, private=True))

    def history(self, turn: Turn) -> History:
        return History(tuple(self._posts))

    def likely_history(self, turn: Turn) -> None:
        return None

    def make_private(self, turn: Turn) -> Request:
        return turn.request

    def reply(self, turn: Turn, remember: Callable[[Json], None]) -> "TerminalReply":
        return TerminalReply(self._put)

    def _put(self, update: Update) -> None:
        if isinstance(update, CallFinished) and update.call.result:
            self.last_call = update.call
        self.updates.put(update)


class TerminalReply:
    def __init__(self, put: Callable[[Update], None]) -> None:
        self._put = put
        self._open = True

    def begin(self, turn_context: TurnContext) -> None:
        pass

    def show(self, event: Event) -> None:
        if self._open:
            self._put(event)

    def finish(self) -> None:
        self._close(LegOver())

    def abandon(self) -> None:
        self._close(LegAbandoned())

    def _close(self, how: Update) -> None:
        if self._open:
            self._open = False
            self._put(how)
