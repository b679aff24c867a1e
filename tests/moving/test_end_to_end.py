"""One bot, set up from the examples of docs/moving.md."""

import base64
import io

import pytest
from PIL import Image

from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.harness import collmbo, running_bot
from tests.moving.page import DOTENV, FILES
from tests.moving.stores import vector_stores


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved")
    (folder / "config").mkdir()
    server = McpServer()

    @server.tool(read_only=True)
    def look():
        return "Seen."

    for name, text in FILES.items():
        for host in ("docs", "tickets", "wiki"):
            text = text.replace(f"https://{host}.example.com/mcp", server.url)
        (folder / name).write_text(text)
    (folder / ".env").write_text(
        DOTENV + "POLCY=policy.yaml\nSLACK_APP_LOG_LEVEL=INFO\nTICKETS_TOKEN=tickets-1\n"
    )
    stricter = {
        "IMAGE_INPUT_ENABLED": "false",
        "PDF_FILE_ACCESS_ENABLED": "false",
        "REDACTION_ENABLED": "true",
        "REDACT_PHONE_PATTERN": r"ext\d+",
    }
    with (
        server,
        vector_stores(vs_handbook=["Leave is 20 days."], vs_contracts=[]) as stores,
        # Another provider, since the stores take OpenAI's address.
        running_bot(
            folder,
            stricter,
            provider="anthropic",
            process=True,
            OPENAI_BASE_URL=stores,
            OPENAI_API_KEY="none",
        ) as bot,
    ):
        yield bot


def test_a_local_tool_that_is_marked_read_only_runs_unasked(bot):
    exchange = bot.newcomer_asks("Any desk?", call("free_desks", day="2027-01-04", floor=2)).finish()

    assert '["2-A","2-B"]' in exchange.results[0]


def test_any_other_local_tool_asks_first(bot):
    exchange = bot.newcomer_asks("Book it", call("book_desk", desk="2-A", day="2027-01-04"))

    assert "local" in exchange.click("Approve").text
    assert "Desk 2-A is booked for Monday." in exchange.finish().results[0]


def test_the_model_searches_the_vector_stores_and_calls_the_servers_of_mcp_yml(bot):
    exchange = bot.newcomer_asks(
        "Leave?", [call("collmbo_search_knowledge_base", query="Leave"), call("look-1")]
    ).finish()

    assert "Leave is 20 days." in exchange.results[0]
    assert "Seen." in exchange.results[1]
    assert "staff handbook" in exchange.requests[0].tools["collmbo_search_knowledge_base"].description


def test_the_request_has_the_filled_prompt_and_no_dropped_parameter_or_masked_text(bot):
    (request,) = bot.newcomer_asks("Ring ext42").finish().requests

    assert request.system.startswith(
        f"You are <@{bot.slack.bot_user_id}>." + ' Write {name} for a blank, and data as {"a": {"b": 1}}.'
    )
    assert "temperature" not in request.body
    assert "Ring [REDACTED]" in request.text


def test_the_handler_gets_a_streamed_answer_whole_and_no_rehearsal(bot):
    answer = "One two three four five six seven."

    assert bot.newcomer_asks("Count", answer=answer).finish().requests[0].stream
    bot.wait_for_log(f"The answer has {len(answer)} characters.", timeout=10)
    assert "Asking " in bot.log.partition("Collmbo is ready")[2]
    assert "Asking " not in bot.log.partition("Collmbo is ready")[0]
    assert "has 2 characters" not in bot.log
    assert {r["logger"].split(".")[0] for r in bot.records if r["level"] == "INFO"} == {
        "collmbo_bot",
        "audit",
    }


@pytest.mark.parametrize(("form", "kind"), [("PNG", "images"), ("PDF", "PDFs")])
def test_a_kind_of_file_that_is_turned_off_is_kept_from_the_model(bot, form, kind):
    Image.new("RGB", (9, 9)).save(image := io.BytesIO(), form)
    bot.model.reset()
    bot.model.will(say("No."))

    thread = bot.slack.mention("Look", files={f"a.{form}": image.getvalue()})

    thread.wait_for_message(lambda message: f"Reading {kind} is turned off" in message.full_text)
    bot.model.wait_for_requests(1)
    assert base64.b64encode(image.getvalue()[:6]).decode() not in str(bot.model.requests[0].body)


def test_start_up_names_what_has_no_effect(bot):
    assert "Did you mean POLICY?" in bot.log
    assert "SLACK_APP_LOG_LEVEL has no effect here. Set LOG_LEVEL" in bot.log


@pytest.mark.slow
def test_doctor_names_it_too_and_counts_the_local_tools(bot):
    bot.model.reset()
    bot.model.will(say("Hello."))

    printed = collmbo("doctor", cwd=bot.folder, env=bot.env).stdout

    assert "warning Settings: .env: POLCY is not a setting" in printed
    assert "Server local: tools: 2" in printed
