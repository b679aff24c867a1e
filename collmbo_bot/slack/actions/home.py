"""The Home tab. To add to it, list one more `HomeSection`."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from slack_bolt import App

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.background_tasks import BackgroundTasks
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views.blocks import paragraph, plain

# Slack refuses a tab with more, and the freeze with it.
MAX_BLOCKS = 100
UNAVAILABLE = phrase("This cannot be read just now: the database does not answer.")


@dataclass(frozen=True)
class HomeSection:
    title: str
    # Never waits for start-up. With no blocks, it is left out.
    blocks: Callable[[Person], list[Json]]


class Home:
    def __init__(
        self, client: SlackClient, access_check: AccessCheck, background_tasks: BackgroundTasks
    ) -> None:
        self._client, self._access_check, self._background_tasks = client, access_check, background_tasks
        self.sections: Sequence[HomeSection] = ()
        self._lock = threading.Lock()
        self._publishing: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def listen(self, app: App) -> None:
        app.event("app_home_opened")(self._opened)

    def refresh(self, user: str) -> None:
        self._background_tasks.run(self._publish, user)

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
        access_result = self._access_check.admit_to_controls(user, None, "")
        if access_result.refusal:
            return [paragraph(access_result.refusal)]
        return [block for section in self.sections for block in _shown(section, access_result.person)][
            :MAX_BLOCKS
        ]


def _shown(section: HomeSection, person: Person) -> list[Json]:
    try:
        blocks = section.blocks(person)
    except StoreError:
        blocks = [paragraph(UNAVAILABLE)]
    return [{"type": "header", "text": plain(section.title, 150)}, *blocks] if blocks else []
