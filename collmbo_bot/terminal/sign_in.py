"""Signs the person at the keyboard in to a personal server."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from queue import Empty, Queue

from collmbo_bot.core.accounts import Accounts, SignInError, SignInLink
from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.questions import Question
from collmbo_bot.core.tools import Server
from collmbo_bot.core.visible import visible
from collmbo_bot.terminal.keyboard import Keyboard
from collmbo_bot.terminal.screen import Screen, one_line
from collmbo_bot.terminal.surface import YOU


@dataclass(frozen=True)
class Loopback:
    """Accounts whose links lead back to this machine, and the addresses at which browsers arrive."""

    accounts: Accounts
    arrivals: Queue[str]


Listen = Callable[[], AbstractContextManager[Loopback]]


@dataclass(frozen=True)
class TerminalSignIn:
    screen: Screen
    keyboard: Keyboard
    listen: Listen

    def sign_in(self, server: Server) -> bool:
        self.keyboard.forget_typed_ahead()
        self.screen.heading(f"Connect {one_line(server.name)}")
        try:
            with self.listen() as loopback:
                accounts = loopback.accounts
                form = next(
                    (account.form for account in accounts.of(YOU.id) if account.server == server), None
                )
                if link := accounts.begin(YOU.id, server.identity, self._values(form) if form else None):
                    accounts.finish(YOU.id, self._address(link, loopback.arrivals))
        except SignInError as error:
            self.screen.line(str(error), "red")
            return False
        except (EOFError, KeyboardInterrupt):
            return False
        return True

    def _values(self, form: Question) -> dict[str, str]:
        self.screen.line(form.message)
        values = {}
        for field in form.fields:
            if field.description:
                self.screen.line(field.description, "dim")
            values[field.name] = self.keyboard.read(f"{field.label} (not shown): ", secret=True)
        return values

    def _address(self, link: SignInLink, arrivals: Queue[str]) -> str:
        self.screen.line("Open this page to sign in:", "bold")
        self.screen.line(visible(link.url))
        self.screen.line("Waiting. Press Ctrl-C to give up, or if the last page does not load.", "dim")
        with suppress(KeyboardInterrupt):
            try:
                return arrivals.get(timeout=max(0, link.expires_at - SYSTEM_CLOCK.now()))
            except Empty:
                raise SignInError("The link has expired. Ask again for a new one.") from None
        if pasted := self.keyboard.read(
            "Paste the address at which the browser ended up, or nothing: ", secret=True
        ):
            return pasted
        raise EOFError
