"""Asks the model about a conversation as it was last known, while the surface reads it as it stands.

The turn itself works only from that read. It gets the early answer if it comes to the very same prompt.
"""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from queue import Empty, SimpleQueue

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import Completion, Interrupted, Model, Prompt, Retracted, Text, Usage
from collmbo_bot.core.threads import run_in_thread
from collmbo_bot.engine.metering import AnswerStream
from collmbo_bot.engine.prompt_builder import BuiltPrompt
from collmbo_bot.engine.telemetry import Telemetry

logger = logging.getLogger(__name__)

_STOP_CHECK_SECONDS = 0.05


class EarlyRequest:
    """One leg's request that is made ahead of time. Closing it interrupts the request."""

    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._asked: tuple[Model, Prompt] | None = None
        self._too_late = self._used = False
        # The model that answered, if that is known, and what the request has cost.
        self._cost: tuple[str, Usage] | None = None
        self._pieces: SimpleQueue[Text | Retracted | Completion | Exception] = SimpleQueue()

    def start(self, guess: Callable[[], tuple[Model, BuiltPrompt] | None]) -> None:
        """Call `guess` on another thread, and make the request that it returns."""
        run_in_thread("early-request", self._run, guess)

    def answer_to(self, model: Model, prompt: Prompt) -> AnswerStream | None:
        """Return the early answer if it is to this prompt, and else drop it."""
        if self._take() == (model, prompt):
            self._used = True
            return self._relay(prompt.stop)
        self._stop.set()
        return None

    def close(self) -> tuple[str, Usage] | None:
        """Returns the model and the cost of a request that was made and not used."""
        self._take()
        self._stop.set()
        return None if self._used else self._cost

    def _take(self) -> tuple[Model, Prompt] | None:
        with self._lock:
            asked, self._asked, self._too_late = self._asked, None, True
        return asked

    def _run(self, guess: Callable[[], tuple[Model, BuiltPrompt] | None]) -> None:
        try:
            asked = guess()
        except Exception:
            # The turn takes the same steps, and reports what goes wrong in them.
            logger.debug("The model could not be asked early.", exc_info=True)
            return
        with self._lock:
            if asked is None or self._too_late:
                return
            model, built = asked
            self._asked = model, built.prompt
            # A request that is interrupted reports nothing, though its prompt is billed.
            self._cost = "", Usage(input_tokens=built.tokens)
        try:
            answer = self._telemetry.round(model, replace(built.prompt, stop=self._stop))
            while True:
                self._pieces.put(next(answer))
        except StopIteration as end:
            self._cost = end.value.model, end.value.usage
            self._pieces.put(end.value)
        except Exception as error:
            if isinstance(error, ModelError):
                self._cost = error.model, error.usage
            self._pieces.put(error)

    def _relay(self, stop: threading.Event) -> AnswerStream:
        while not stop.is_set():
            try:
                piece = self._pieces.get(timeout=_STOP_CHECK_SECONDS)
            except Empty:
                continue
            if isinstance(piece, Completion):
                return piece
            if isinstance(piece, Exception):
                raise piece
            yield piece
        self._stop.set()
        raise Interrupted
