"""What a stand-in does with one request. A list of steps makes one answer."""

import json
import re
import threading
from dataclasses import dataclass, fields, replace


@dataclass(frozen=True)
class Call:
    name: str
    raw: str
    id: str | None = None

    @property
    def arguments(self):
        return json.loads(self.raw or "{}")


@dataclass(frozen=True)
class Step:
    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    truncated: bool = False
    garbled: bool = False
    status: int = 0
    error: str = ""
    code: str = ""
    retry_after: float | None = None
    overflow: bool = False
    cut: str = ""
    release: threading.Event | None = None
    held_after: int = 0
    keep_alive: bytes = b""
    finish_reason: str = ""

    @property
    def tokens(self):
        return re.findall(r"\s*\S{1,40}|\s+", self.text)


def say(text, truncated=False):
    """`say("")` is an empty answer. A truncated one ran out of output tokens."""
    return Step(text=text, truncated=truncated)


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments, ensure_ascii=False))


def raw_call(name, arguments, id=None):
    """A call whose arguments are this very text, JSON or not."""
    return Step(calls=(Call(name, arguments, id),))


def think(text):
    """A signed thinking block, to go in a list with the rest of the answer."""
    return Step(thinking=text)


def fail(status, message="The stand-in was told to fail.", retry_after=None, code=""):
    """OpenAI and Anthropic name some failures by a code beside the message."""
    return Step(status=status, error=message, retry_after=retry_after, code=code)


def garble(text):
    """After this text, the model writes a call that Gemini cannot parse."""
    return Step(text=text, garbled=True)


def overflow():
    """The provider's own way to say that the prompt is too long."""
    return Step(overflow=True)


def cut(text, cleanly=False):
    """The answer breaks off after this text: the connection drops, or the body just ends."""
    return Step(text=text, cut="cleanly" if cleanly else "abruptly")


def break_off(text, message, code=""):
    """The stream reports an error after this text."""
    return Step(text=text, cut="with an error", error=message, code=code)


def keep_alive(part=b": PROCESSING\n\n"):
    """The stream holds nothing but this, over and over."""
    return Step(keep_alive=part)


def end_with(reason):
    """A finish reason of a compatible server's own, to go in a list with the rest of the answer."""
    return Step(finish_reason=reason)


def hold(release, step, after=0):
    """Wait for the Event: before answering at all or, in a stream, after so many words."""
    return replace(merged(step), release=release, held_after=after)


def merged(steps):
    if isinstance(steps, Step):
        return steps
    values = {f.name: v for step in steps for f in fields(Step) if (v := getattr(step, f.name)) != f.default}
    calls = tuple(each for step in steps for each in step.calls)
    return Step(**values | {"text": "".join(step.text for step in steps), "calls": calls})
