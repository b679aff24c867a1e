"""Reads what the person types, or what is piped in."""

import sys
from getpass import getpass
from typing import TextIO

from collmbo_bot.terminal.screen import Screen


class Keyboard:
    def __init__(self, screen: Screen, stdin: TextIO) -> None:
        self._screen, self._stdin = screen, stdin
        self._put_back: list[str] = []
        self.piped = not stdin.isatty()

    def read(self, prompt: str, *, secret: bool = False) -> str:
        """The next line. Raises EOFError at the end of input, and KeyboardInterrupt at Ctrl-C."""
        if secret and not self.piped:
            return getpass(prompt)
        self._screen.line(prompt.rstrip() if self.piped else prompt, "bold", end="")
        try:
            line = self._put_back.pop() if self._put_back else self._stdin.readline()
            if not line:
                raise EOFError
        except (EOFError, KeyboardInterrupt):
            self._screen.line("")
            raise
        # Undecodable bytes arrive as lone surrogates, which no database or provider takes.
        line = line.rstrip("\r\n").removeprefix("\ufeff").encode(errors="replace").decode()
        if self.piped:
            self._screen.line("" if secret else f" {line}".rstrip())
        return line

    def put_back(self, line: str) -> None:
        self._put_back.append(f"{line}\n")

    def forget_typed_ahead(self) -> None:
        """A "y" that was typed before a card appeared is no answer to it."""
        if not self.piped and sys.platform != "win32":
            import termios

            termios.tcflush(self._stdin, termios.TCIFLUSH)
