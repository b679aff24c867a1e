import socket
from contextlib import ExitStack

import pytest
import urllib3
from prometheus_client import CollectorRegistry, Counter
from prometheus_client.parser import text_string_to_metric_families

from collmbo_bot.settings import SetupError
from collmbo_bot.web.server import health_routes, serving
from tests.programs import free_port


class Site(ExitStack):
    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.readiness = list
        self.registry = CollectorRegistry()

    def start(self):
        self.enter_context(
            serving("127.0.0.1", self.port, health_routes(lambda: self.readiness(), self.registry))
        )

    def get(self, path, method="GET"):
        response = urllib3.request(method, f"http://127.0.0.1:{self.port}{path}", retries=False, timeout=5)
        return response.status, response.data.decode()


@pytest.fixture
def site():
    site = Site()
    site.start()
    yield site
    site.close()


def test_readiness_names_each_problem_and_recovers_while_the_bot_stays_alive(site):
    site.readiness = lambda: ["The disk is full.", "Slack に未接続"]
    assert site.get("/readyz") == (503, "The disk is full.\nSlack に未接続\n")
    assert site.get("/healthz") == (200, "alive\n")

    site.readiness = list
    assert site.get("/readyz?probe=1") == (200, "ready\n")


def test_a_check_that_crashes_fails_and_shows_its_error_only_in_the_log(site, caplog):
    site.readiness = lambda: [{}["hunter2"]]

    assert site.get("/readyz") == (500, "Failed. The log says why.\n")
    assert "KeyError" in caplog.text


def test_prometheus_can_read_the_metrics(site):
    Counter("turns", "Turns.", registry=site.registry).inc(3)

    turns, *_ = text_string_to_metric_families(site.get("/metrics")[1])

    assert (turns.name, turns.samples[0].value) == ("turns", 3)


def test_head_works_and_an_unknown_path_lists_the_known_ones(site, capfd):
    assert site.get("/healthz", "HEAD") == (200, "")
    assert site.get("/") == (404, "Not found. Try /healthz, /readyz, /metrics.\n")
    assert capfd.readouterr().err == ""


def test_a_silent_client_holds_up_neither_a_probe_nor_a_restart(site):
    with socket.create_connection(("127.0.0.1", site.port)):
        assert site.get("/healthz")[0] == 200
        site.close()
        site.start()
        assert site.get("/healthz")[0] == 200


def test_a_port_in_use_is_one_line_that_names_the_setting(site):
    with pytest.raises(SetupError, match=rf"^PORT: .*:{site.port}: Address already in use\. Choose .*$"):
        site.enter_context(serving("127.0.0.1", site.port, {}))


@pytest.mark.parametrize(
    ("token", "sent", "status"),
    [("abc", "Bearer abc", 200), ("abc", "Bearer abé", 403), ("abc", "", 403), (None, "Bearer None", 403)],
)
def test_a_guarded_path_answers_only_to_its_token(token, sent, status):
    with serving("127.0.0.1", 0, health_routes(list, CollectorRegistry()), {"/metrics": token}) as port:
        site = f"http://127.0.0.1:{port}"
        assert urllib3.request("GET", f"{site}/metrics", headers={"Authorization": sent}).status == status
        assert urllib3.request("GET", f"{site}/readyz").status == 200
