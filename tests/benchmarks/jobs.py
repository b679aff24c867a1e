"""One turn: what it must do, what the stand-ins saw of it, and whether it was right."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from secrets import token_hex
from typing import NamedTuple

READ, WRITE = "look_up", "place_order"


class Incorrect(Exception):
    """An answer was lost or wrong, so the work has no time."""


def result_for(key):
    """Only a call that reached the server can bring this to the model."""
    return hashlib.sha256(key.encode()).hexdigest()[:16]


@lru_cache
def _words(count):
    """After the first, in paragraphs of a hundred."""
    return [(" " if number % 100 else "\n\n") + f"word{number}" for number in range(1, count)]


class Step(NamedTuple):
    """One call of any tool. In its arguments, $KEY stands for the job's key and $ID for the latest result's id."""

    tool: str
    arguments: dict
    # What its result must hold.
    sign: str


@dataclass(eq=False)
class Job:
    words: int = 100
    rounds: int = 0
    calls: int = 3
    tool: str = READ
    # Earlier texts of the thread that must reach the model.
    context: tuple = ()
    # Characters of filler in each result.
    bulk: int = 0
    # The server never answers its calls.
    hangs: bool = False
    # The bot may add words of its own to the answer.
    notices: bool = False
    # Python that it runs in place of calling the server. FILE stands for the id of the thread's file.
    code: str = ""
    # The calls that it makes, one a round, in place of `rounds`.
    steps: tuple = ()
    # What the server answers its calls with, in place of the usual text.
    result: str = ""
    # More words of the message.
    said: str = ""

    id: str = field(default_factory=lambda: token_hex(5))
    thread: object = None
    asked_at: float = 0
    # How many messages the thread held when this one was written.
    position: int = 0
    spec_size: int = 0
    requests: int = 0
    requested_at: float = 0
    steps_done: int = 0
    result_id: str = ""
    summaries: int = 0
    # What the model missed in a request. Nobody waits for such a job's answer.
    complaint: str = ""
    # When the model last asked for calls, and how long each round's results took to come back.
    called_at: float = 0
    gaps: list = field(default_factory=list)
    received: list = field(default_factory=list)
    received_at: float = 0

    @property
    def text(self):
        return f"Please do job{self.id} {self.said}".strip()

    @property
    def tokens(self):
        return [f"done{self.id}", *_words(self.words)]

    def keys(self, round):
        return [f"{self.id}.{round}.{call}" for call in range(self.calls)]

    @property
    def replies(self):
        later = self.thread.channel.threads.get(self.thread.ts, [])[self.position :]
        # A message that comes while the last turn is being closed is confirmed in private.
        return [m for m in later if m.from_bot and not m.only_for]

    @property
    def answered(self):
        last = self.tokens[-1].strip()
        return any(not m.streaming and m.changes and last in m.changes[-1][1] for m in self.replies)

    @property
    def fault(self):
        """None if Slack shows exactly the model's answer, and each call was made exactly once."""
        shown = [word for message in self.replies for word in message.text.split()]
        answer = "".join(self.tokens).split()
        if self.notices:
            shown = [word for word in shown if word in answer]
        if not self.answered or shown != answer:
            return f"{self.complaint} Slack shows {self.replies}".strip()
        return self.fault_in_calls

    @property
    def fault_in_calls(self):
        if self.steps:
            return None if self.steps_done == len(self.steps) else f"{self.steps_done} steps were done"
        keys = [] if self.code else [key for round in range(self.rounds) for key in self.keys(round)]
        if sorted(self.received) != sorted(keys):
            return f"the server received {self.received}"
        return None

    @property
    def first_word(self):
        return self._until(self.tokens[0])

    @property
    def last_word(self):
        return self._until(self.tokens[-1].strip())

    def _until(self, word):
        return min(at for m in self.replies for at, text in m.changes if word in text) - self.asked_at
