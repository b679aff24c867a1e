"""Code and a person's own account."""

import pytest

from collmbo_bot.core.tools import Outcome
from collmbo_bot.features.code.store import code_calls
from tests.fakes.hosted.wealthfront import Wealthfront
from tests.fakes.mcp_servers.scripted import McpServer
from tests.oauth.test_privacy import Bank

READ = "balance = call('get_accounts-0')\n"


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    with Wealthfront() as bank, McpServer() as web:
        schema = {"type": "object", "properties": {"words": {"type": "string"}}}
        web.tool(lambda words: "found", name="search", read_only=True, schema=schema)
        engine = Bank(tmp_path_factory.mktemp("privacy"), bank, web)
        engine.web = web
        yield engine
        engine.close()


def run(code):
    return "run_code", {"code": code}


@pytest.mark.parametrize(("tool", "told"), [("get_accounts-0", "no tool named"), ("connect-0", "directly")])
def test_code_in_a_channel_never_reaches_a_private_tool(bot, tool, told):
    person = bot.customer(f"ann-{tool}")
    (result,) = bot.doing(person, run(f"print(call({tool!r}))"), conversation=f"channel {tool}").leg().results

    assert result.outcome is Outcome.FAILED
    assert told in result.text
    assert "1111.11" not in result.text


def test_code_cannot_carry_private_data_to_another_server(bot):
    (result,) = (
        bot.doing(bot.customer("ben"), run(READ + "call('search-1', {'words': balance})")).leg().results
    )

    assert "needs a person's approval" in result.text
    assert bot.web.calls == []


def test_what_code_prints_is_as_private_as_what_it_read(bot):
    person = bot.customer("cat")
    (result,) = bot.doing(person, run(READ + "print('1111.11' in balance)")).leg().results

    assert (result.text, [server.name for server in result.sources]) == ("True", ["bank"])
    assert (
        "private data from bank" in bot.doing(person, ("search-1", {"words": "rich"})).leg().card.reasons[0]
    )


def test_the_code_of_a_turn_that_moved_is_for_its_asker_alone(bot):
    message = bot.doing(bot.customer("dan"), ("connect-0", {}), run(READ + "print(1)"), conversation="lobby")
    message.leg()
    ids = [event.call.id for event in message.leg().events if hasattr(event, "call") and event.call.code]

    assert [call.code for call in code_calls(bot.app.database, ids, "dan", "dm")] == [READ + "print(1)"]
    assert code_calls(bot.app.database, ids, "eve", "lobby") == []
