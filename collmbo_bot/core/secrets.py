"""Keeps keys and secret URLs out of text that is logged, shown or sent to the model."""

import re
import threading
from collections.abc import Iterable
from typing import Any

from collmbo_bot.core.escapes import Finder, Span, remembering
from collmbo_bot.locales.phrases import edited

MASK = "[secret]"
# Shorter values, such as "true" or a port, would be masked all over ordinary text.
SHORTEST = 8

# A password such as "postgres" or "Administrator" is also a word. No word has five consonants in a row.
_WORD = re.compile(r"(?!(?i:.*[^aeiouy]{5}))(?:[A-Z]?[a-z]{7,14}|[A-Z]{8,15})")
# One such as "postgres1" or "12345678" is also a part of other words and numbers.
_PART_OF_A_WORD = re.compile(r"[A-Za-z]*\d{0,4}|\d{8,12}")
_BEFORE_A_PASSWORD = re.compile(
    r"(?:(?:pass(?:w(?:or)?d|phrase)?|pwd|secret|token|api.?key|パスワード)[\"']? ?[=:：] ?[\"']?"
    r"|--password |://[^\s:/@]*:|Bearer )\Z",
    re.IGNORECASE,
)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{40,}")
_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]")
_URL_PARTS = re.compile(r"\b([a-z][a-z0-9+]{1,20}://)(?:[^\s/]{1,500}@)?([^\s/?#'\"]+)([^\s'\"]*)")
_KEY_SHAPES = re.compile(
    r"\b(?:xox[a-z]-|xapp-|sk-|AIza|AKIA|ASIA)[\w*-]{8,}|(?<=\b[Bb]earer )[\w.~+/=-]{8,}"
    r"|(?<=[Kk]ey=)[^\s&'\"]+|(?<=[Tt]oken=)[^\s&'\"]+"
)


class Secrets:
    """Every secret that the process holds. Parts add theirs as they learn them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()
        self._hold(frozenset())
        self.add(*values)

    @property
    def values(self) -> frozenset[str]:
        return self._values

    def add(self, *values: str) -> None:
        # A private key is logged, and often shown, a line at a time.
        lines = [line for value in values if "\n" in value for line in _KEY_LINE.findall(value)]
        new = {value for value in map(str.strip, (*values, *lines)) if len(value) >= SHORTEST}
        with self._lock:
            if not new <= self._values:
                self._hold(self._values | new)

    def keep_only(self, *values: str) -> None:
        """Replace them all. For a connection that lasts, whose tokens would otherwise pile up."""
        with self._lock:
            if self._values != frozenset(values):
                self._hold(frozenset(values))

    def _hold(self, values: frozenset[str]) -> None:
        self._values = values
        self._built: Finder | None = None
        self._known_spans = remembering(self.spans)

    def spans(self, text: str) -> list[Span]:
        """Where the known secrets stand in the text, in any common escaping."""
        return self.finder().spans(text, self._is_secret_here)

    def mask(self, text: str) -> str:
        """Hide the known secrets and nothing else. For results, whose other text must stay whole."""
        return edited(text, self._mask)

    def _mask(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in self._known_spans(text):
            pieces += [text[done:start], MASK]
            done = end
        return "".join([*pieces, text[done:]]) if pieces else text

    def mask_json(self, value: Any) -> Any:
        """Hide the known secrets in each string of a JSON value."""
        if isinstance(value, dict):
            return {self.mask(name): self.mask_json(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self.mask_json, value))
        return self.mask(value) if isinstance(value, str) else value

    def scrub(self, text: str) -> str:
        """Hide anything that might be a secret: a URL keeps only its host. For errors and logs."""
        return edited(text, self._scrub)

    def _scrub(self, text: str) -> str:
        text = _URL_PARTS.sub(lambda url: url[1] + url[2] + ("/…" if url[3] else ""), text)
        return _KEY_SHAPES.sub(MASK, self.mask(text))

    def finder(self) -> Finder:
        """The index of the secrets. It is another object once they have changed."""
        with self._lock:
            if self._built is None:
                words = set(filter(_WORD.fullmatch, self._values))
                self._built = Finder(self._values - words, words)
            return self._built

    def _is_secret_here(self, text: str, start: int, end: int) -> bool:
        """A word is a secret only where it is given as a password, and no weak password is one inside a word."""
        found = text[start:end]
        is_word = _WORD.fullmatch(found)
        if found not in self._values or not (
            is_word or (len(found) < 13 and _PART_OF_A_WORD.fullmatch(found))
        ):
            return True
        if _ALPHANUMERIC.match(text, end) or (start and _ALPHANUMERIC.match(text, start - 1)):
            return False
        return not is_word or bool(_BEFORE_A_PASSWORD.search(text, max(0, start - 80), start))
