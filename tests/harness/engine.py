"""The real engine, store, toolbox and LiteLLM in this process, behind a surface that only records."""

import itertools
import queue
import threading
import time
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from unittest import mock

from collmbo_bot.app import App
from collmbo_bot.core.events import CallFinished, NeedsApproval, Notice
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.surface import Allowed, History
from collmbo_bot.core.turns import Person, Post, Request, TurnContext
from collmbo_bot.engine.runner import Runner, RunnerLimits
from collmbo_bot.settings import parse_settings

ALICE = Person("U1", "alice")
BOB = Person("U2", "bob")
ADMIN = Person("U3", "admin", admin=True)
QUICK = RunnerLimits(poll_seconds=0.05)
# Set when the worker that plays the current leg is done with it.
_worker_done = ContextVar("worker_done", default=None)


def _telling_when_done(work, *arguments):
    _worker_done.set(done := threading.Event())
    try:
        work(*arguments)
    finally:
        done.set()


class RecordedLeg:
    """The events of one leg, as the surface was shown them."""

    def __init__(self):
        self.events = []
        self._changed = threading.Condition()
        self._worker_done = None

    def begin(self, turn_context):
        pass

    def show(self, event):
        with self._changed:
            self.events.append(event)
            self._changed.notify_all()

    def finish(self):
        self._worker_done = _worker_done.get()
        self.show(None)

    def abandon(self):
        pass

    def wait_until(self, found):
        with self._changed:
            assert self._changed.wait_for(found, 60), self.events

    def wait_for(self, kind):
        self.wait_until(lambda: self.of(kind))
        return self.of(kind)[0]

    def ended(self):
        """The turn has also let go of its lease, which it does a moment after its last event."""
        self.wait_for(type(None))
        assert self._worker_done.wait(60)
        return self

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def text(self):
        text = ""
        for event in self.of(Text | Retracted):
            text = text + event.delta if isinstance(event, Text) else text[: len(text) - event.length]
        return text.strip()

    @property
    def notices(self):
        return "\n".join(notice.text for notice in self.of(Notice))

    @property
    def results(self):
        return [event.call.result for event in self.of(CallFinished)]

    @property
    def outcomes(self):
        return [result.outcome for result in self.results]

    @property
    def card(self):
        (asked,) = self.of(NeedsApproval)
        return asked.approval


class SentMessage:
    """A message that a test has sent, and the legs of the turn that answers it."""

    def __init__(self, request, person):
        self.request, self.person = request, person
        self.legs = queue.SimpleQueue()
        self.admission = None

    def begun(self):
        """The turn's next leg, as soon as it starts."""
        return self.legs.get(timeout=60)

    def leg(self):
        return self.begun().ended()


class RecordingSurface:
    """A surface that keeps each reply's events. Engines can share one, as processes share Slack."""

    name = "recording"

    def __init__(self):
        self.messages, self.posts, self.branches = {}, {}, {}
        self._keys = itertools.count()

    def post(self, text, person, conversation):
        request = Request(
            f"m{next(self._keys)}", conversation, conversation, person and person.id, time.time()
        )
        author = person.name if person else "an app"
        self.posts.setdefault(conversation, []).append(Post(request.key, request.at, author, text))
        message = self.messages[request.key] = SentMessage(request, person)
        return message

    def authorize(self, request, **_):
        person = self.messages[request.key].person
        return Allowed(TurnContext((), person, private=self.is_private(request.conversation)))

    def is_private(self, conversation):
        return conversation in self.branches

    def history(self, turn):
        here = turn.request.conversation
        trunk = self.branches.get(here)
        posts = [*(self.posts[trunk[0]] if trunk else ()), *self.posts.get(here, ())]
        return History(posts, branched_from=trunk)

    def likely_history(self, turn):
        return None

    def make_private(self, turn):
        request = turn.request
        self.branches[f"dm of {request.requester}"] = (request.conversation, request.at)
        return replace(request, conversation=f"dm of {request.requester}")

    def reply(self, turn, remember):
        leg = RecordedLeg()
        self.messages[turn.request.key].legs.put(leg)
        return leg


class Engine:
    """One process of the bot without Slack, for tests of its events, leases and limits."""

    def __init__(self, surface, model, environment, limits=QUICK):
        self.surface = surface
        self.app = App(parse_settings(environment))
        with mock.patch("collmbo_bot.engine.runner.Runner", partial(Runner, limits=limits)):
            self.turn_service, self.runner = self.app.turn_service(surface)
        self.runner.workers._work = partial(_telling_when_done, self.runner.workers._work)
        self.app.start(self.runner, model)
        self.app.toolbox.statuses(60)

    def send(self, text="Go on.", person=ALICE, conversation="thread"):
        message = self.surface.post(text, person, conversation)
        message.admission = self.turn_service.submit(message.request)
        return message

    def ask(self, *arguments, **options):
        """The first leg of the answer."""
        return self.send(*arguments, **options).leg()

    def approved(self, text="Go on.", person=ALICE, **options):
        """The leg after the asker has approved the first card."""
        message = self.send(text, person, **options)
        self.turn_service.vote(message.leg().card.id, person, approve=True)
        return message.leg()

    def wait_until_idle(self):
        assert self.runner.workers.wait_until_idle(60)

    def close(self):
        self.app.close()
