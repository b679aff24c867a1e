"""Shares the images and other media of results in the thread."""

import base64
import logging
import mimetypes
from collections import Counter
from collections.abc import Mapping

from collmbo_bot.core.tools import Media
from collmbo_bot.slack.client import ATTEMPTS, SlackUnavailable
from collmbo_bot.slack.outbound.reply_client import Refused, ReplyClient
from collmbo_bot.slack.outbound.reply_state import ReplyState
from collmbo_bot.slack.views.blocks import clip

# In one leg.
MOST_FILES = 20

log = logging.getLogger(__name__)


class Uploads:
    def __init__(self, client: ReplyClient, state: ReplyState) -> None:
        self._client = client
        self._state = state
        self._settled: set[str] = set()
        self._failures: Counter[str] = Counter()

    def share(self, media: Mapping[str, Media]) -> None:
        for key in [key for key in media if key not in self._settled]:
            try:
                if len(self._settled) < MOST_FILES:
                    self._share(key, media[key])
                elif len(self._settled) == MOST_FILES:
                    log.warning("Only the first %d files of a reply are shared in Slack.", MOST_FILES)
            except (Refused, SlackUnavailable, ValueError) as error:
                self._failures[key] += 1
                if isinstance(error, SlackUnavailable) and self._failures[key] < ATTEMPTS:
                    raise
                if str(error) == "missing_scope":
                    self._settled.update(media)
                    return
                log.warning("A result's file may not have been shared in Slack: %s", error)
            self._settled.add(key)

    def _share(self, key: str, media: Media) -> None:
        name = clip(media.name.rpartition("/")[2], 100) or "result"
        name += "" if "." in name else mimetypes.guess_extension(media.mime_type) or ""
        if key not in self._state.files:
            content = base64.b64decode(media.base64)
            slot = self._client.call(
                "files.getUploadURLExternal", as_json=False, filename=name, length=len(content)
            )
            self._client.web.upload(slot["upload_url"], content)
            self._state.files[key] = slot["file_id"]
            self._state.save()
        # Slack completes a file only once, so with the id stored this is safe to repeat.
        to, files = self._client.to, [{"id": self._state.files[key], "title": name}]
        self._client.call(
            "files.completeUploadExternal", files=files, channel_id=to.channel, thread_ts=to.thread_ts
        )
