"""The main job: the real Fetch and AWS Documentation servers behind the real mcp-proxy, with Gemini."""

import json

import pytest

from tests.fakes.models import call


def test_a_mention_made_while_the_bot_starts_is_answered_from_the_fetched_page(remote_start):
    _, first = remote_start

    assert "The Kyoto office opens at nine. 京都のオフィスは九時に開きます。" in first.results[0]
    assert [message.text for message in first.thread.bot_messages] == ["We open at **nine**, daily."]
    assert first.thread.bot_messages[0].streamed
    assert first.steps == [("fetch (fetch)", "complete")]


def test_gemini_gets_fetch_without_the_format_that_it_rejects(remote_start):
    schema = remote_start[1].requests[0].tools["fetch-0"].schema

    assert schema["required"] == ["url"]
    assert '"uri"' not in json.dumps(schema)


def test_a_missing_page_is_a_failed_step_and_the_model_is_told_why(remote, site):
    asked = remote.newcomer_asks("read it", call("fetch-0", url=f"{site.url}/missing")).finish()

    assert "404" in asked.results[0]
    assert asked.statuses == ["error"]


def test_the_documentation_tools_are_offered_and_run_without_a_card(remote, site):
    asked = remote.newcomer_asks(
        "read the docs", call("read_documentation-1", url=f"{site.url}/not-aws.html")
    ).finish()

    assert {"search_documentation-1", "read_documentation-1", "recommend-1"} <= asked.requests[0].tools.keys()
    assert "supported domains" in asked.results[0]
    assert asked.steps == [("read_documentation (aws-docs) · failed", "error")]
    assert asked.cards == []
    assert "/not-aws.html" not in site.visits


@pytest.mark.slow
def test_the_bot_answers_while_the_proxy_is_down_and_uses_it_again_when_it_is_back(remote, proxy, site):
    fetch = call("fetch-0", url=site.page("/news", "The proxy has come back to life."))
    proxy.kill()
    try:
        without = remote.newcomer_asks(
            "any news?", [fetch, call("get_market_price-2", symbol="BTCUSDT")]
        ).finish()
    finally:
        proxy.start()

    assert without.statuses == ["error", "complete"]
    assert "back to life" in remote.newcomer_asks("and now?", fetch).finish().results[0]
