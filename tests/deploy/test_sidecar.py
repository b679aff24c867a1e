import sys

import psutil
import pytest
import urllib3
from aiohttp import web

from tests.deploy.containers import Container
from tests.deploy.dockerfile import SIDECAR, start_command
from tests.deploy.stack import Stack
from tests.fakes.serving import Served
from tests.programs import free_port, program

pytestmark = pytest.mark.slow


def running_sidecar(folder):
    for name in ["mcp-proxy", "mcp-server-fetch", "awslabs.aws-documentation-mcp-server"]:
        (folder / name).symlink_to(program(name))
    (folder / "python").symlink_to(sys.executable)
    container = Container(Stack().sidecar, SIDECAR.parent, {"PATH": str(folder)}, {8000: free_port()})
    return container.running(start_command(SIDECAR, "sidecar"))


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    with running_sidecar(tmp_path_factory.mktemp("bin")) as container:
        yield container


def ask(sidecar, server, method, **params):
    return urllib3.request(
        "POST",
        sidecar.moved(f"http://127.0.0.1:8000/servers/{server}/mcp"),
        json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params},
        headers={"Accept": "application/json, text/event-stream"},
        timeout=30,
    ).json()["result"]


def test_the_sidecar_listens_on_loopback_alone(sidecar):
    sockets = psutil.Process(sidecar.process.pid).net_connections()

    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_the_documentation_tools_that_run_without_approval_only_read(sidecar):
    names = [tool["name"] for tool in ask(sidecar, "aws-docs", "tools/list")["tools"]]

    assert "search_documentation" in names
    assert {name.split("_")[0] for name in names} <= {"read", "search", "recommend"}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_fetch_does_not_touch_a_private_address(sidecar, host):
    visits = []

    async def visited(request):
        visits.append(request.path)
        return web.Response(text="internal")

    app = web.Application()
    app.router.add_get("/{path:.*}", visited)
    page = Served(app)
    try:
        urllib3.request("GET", f"{page.url}/by-the-test")
        result = ask(
            sidecar, "fetch", "tools/call", name="fetch", arguments={"url": f"http://{host}:{page.port}/"}
        )
    finally:
        page.close()

    assert result["isError"]
    assert "private" in result["content"][0]["text"]
    assert visits == ["/by-the-test"]


def test_the_health_check_fails_once_a_server_has_died(tmp_path):
    with running_sidecar(tmp_path) as sidecar:
        psutil.Process(sidecar.process.pid).children()[-1].kill()

        assert urllib3.request("GET", sidecar.moved("http://127.0.0.1:8000/status")).status == 200
        assert not sidecar.is_healthy()
