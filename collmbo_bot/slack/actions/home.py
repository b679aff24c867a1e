"""The Home tab. To add to it, list one more `Section`."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from slack_bolt import App

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.errands import Errands
from collmbo_bot.slack.people.door import Door
from collmbo_bot.slack.views.blocks import paragraph, plain

# Slack refuses a tab with more, and the freeze with it.
MAX_BLOCKS = 100
UNAVAILABLE = phrase("This cannot be read just now: the database does not answer.")


@dataclass(frozen=True)
class Section:
    title: str
    # Never waits for start-up. With no blocks, it is left out.
    blocks: Callable[[Person], list[Json]]


class Home:
    def __init__(self, client: SlackClient, door: Door, errands: Errands) -> None:
        self._client, self._door, self._errands = client, door, errands
        self.sections: Sequence[Section] = ()
        self._lock = threading.Lock()
        self._publishing: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def listen(self, app: App) -> None:
        app.event("app_home_opened")(self._opened)

    def refresh(self, user: str) -> None:
        self._errands.run(self._publish, user)

    def _opened(self, event: Json) -> None:
        if event.get("tab") == "home":
            self.refresh(event["user"])

    def _publish(self, user: str) -> None:
        with self._lock:
            theirs = self._publishing.setdefault(user, threading.Lock())
        # One at a time, so that an older state never replaces a newer one.
        with theirs:
            self._client.views_publish(user_id=user, view={"type": "home", "blocks": self._blocks(user)})

    def _blocks(self, user: str) -> list[Json]:
        visitor = self._door.admit_to_controls(user, None, "")
        if visitor.refusal:
            return [paragraph(visitor.refusal)]
        return [block for section in self.sections for block in _shown(section, visitor.person)][:MAX_BLOCKS]


def _shown(section: Section, person: Person) -> list[Json]:
    try:
        blocks = section.blocks(person)
    except StoreError:
        blocks = [paragraph(UNAVAILABLE)]
    return [{"type": "header", "text": plain(section.title, 150)}, *blocks] if blocks else []
