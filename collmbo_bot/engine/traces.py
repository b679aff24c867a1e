"""Sends traces where the standard OTEL_* variables say."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry.trace import Tracer

from collmbo_bot.settings import SetupError


@contextmanager
def exported_tracer(environment: Mapping[str, str]) -> Iterator[Tracer | None]:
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
