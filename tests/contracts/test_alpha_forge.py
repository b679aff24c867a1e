"""The real alpha-forge-mcp, over a stand-in for its binary."""

import pytest

from tests.fakes.models import call, say
from tests.fakes.slack.interactions import Card

# A second bot, and three outside programs.
pytestmark = pytest.mark.slow

WORK = "forge_status fetch_data run_backtest run_optimize run_walk_forward apply_optimization generate_pinescript"


def read(uri):
    return call("read_resource_3", uri=uri)


def test_the_model_is_given_the_servers_order_of_work(local):
    asked = local.newcomer_asks("is the forge ready?", call("forge_status-3")).finish()
    instructions = (
        asked.requests[0].system.split('"alpha-forge" gives these instructions')[1].split("\nTools")[0]
    )

    assert [name for name in WORK.split() if name not in instructions] == []
    assert asked.values[0]["data"]["binary_found"]


def test_a_long_backtest_shows_its_progress_and_holds_up_nobody_else(local, forge_folder):
    (forge_folder / "hold").touch()
    try:
        asked = local.newcomer_asks("backtest", call("run_backtest-3", symbol="SPY", strategy_id="sma_cross"))
        local.slack.wait_for(lambda: any("開始" in title for title, _ in asked.steps), about=asked.thread)
        assert local.newcomer_asks("meanwhile", call("list_strategies-3")).finish().statuses == ["complete"]
        assert asked.statuses == ["in_progress"]
        local.model.will(say("Sharpe is 1.37."))
    finally:
        (forge_folder / "hold").unlink()

    assert asked.thread.wait_for_answer() == "Sharpe is 1.37."
    assert local.model.requests[-1].results[0].count("sharpe_ratio") == 1
    assert (asked.statuses, asked.cards) == (["complete"], [])


def test_a_failure_sent_as_a_successful_result_shows_no_tick(local):
    asked = local.newcomer_asks(
        "backtest", call("run_backtest-3", symbol="SPY", strategy_id="unknown")
    ).finish()

    assert (asked.values[0]["ok"], asked.values[0]["error"]["code"]) == (False, "strategy_not_found")
    assert asked.statuses == ["error"]


def test_the_model_lists_and_reads_resources_and_templates(local):
    uris = ["forge://strategies", "forge://results", "forge://strategy/sma_cross", "forge://result/run_1"]
    listed, *contents = (
        local.newcomer_asks("what is there?", call("list_resources_3"), [*map(read, uris)]).finish().results
    )

    for uri in (*uris[:2], "forge://strategy/{strategy_id}", "forge://result/{result_id}"):
        assert uri in listed
    for text, expected in zip(contents, ("SMA crossover", "run_1", '"slow"', "1.37"), strict=True):
        assert expected in text


def test_a_prompt_starts_from_the_slash_command_with_a_form(local):
    slack, channel = local.slack, local.slack.add_channel("research")
    local.model.reset()
    local.model.will(say("It holds up."))
    assert "backtest_and_review" in slack.command("/collmbo", "prompts alpha-forge").wait_for_reply().text
    found = slack.command("/collmbo", "prompts optimize_and_verify", channel=channel).wait_for_reply()
    Card(found, slack.user).click("Start")
    assert slack.wait_for_modal().submit({"strategy_id": "sma_cross", "symbol": "7203.T"}) == {}

    posted = slack.conversation(channel).wait_for_message()
    assert slack.conversation(channel, posted.ts).wait_for_answer() == "It holds up."
    said = local.model.requests[0].messages[-1].text
    assert all(word in said for word in ("sma_cross", "7203.T", "run_optimize"))
