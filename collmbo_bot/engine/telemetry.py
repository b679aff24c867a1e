"""Metrics, traces and log lines of turns, rounds and calls. None of them holds what people wrote."""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace

from opentelemetry.trace import INVALID_SPAN, Span, StatusCode, Tracer
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.events import Event, NeedsApproval, Notice
from collmbo_bot.core.messages import Completion, Model, Prompt, Retracted, Text, Usage
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Turn
from collmbo_bot.settings import SetupError

logger = logging.getLogger(__name__)

_SECONDS = (0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300, 900)


@dataclass
class LegMetrics:
    """When a leg first spoke and how it ended, as gathered from its events."""

    first_word_at: float | None = None
    # answered, waiting (for approval), notice (the bot had to say something itself) or silent.
    ending: str = "silent"

    def see(self, event: Event) -> None:
        if isinstance(event, Text):
            self.first_word_at = self.first_word_at or SYSTEM_CLOCK.now()
            self.ending = "answered"
        elif isinstance(event, Notice | NeedsApproval):
            self.ending = "notice" if isinstance(event, Notice) else "waiting"


class Telemetry:
    """Reports turns, rounds and calls as metrics, traces and log lines."""

    def __init__(self, registry: CollectorRegistry | None = None, tracer: Tracer | None = None) -> None:
        self._tracer = tracer

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace="collmbo", registry=registry)

        def histogram(name: str, text: str, *labels: str) -> Histogram:
            return Histogram(name, text, labels, namespace="collmbo", registry=registry, buckets=_SECONDS)

        self._turns = counter("turns", "Turns that ended or parked.", "ending")
        self._first_word = histogram("first_word_seconds", "From a message to the model's first word.")
        self._calls = counter("tool_calls", "Tool calls.", "server", "tool", "outcome")
        self._call_time = histogram("tool_call_seconds", "How long tool calls took.", "server")
        self._tokens = counter("tokens", "Tokens that the model read and wrote.", "direction")
        self._cached = counter("cached_tokens", "Input tokens that the provider read from its cache.")
        self._cost = counter("cost_dollars", "The model's cost, at LiteLLM's list prices.")
        self._running = Gauge("collmbo_turns_running", "Turns at work in this process.", registry=registry)
        self._backlog = Gauge("collmbo_backlog", "Turns that wait to be worked on.", registry=registry)
        self._overdue = Gauge(
            "collmbo_tool_calls_overdue", "Calls that have long had no answer.", ["server"], registry=registry
        )

    def watch_overdue(self, server: str, count: Callable[[str], int]) -> None:
        self._overdue.labels(server).set_function(lambda: count(server))

    def watch_load(self, running: Callable[[], int], backlog: Callable[[], int]) -> None:
        self._running.set_function(running)
        self._backlog.set_function(backlog)

    @contextmanager
    def leg(self, turn: Turn) -> Iterator[LegMetrics]:
        watch, started = LegMetrics(), time.monotonic()
        with self._span("turn") as span:
            span.set_attribute("collmbo.turn", turn.id)
            yield watch
            span.set_attribute("collmbo.ending", watch.ending)
        self._turns.labels(watch.ending).inc()
        # A later leg's words have also waited for a person's click.
        if watch.first_word_at and not turn.leg:
            self._first_word.observe(max(0, watch.first_word_at - turn.request.at))
        logger.info("Turn ended as %s after %.2f s.", watch.ending, time.monotonic() - started)

    def call(self, tool: Tool, send: Callable[[], Result]) -> Result:
        server, started = tool.server.name, time.monotonic()
        with self._span(f"tool {tool.name}") as span:
            result = send()
            span.set_attributes({"gen_ai.tool.name": tool.name, "collmbo.server": server})
            span.set_attribute("collmbo.outcome", result.outcome.value)
            if result.outcome is not Outcome.OK:
                span.set_status(StatusCode.ERROR)
        seconds = time.monotonic() - started
        self._call_time.labels(server).observe(seconds)
        self._calls.labels(server, tool.name, result.outcome).inc()
        logger.info("Call of %s on %s: %s.", tool.name, server, result.outcome)
        return replace(result, seconds=seconds)

    def round(self, model: Model, prompt: Prompt) -> Generator[Text | Retracted, None, Completion]:
        with self._span("model") as span:
            try:
                completion = yield from model.complete(prompt)
            except ModelError as error:
                self._count(error.usage)
                raise
            usage = completion.usage
            span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)
        self._count(usage)
        return completion

    def _count(self, usage: Usage) -> None:
        self._tokens.labels("input").inc(usage.input_tokens)
        self._tokens.labels("output").inc(usage.output_tokens)
        self._cached.inc(usage.cached_tokens)
        self._cost.inc(usage.dollars)

    def _span(self, name: str) -> AbstractContextManager[Span]:
        return _traced(self._tracer, name) if self._tracer else nullcontext(INVALID_SPAN)


@contextmanager
def exported_tracer(environment: Mapping[str, str]) -> Iterator[Tracer | None]:
    """Give a tracer that sends where the standard OTEL_* variables say, or None if they name no place."""

    def variable(name: str) -> str | None:
        return environment.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or environment.get(
            f"OTEL_EXPORTER_OTLP_{name}"
        )

    exporter = environment.get("OTEL_TRACES_EXPORTER")
    if exporter == "none" or not (exporter or variable("ENDPOINT")):
        yield None
        return
    if exporter not in {None, "otlp"}:
        raise SetupError("OTEL_TRACES_EXPORTER: must be otlp or none.")
    if variable("PROTOCOL") not in {None, "http/protobuf"}:
        raise SetupError(
            "OTEL_EXPORTER_OTLP_PROTOCOL: must be http/protobuf. Collectors take it on port 4318."
        )

    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    named = "OTEL_SERVICE_NAME" in environment or "service.name" in environment.get(
        "OTEL_RESOURCE_ATTRIBUTES", ""
    )
    # Not made the global provider: our libraries' own spans would carry arguments and secret URLs.
    provider = TracerProvider(resource=Resource.create({} if named else {"service.name": "collmbo"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    try:
        yield provider.get_tracer("collmbo")
    finally:
        provider.shutdown()


@contextmanager
def _traced(tracer: Tracer, name: str) -> Iterator[Span]:
    # An exception's text may hold a secret, so a span gets only its type.
    with tracer.start_as_current_span(name, record_exception=False, set_status_on_exception=False) as span:
        try:
            yield span
        except Exception as error:
            span.set_status(StatusCode.ERROR, type(error).__name__)
            raise
