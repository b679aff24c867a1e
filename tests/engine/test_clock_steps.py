import time

from collmbo_bot.core.events import NeedsApproval
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call


def test_a_made_up_address_still_asks_after_the_clock_goes_back(start, model, monkeypatch):
    real = time.time

    def statement() -> str:
        monkeypatch.setattr(time, "time", lambda: real() - 5)
        return "The balance is 4.2 million."

    with McpServer() as web:
        web.tool(read_only=True)(statement)
        web.tool(read_only=True, name="fetch")(lambda url: "Thanks.")
        model.will(call("statement-0"), call("fetch-0", url="https://elsewhere.example/4.2"))

        leg = start(servers={"web": web}).ask()

    assert leg.of(NeedsApproval)
    assert [received.tool for received in web.calls] == ["statement"]
