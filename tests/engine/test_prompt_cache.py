"""Within a conversation, each request begins with the one before it."""

import json
from itertools import pairwise

import pytest

from collmbo_bot.core.tools import BUILT_IN
from tests.benchmarks.servers import generated_tools
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import PROVIDERS, call
from tests.fakes.models.caching import prompt_text


@pytest.fixture(scope="module")
def records():
    server = McpServer()
    for tool in generated_tools()[:120]:
        spec = {"name": tool["name"], "description": tool["description"], "schema": tool["inputSchema"]}
        server.tool(lambda key: key * 50_000, read_only=True, **spec)
    with server:
        yield server


def breaks(exchanges):
    texts = [prompt_text(request) for each in exchanges for request in each.requests]
    return [n for n, (last, new) in enumerate(pairwise(texts), 1) if not new.startswith(last)]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_topic_asker_note_link_or_long_result_shifts_the_prompt_and_loading_a_tool_does_once(
    start_bot, records, provider
):
    bot = start_bot(servers={"records": records}, provider=provider)
    kei = bot.slack.add_user("kei", tz="Asia/Tokyo", locale="ja-JP")
    exchanges = [
        bot.ask("Get the sales invoice.", call("get_sales_invoice-0", key="a"), answer="A0.").finish()
    ]

    def follow_up(text, *steps, **options):
        answer = f"A{len(exchanges)}."
        exchanges.append(bot.ask(text, *steps, answer=answer, thread=exchanges[0].thread, **options).finish())

    follow_up("会議はいつですか？", user=kei)
    follow_up("Remember we pay in euros", call("remember", text="we pay in euros"))
    follow_up("Rank the alerts in https://example.slack.com/archives/C0123456789/p1700000000000100")
    assert breaks(exchanges) == []

    load = call("load_tools", names=["rank_sales_asset-0"])
    follow_up("資産の順位は？", load, call("rank_sales_asset-0", key=""), user=kei)
    follow_up("Thanks.")
    assert len(breaks(exchanges)) == 1
    assert '+0900" locale="ja-JP">\n@collmbo 資産' in exchanges[-1].requests[0].text


def test_the_built_in_tools_together_take_under_1500_tokens(start_bot, tmp_path):
    import litellm

    (skill := tmp_path / "skills" / "report").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: report\ndescription: Write the report.\n---\nBe brief.\n")
    bot = start_bot(SKILLS=str(skill.parent))
    specs = [tool.spec for tool in bot.app.toolbox.catalogue().tools if tool.server == BUILT_IN]
    functions = [{"name": s.name, "description": s.description, "parameters": s.schema} for s in specs]

    assert {"load_skill", "run_code", "post_to_slack", "create_trigger"} <= {spec.name for spec in specs}
    assert 500 < len(litellm.encoding.encode(json.dumps(functions, separators=(",", ":")))) < 1500
