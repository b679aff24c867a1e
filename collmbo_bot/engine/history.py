"""Weaves people's messages, as they stand now, together with the rounds that are stored."""

import html
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from collmbo_bot.core.messages import AssistantMessage, UserMessage
from collmbo_bot.core.tools import Result
from collmbo_bot.core.turns import Call, PastTurn, Post, Request, Round, Scene

_OUR_TAG = re.compile(r"<(?=\s*/?\s*message\b)", re.IGNORECASE)

# The unit that is kept or dropped whole, so that no call loses its result.
Entry = UserMessage | Round


def weave(scene: Scene, past: Sequence[PastTurn], request: Request) -> list[Entry]:
    """Oldest first, but the request's own message last, whatever has been answered since."""
    zone = ZoneInfo(scene.timezone)
    answered = {turn.key for turn in past if turn.rounds}
    # From here on, the store has the bot's words with their formatting and their calls.
    stored_since = min([request.at, *(turn.at for turn in past)])
    timed: list[tuple[float, int, Entry]] = []
    for post in scene.posts:
        if post.mine and post.at < stored_since:
            timed.append((post.at, 0, Round(0, AssistantMessage(post.text))))
        elif not post.mine and post.key != request.key and (post.at <= request.at or post.key in answered):
            timed.append((post.at, 0, _said(post, zone)))
    timed += [(turn.at, 1, done) for turn in past for done in turn.rounds]
    timed += [(math.inf, 0, _said(post, zone)) for post in scene.posts if post.key == request.key]
    return [entry for *_, entry in sorted(timed, key=lambda item: item[:2])]


def calls_in(entries: Sequence[Entry]) -> list[Call]:
    return [call for entry in entries if isinstance(entry, Round) for call in entry.calls]


def with_result(past: PastTurn, call_ids: Collection[str], result: Result) -> PastTurn:
    def ended(call: Call) -> Call:
        return replace(call, result=result) if call.id in call_ids else call

    return replace(
        past, rounds=tuple(replace(done, calls=tuple(map(ended, done.calls))) for done in past.rounds)
    )


def _said(post: Post, zone: ZoneInfo) -> UserMessage:
    # Providers join neighbouring messages, so a text must not be able to pass for somebody else's.
    text = _OUR_TAG.sub("‹", post.text)
    author, at = html.escape(post.author or "the user"), datetime.fromtimestamp(post.at, zone)
    return UserMessage(f'<message from="{author}" at="{at:%a %Y-%m-%d %H:%M %z}">\n{text}\n</message>')
