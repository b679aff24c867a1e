"""The model, through LiteLLM, with retries and fallbacks."""

import logging
import random
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import (
    AssistantMessage,
    Completion,
    ContextOverflow,
    Interrupted,
    Prompt,
    Retracted,
    Text,
    Usage,
)
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.llm import refusals
from collmbo_bot.llm.answer_text import AnswerText, with_reminder
from collmbo_bot.llm.answers import read_completion
from collmbo_bot.llm.declarations import Declarations, Toolset
from collmbo_bot.llm.failures import ATTEMPTS, Failure, FailureKind, diagnose
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.requests import write_request
from collmbo_bot.llm.routes import Route, find_route, find_routes
from collmbo_bot.llm.sender import RequestSender
from collmbo_bot.llm.startup import configure_litellm, rehearse
from collmbo_bot.settings import Settings

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
# How long a model that was down or busy goes behind its fallbacks.
REST_SECONDS = 60
MAX_ADJUSTMENTS = 12
# Between tries to learn the window from a server that was not ready.
LOOKUP_SECONDS = 30
_UNREPORTED = Usage(unreported_tries=1)

log = logging.getLogger(__name__)


@dataclass
class _Candidate:
    """A configured model, and what its refusals have taught about it."""

    route: Route
    declarations: Declarations
    rests_until: float = 0.0
    unsupported_features: set[refusals.UnsupportedFeature] = field(default_factory=set)
    next_lookup: float = 0.0

    def current_route(self) -> Route:
        """Return the route, found again if its server was not ready to describe the model."""
        if (settings := self.route.ask_again_with) and time.monotonic() >= self.next_lookup:
            self.next_lookup = time.monotonic() + LOOKUP_SECONDS
            if not (found := find_route(settings)).ask_again_with:
                self.route = found
        return self.route


class LiteLlmModel:
    """Asks the configured models in order, with retries.

    Safe across threads. Raises SetupError for a model that cannot work as configured.
    """

    def __init__(
        self, settings: Settings, secrets: Secrets, sleep: Callable[[float], object] | None = None
    ) -> None:
        configure_litellm()
        self._candidates = [_Candidate(route, Declarations(route.dialect)) for route in find_routes(settings)]
        self._secrets = secrets
        self._sleep = sleep
        self._timeout = settings.llm_timeout_seconds
        self._sender = RequestSender(self._timeout)
        for candidate in self._candidates:
            rehearse(candidate.route)

    @property
    def input_tokens(self) -> int:
        return self._in_order()[0].current_route().input_tokens

    def _in_order(self) -> list[_Candidate]:
        now = time.monotonic()
        return sorted(self._candidates, key=lambda each: each.rests_until > now)

    def complete(self, prompt: Prompt) -> Generator[Text | Retracted, None, Completion]:
        kinds = []
        wasted: list[Usage] = []
        for candidate in self._in_order():
            outcome = yield from self._complete_with_retries(candidate, prompt, wasted)
            if isinstance(outcome, Completion):
                return replace(outcome, usage=sum(wasted, outcome.usage), model=candidate.route.name)
            if outcome.kind is FailureKind.TOO_LONG:
                raise ContextOverflow(outcome.kind.value)
            if outcome.kind in ATTEMPTS:
                candidate.rests_until = time.monotonic() + REST_SECONDS
            kinds.append(outcome.kind)
        raise ModelError(kinds[0].value, sum(wasted, Usage()), self._candidates[0].route.name)

    def _complete_with_retries(
        self, candidate: _Candidate, prompt: Prompt, wasted: list[Usage]
    ) -> Generator[Text | Retracted, None, Completion | Failure]:
        """Ask one model until it answers, or until asking again is no use. What failed tries cost goes in `wasted`."""
        used = {r.name for m in prompt.messages if isinstance(m, AssistantMessage) for r in m.requests}
        attempts = adjustments = 0
        while True:
            prompt = refusals.within(prompt, candidate.unsupported_features)
            toolset = candidate.declarations.offer(prompt.tools, used)
            route = candidate.current_route()
            outcome = yield from self._attempt(route, prompt, toolset, wasted)
            if isinstance(outcome, Completion):
                return outcome
            log.warning(
                "%s failed: %s",
                self._secrets.scrub(candidate.route.name),
                self._secrets.scrub(outcome.detail)[:2000],
            )
            if self._learn(candidate, route, prompt, outcome):
                continue
            if outcome.kind is FailureKind.REFUSED and (adjustments := adjustments + 1) <= MAX_ADJUSTMENTS:
                blamed = refusals.blamed_tools(outcome.detail, prompt, toolset)
                for spec in blamed:
                    candidate.declarations.demote(spec)
                if reduced := prompt if blamed else refusals.fallback_prompt(outcome.detail, prompt):
                    prompt = reduced
                    continue
            if outcome.kind is FailureKind.GARBLED:
                prompt = with_reminder(prompt)
            attempts += 1
            pause = outcome.retry_after
            if pause is None:
                pause = FIRST_PAUSE_SECONDS * 2 ** (attempts - 1) * random.uniform(0.75, 1.25)
            if attempts >= ATTEMPTS.get(outcome.kind, 1) or pause > LONGEST_PAUSE_SECONDS:
                return outcome
            (self._sleep or prompt.stop.wait)(pause)

    def _learn(self, candidate: _Candidate, route: Route, prompt: Prompt, failure: Failure) -> bool:
        """Keep what a failure tells of the model or its endpoint. Return whether to ask again at once."""
        feature = refusals.unsupported_feature_in(failure.detail)
        if change := refusals.changed_route(route, failure):
            candidate.route, why = change
        elif feature and refusals.within(prompt, {feature}) != prompt:
            candidate.unsupported_features.add(feature)
            why = feature.value
        else:
            return False
        log.warning("%s %s.", self._secrets.scrub(route.name), why)
        return failure.kind is not FailureKind.TOO_LONG

    def _attempt(
        self, route: Route, prompt: Prompt, toolset: Toolset, wasted: list[Usage]
    ) -> Generator[Text | Retracted, None, Completion | Failure]:
        if prompt.stop.is_set():
            raise Interrupted
        shown, timer = AnswerText(), ProgressTimer(self._timeout, prompt.stop)
        usage = Usage()
        try:
            with self._sender.send(write_request(prompt, route, toolset), route, timer) as reader:
                for text in reader:
                    usage = _UNREPORTED
                    yield from shown.feed(text) if prompt.stream else ()
                answer = reader.answer()
            usage = route.usage(answer.usage, answer.billed)
            completion = replace(read_completion(answer, route, toolset), usage=usage)
            return (yield from shown.finish(completion, answer, toolset.by_alias))
        except Exception as error:
            # LiteLLM lets through the errors of every library beneath it.
            if prompt.stop.is_set():
                raise Interrupted from None
            wasted.append(usage)
            yield from shown.retract()
            if timer.expired:
                return Failure(FailureKind.SILENT, "It made no progress within LLM_TIMEOUT_SECONDS.")
            return diagnose(error)

    def close(self) -> None:
        self._sender.close()
