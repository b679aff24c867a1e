"""Metrics, logs and traces of one turn through the real `collmbo run`."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from collmbo_bot.engine.telemetry import exported_tracer
from collmbo_bot.settings import SetupError
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.programs import free_port


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_turn_shows_in_metrics_logs_and_traces_and_its_words_do_not(start_bot, broker, collector):
    with FakeSlack() as slack, FakeModel("openai") as model:
        model.will(call("price-0", symbol="xyzzy"), say("xyzzy is dear."))
        traces = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
        bot = start_bot(
            slack, model, traces, MCP_SERVER_URL=broker.url, PORT=free_port(), LOG_LEVEL="DEBUG", process=True
        )
        assert slack.mention("What does xyzzy cost?").wait_for_answer() == "xyzzy is dear."
        bot.wait_for_log("Turn ended")
        metrics = bot.get("/metrics").text
        assert bot.stop() == 0

    values = {
        (sample.name.removeprefix("collmbo_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }
    assert values["turns_total", "answered"] == values["first_word_seconds_count",] == 1
    assert values["tool_calls_total", "ok", f"127.0.0.1:{broker.port}", "price"] == 1
    assert values["tokens_total", "input"] > values["tokens_total", "output"] > 0
    assert values["cost_dollars_total",] > values["backlog",] == 0

    (turn_id,) = {r["turn"] for r in bot.records if r["message"].startswith(("Call of", "Turn ended"))}
    spans = [
        span
        for body in collector.bodies
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
    (turn,) = [span for span in spans if span.name == "turn"]
    assert turn_id in str(turn.attributes)
    assert [s.name for s in spans if s.parent_span_id == turn.span_id] == ["model", "tool price", "model"]
    assert "xyzzy" not in bot.log + metrics + str(spans)


@pytest.mark.parametrize(
    ("name", "value"), [("OTEL_TRACES_EXPORTER", "zipkin"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]
)
def test_traces_that_would_never_arrive_are_refused_at_start_up(name, value):
    with (
        pytest.raises(SetupError, match=name),
        exported_tracer({"OTEL_TRACES_EXPORTER": "otlp", name: value}),
    ):
        pass
