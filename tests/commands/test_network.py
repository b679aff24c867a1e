"""Proxies and certificates, through the real command."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.oauth.http_client import OAuthHttpClient
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, say
from tests.fakes.serving import self_signed
from tests.fakes.slack import FakeSlack
from tests.harness import Bot, collmbo
from tests.harness.toolbox import ToolboxUnderTest
from tests.programs import free_port


@pytest.fixture
def untrusted(tmp_path):
    """The address of a server whose certificate no authority signed."""
    context = self_signed(tmp_path / "server.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_doctor_names_an_untrusted_certificate_and_quotes_a_server_that_exits(tmp_path, untrusted):
    child = {"command": "sh", "args": ["-c", "echo 'The folder /data does not exist' >&2; exit 1"]}
    variables = {
        "SLACK_BOT_TOKEN": "xoxb-made-up",
        "SLACK_APP_TOKEN": "xapp-made-up",
        "SLACK_API_URL": f"{untrusted}/api/",
        "LLM_MODEL": "openai/gpt-4o",
        "OPENAI_API_KEY": "sk-made-up",
        "OPENAI_API_BASE": untrusted,
        "MCP_CONFIG": json.dumps({"mcpServers": {"crm": {"url": f"{untrusted}/mcp"}, "files": child}}),
    }

    lines = collmbo("doctor", cwd=tmp_path, env=variables).stdout.splitlines()

    assert any("Server files" in line and "The folder /data does not exist" in line for line in lines)
    for subject in ("Slack", "Server crm", "Model"):
        assert any(subject in line and "SSL_CERT_FILE" in line for line in lines), (subject, lines)


def test_a_server_is_reached_once_ssl_cert_file_has_its_certificate(tmp_path, untrusted, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))

    with ToolboxUnderTest(crm={"url": f"{untrusted}/mcp"}) as host:
        assert "HTTP 501" in host.statuses(60)[0].reason


def test_a_sign_in_names_an_untrusted_certificate(untrusted):
    with pytest.raises(SignInError, match="SSL_CERT_FILE"):
        OAuthHttpClient().probe(untrusted, {})


def test_the_bot_works_with_quoted_values_and_a_proxy_and_keeps_its_metrics_from_the_public(tmp_path):
    with socket.socket() as proxy, FakeSlack() as slack, FakeModel("openai") as model, McpServer() as server:
        # It refuses every connection.
        proxy.bind(("127.0.0.1", 0))
        server.tool(read_only=True, name="price")(lambda: "64000")
        model.will(call("price-0"), say("It costs 64000."))
        site = f"http://127.0.0.1:{(port := free_port())}"
        variables = slack.env | model.env | {"MCP_SERVER_URL": server.url, "PORT": port, "PUBLIC_URL": site}
        quoted = {name: f'"{value}"' for name, value in variables.items()}

        with Bot(tmp_path, quoted, HTTP_PROXY=f"http://127.0.0.1:{proxy.getsockname()[1]}") as bot:
            bot.ready().wait_for_log("is up")

            assert slack.mention("The price?").wait_for_answer() == "It costs 64000."
            assert model.requests[-1].results == ["64000"]
            assert urllib3.request("GET", f"{site}/metrics").status == 403
