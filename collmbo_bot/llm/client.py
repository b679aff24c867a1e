"""The model, through LiteLLM, with retries and fallbacks."""

import logging
import random
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field

import litellm

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import AssistantMessage, Completion, ContextOverflow, Prompt, Retracted, Text
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.llm.answers import StreamedAnswer, read_completion
from collmbo_bot.llm.bookkeeping import unrecorded
from collmbo_bot.llm.concessions import blamed_tools, concede
from collmbo_bot.llm.connections import Pool, closing_responses
from collmbo_bot.llm.declarations import Declarations, Toolset
from collmbo_bot.llm.failures import ATTEMPTS, Failure, Kind, diagnose
from collmbo_bot.llm.inabilities import Inability, inability_in, within
from collmbo_bot.llm.requests import write_request
from collmbo_bot.llm.routes import Route, find_routes
from collmbo_bot.llm.startup import configure_litellm, rehearse
from collmbo_bot.settings import Settings

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
# How long a model that was down or busy goes behind its fallbacks.
REST_SECONDS = 60
MAX_CONCESSIONS = 12

log = logging.getLogger(__name__)


@dataclass
class _Candidate:
    route: Route
    declarations: Declarations
    rests_until: float = 0.0
    inabilities: set[Inability] = field(default_factory=set)


class LiteLlmModel:
    """Safe across threads. Raises SetupError for a model that cannot work as configured."""

    def __init__(
        self, settings: Settings, secrets: Secrets, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        configure_litellm()
        self._candidates = [_Candidate(route, Declarations(route.dialect)) for route in find_routes(settings)]
        self._secrets = secrets
        self._sleep = sleep
        self._timeout = settings.llm_timeout_seconds
        self._pool = Pool()
        for candidate in self._candidates:
            rehearse(candidate.route)

    @property
    def input_tokens(self) -> int:
        return self._candidates[0].route.input_tokens

    def complete(self, prompt: Prompt) -> Generator[Text | Retracted, None, Completion]:
        now = time.monotonic()
        kinds = []
        for candidate in sorted(self._candidates, key=lambda each: each.rests_until > now):
            outcome = yield from self._persist(candidate, prompt)
            if isinstance(outcome, Completion):
                return outcome
            if outcome.kind is Kind.TOO_LONG:
                raise ContextOverflow(outcome.kind.value)
            if outcome.kind in ATTEMPTS:
                candidate.rests_until = time.monotonic() + REST_SECONDS
            kinds.append(outcome.kind)
        raise ModelError(kinds[0].value)

    def _persist(
        self, candidate: _Candidate, prompt: Prompt
    ) -> Generator[Text | Retracted, None, Completion | Failure]:
        """Ask one model until it answers, or until asking again is no use."""
        used = {r.name for m in prompt.messages if isinstance(m, AssistantMessage) for r in m.requests}
        attempts = concessions = 0
        prompt = within(prompt, candidate.inabilities)
        while True:
            toolset = candidate.declarations.offer(prompt.tools, used)
            outcome = yield from self._attempt(candidate.route, prompt, toolset)
            if isinstance(outcome, Completion):
                return outcome
            log.warning(
                "%s failed: %s",
                self._secrets.scrub(candidate.route.name),
                self._secrets.scrub(outcome.detail)[:2000],
            )
            if (inability := inability_in(outcome.detail)) and (
                less := within(prompt, {inability})
            ) != prompt:
                log.warning("%s %s.", self._secrets.scrub(candidate.route.name), inability.value)
                candidate.inabilities.add(inability)
                prompt = less
                continue
            if outcome.kind is Kind.REFUSED and (concessions := concessions + 1) <= MAX_CONCESSIONS:
                blamed = blamed_tools(outcome.detail, prompt, toolset)
                for spec in blamed:
                    candidate.declarations.demote(spec)
                if reduced := prompt if blamed else concede(outcome.detail, prompt):
                    prompt = reduced
                    continue
            attempts += 1
            pause = outcome.retry_after
            if pause is None:
                pause = FIRST_PAUSE_SECONDS * 2 ** (attempts - 1) * random.uniform(0.75, 1.25)
            if attempts >= ATTEMPTS.get(outcome.kind, 1) or pause > LONGEST_PAUSE_SECONDS:
                return outcome
            self._sleep(pause)

    def _attempt(
        self, route: Route, prompt: Prompt, toolset: Toolset
    ) -> Generator[Text | Retracted, None, Completion | Failure]:
        shown = 0
        try:
            request = write_request(prompt, route, toolset)
            request |= {"client": self._pool.handler} if route.takes_client else {}
            with closing_responses():
                response = litellm.completion(
                    **request, **unrecorded(request), timeout=self._timeout, max_retries=0
                )
                if prompt.stream:
                    with closing(response):
                        for text in (answer := StreamedAnswer(response, route)):
                            shown += len(text)
                            yield Text(text)
                    response = answer.whole()
            completion = read_completion(response, route, toolset)
        except Exception as error:
            # LiteLLM lets through the errors of every library beneath it.
            if shown:
                yield Retracted(shown)
            return diagnose(error)
        if rest := completion.message.text[shown:]:
            yield Text(rest)
        return completion

    def close(self) -> None:
        self._pool.close()
