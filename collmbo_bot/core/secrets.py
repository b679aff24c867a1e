"""Keeps keys and secret URLs out of text that is logged, shown or sent to the model."""

import re
import threading
from collections.abc import Iterable
from urllib.parse import quote

MASK = "[secret]"
# Shorter values, such as "true" or a port, would be masked all over ordinary text.
SHORTEST = 8

_URL_PARTS = re.compile(r"\b([a-z][a-z0-9+]{1,20}://)(?:[^\s/]{1,500}@)?([^\s/?#'\"]+)([^\s'\"]*)")
_KEY_SHAPES = re.compile(
    r"\b(?:xox[a-z]-|xapp-|sk-|AIza|AKIA|ASIA)[\w*-]{8,}|(?<=\b[Bb]earer )[\w.~+/=-]{8,}"
    r"|(?<=[Kk]ey=)[^\s&'\"]+|(?<=[Tt]oken=)[^\s&'\"]+"
)


class Secrets:
    """Every secret that the process holds. Parts add theirs as they learn them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()
        self._values: tuple[str, ...] = ()
        self.add(*values)

    def add(self, *values: str) -> None:
        forms = {
            form for value in values if len(value) >= SHORTEST for form in (value, quote(value, safe=""))
        }
        with self._lock:
            self._values = tuple(sorted({*self._values, *forms}, key=len, reverse=True))

    def mask(self, text: str) -> str:
        """Hide the known secrets and nothing else. For results, whose other text must stay whole."""
        for value in self._values:
            text = text.replace(value, MASK)
        return text

    def scrub(self, text: str) -> str:
        """Hide anything that might be a secret: a URL keeps only its host. For errors and logs."""
        text = _URL_PARTS.sub(lambda url: url[1] + url[2] + ("/…" if url[3] else ""), text)
        return _KEY_SHAPES.sub(MASK, self.mask(text))
