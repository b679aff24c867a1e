"""The files of a Slack message, fetched so that the bot's token reaches only Slack."""

import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from urllib.parse import urljoin

import urllib3
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

from collmbo_bot.core.attachments import Attachment, FileUnavailable, Unreadable
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase

SECONDS = 120
_REDIRECTS = 5
_CHUNK = 1 << 18
_FILE_HOSTS = {"files.slack.com", "files-origin.slack.com", "files.slack-gov.com"}
# Slack sends some downloads on to here, with an address that needs no token.
_SIGNED_PLACES = {("https", "slack-files.com", None)}
# Parsing HTML takes some fifty times its size in memory.
HTML_BYTES = 2_000_000
_SLACKS_OWN_PAGE = re.compile(rb"<title>([^<]{0,200}\| )?Slack</title>")

_LOGIN_PAGE = phrase("Slack answered with a login page. An admin must give the app the files:read scope.")
_ELSEWHERE = phrase("It is kept outside Slack. Upload the file itself.")
_WITHHELD = phrase("Slack does not let me open it. Upload it again in this thread.")
_TOO_COMPLEX = phrase("It is too long or too deeply nested to read. Attach a part of it.")
_BROKE_OFF = phrase("The download from Slack failed. I will try again with your next message.")


@dataclass(frozen=True)
class Downloads:
    pool: urllib3.PoolManager
    token: str = field(repr=False)
    api_url: str

    def attachments(self, files: Iterable[Json], owner: str | None) -> tuple[Attachment, ...]:
        return tuple(
            Attachment(
                # A snippet can be edited.
                f"{file.get('id')} {file.get('size')} {file.get('edit_timestamp')}",
                file.get("name", "a file"),
                0 if file.get("is_external") else file.get("size", 0),
                owner,
                partial(self._fetch, file),
            )
            for file in files
        )

    def _fetch(self, file: Json, limit: int, given_up: threading.Event) -> bytes:
        if file.get("is_external"):
            raise Unreadable(_ELSEWHERE)
        if not (url := file.get("url_private")):
            raise FileUnavailable(_WITHHELD)
        try:
            for _ in range(_REDIRECTS):
                # Parsed by the library that will connect, so that both see the same host.
                address = parse_url(url)
                answer = self.pool.request(
                    "GET", address.url, headers=self._headers(address), redirect=False, preload_content=False
                )
                try:
                    if not (location := answer.get_redirect_location()):
                        return _content(answer, file, limit, given_up)
                finally:
                    # Closing a response that has been read to its end leaves its connection open.
                    answer.close()
                    answer.release_conn()
                url = urljoin(url, location)
        except (HTTPError, ValueError):
            pass
        raise FileUnavailable(_BROKE_OFF)

    def _headers(self, address: Url) -> dict[str, str]:
        """Return the headers for one of Slack's file servers. Raises Unreadable for any other."""
        if _place(address) in {_place(parse_url(self.api_url)), *(("https", h, None) for h in _FILE_HOSTS)}:
            return {"Authorization": f"Bearer {self.token}"}
        if _place(address) in _SIGNED_PLACES:
            return {}
        # Without the scope, Slack sends the visitor on to the workspace's own site.
        if (address.host or "").endswith((".slack.com", ".slack-gov.com")):
            raise FileUnavailable(_LOGIN_PAGE)
        raise Unreadable(_ELSEWHERE)


def _place(address: Url) -> tuple[str | None, str | None, int | None]:
    return address.scheme, address.host, address.port


def _content(answer: urllib3.BaseHTTPResponse, file: Json, limit: int, given_up: threading.Event) -> bytes:
    if answer.status != 200:
        raise FileUnavailable(_WITHHELD if answer.status in {401, 403, 404} else _BROKE_OFF)
    content, deadline = bytearray(), monotonic() + SECONDS
    while len(content) <= limit and (chunk := answer.read1(_CHUNK)):
        content += chunk
        if given_up.is_set() or monotonic() > deadline:
            raise FileUnavailable(_BROKE_OFF)
    if not answer.headers.get("Content-Type", "").startswith("text/html"):
        return bytes(content)
    # A page that someone uploaded has the size that Slack gave. A canvas or an e-mail need not.
    if len(content) != file.get("size") and (not file.get("html") or _SLACKS_OWN_PAGE.search(content)):
        raise FileUnavailable(_LOGIN_PAGE)
    return _as_text(content) if file.get("html") else bytes(content)


def _as_text(html: bytearray) -> bytes:
    from collmbo_bot.files.webpage import as_markdown

    with suppress(RecursionError):
        if len(html) <= HTML_BYTES:
            return as_markdown(html.decode(errors="replace")).encode()
    raise Unreadable(_TOO_COMPLEX)
