"""The files of a Slack message, fetched so that the bot's token reaches only Slack."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from urllib.parse import urljoin

import urllib3
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

from collmbo_bot.core.attachments import Attachment, Unavailable, Unreadable
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase

SECONDS = 120
_REDIRECTS = 5
_CHUNK = 1 << 18
_FILE_HOSTS = {"files.slack.com", "files-origin.slack.com", "files.slack-gov.com"}
_KEPT = ("id", "name", "size", "is_external", "url_private", "edit_timestamp")

_LOGIN_PAGE = phrase("Slack answered with a login page. An admin must give the app the files:read scope.")
_ELSEWHERE = phrase("It is kept outside Slack. Upload the file itself.")
_WITHHELD = phrase("Slack does not let me open it. Upload it again in this thread.")
_BROKE_OFF = phrase("The download from Slack failed. I will try again with your next message.")


def shared_files(wire: Json) -> list[Json]:
    """What `Downloads` needs of a message's files, forwarded ones too. It is plain JSON, so a turn can store it."""
    parts = (wire, *(wire.get("attachments") or ()))
    files = [file for part in parts for file in part.get("files") or ()]
    # A tombstone is what is left of a deleted file.
    return [{key: f[key] for key in _KEPT if f.get(key)} for f in files if f.get("mode") != "tombstone"]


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
            raise Unavailable(_WITHHELD)
        try:
            for _ in range(_REDIRECTS):
                headers = {"Authorization": f"Bearer {self.token}"}
                answer = self.pool.request(
                    "GET", self._trusted(url), headers=headers, redirect=False, preload_content=False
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
        raise Unavailable(_BROKE_OFF)

    def _trusted(self, url: str) -> str:
        # Parsed by the library that will connect, so that both see the same host.
        address = parse_url(url)
        if _place(address) in {_place(parse_url(self.api_url)), *(("https", h, None) for h in _FILE_HOSTS)}:
            return address.url
        # Without the scope, Slack sends the visitor on to the workspace's own site.
        if (address.host or "").endswith((".slack.com", ".slack-gov.com")):
            raise Unavailable(_LOGIN_PAGE)
        raise Unreadable(_ELSEWHERE)


def _place(address: Url) -> tuple[str | None, str | None, int | None]:
    return address.scheme, address.host, address.port


def _content(answer: urllib3.BaseHTTPResponse, file: Json, limit: int, given_up: threading.Event) -> bytes:
    if answer.status != 200:
        raise Unavailable(_WITHHELD if answer.status in {401, 403, 404} else _BROKE_OFF)
    content, deadline = bytearray(), monotonic() + SECONDS
    while len(content) <= limit and (chunk := answer.read1(_CHUNK)):
        content += chunk
        if given_up.is_set() or monotonic() > deadline:
            raise Unavailable(_BROKE_OFF)
    # A page that someone uploaded is HTML too, but it has the size that Slack gave.
    if answer.headers.get("Content-Type", "").startswith("text/html") and len(content) != file.get("size"):
        raise Unavailable(_LOGIN_PAGE)
    return bytes(content)
