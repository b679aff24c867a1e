"""Code has no side effects, so it may simply run again."""

import threading

from collmbo_bot.store.past_calls import past_calls
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call


def test_code_that_a_restart_cuts_off_runs_again_and_its_calls_are_on_record(start_bot, postgres):
    server, restarted = McpServer(), threading.Event()
    server.tool(lambda: "sunny", name="report", read_only=True)
    server.tool(lambda: str(restarted.wait(60)), name="wait", read_only=True)
    with server:
        bot = start_bot(servers={"market": server}, DATABASE_URL=postgres.new_database(), SECRET_KEY="k" * 32)
        exchange = bot.ask("Work it out.", call("run_code", code="print(call('report-0'), call('wait-0'))"))
        bot.slack.wait_for(lambda: len(server.calls) == 2, what="the second call", every=0.01)
        bot.kill()
        restarted.set()
        bot.start().ready()

        assert exchange.finish().results == ["sunny True"]
        assert [past.call.tool for past in past_calls(bot.app.database)].count("report") == 2
