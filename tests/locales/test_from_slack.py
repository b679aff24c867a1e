"""A Japanese speaker and an English colleague, through the real `collmbo run`."""

import json
import re
from types import SimpleNamespace

import pytest

from collmbo_bot.slack.actions.votes import NOT_ENTITLED
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, fail, say
from tests.fakes.slack import FakeSlack
from tests.harness import Bot
from tests.slack.conftest import controls, slack, start  # noqa: F401

POLICY = """
rules:
  - {name: 上限, tool: book, require: {seats: {minimum: 1, maximum: 9}}}
  - {name: 二重確認, tool: wire, then: ask, approvers: {group: risk, count: 2}}
"""


def no_english(*texts):
    """Names in these tests are single words, so two words in a row would be ours."""
    for text in texts:
        assert re.search("[ぁ-ヿ]", text)
        assert not re.search(r"[A-Za-z]{2,} [a-z]{2,}|[A-Z][a-z]+:", re.sub(r"/collmbo \w+", "", text)), text


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    server = McpServer()

    def write(seats: int = 1) -> str:
        return "ok"

    for name in ("book", "wire"):
        server.tool(name=name, read_only=False)(write)

    @server.tool(read_only=True)
    def survey() -> str:
        fields = {"枚数": {"type": "integer", "maximum": 9}}
        return str(server.ask("何枚ですか", {"type": "object", "properties": fields}))

    with FakeSlack() as team, FakeModel("openai") as model, server:
        hana, bob = team.add_user("hana", locale="ja-JP"), team.add_user("bob")
        ken, amy = team.add_user("ken", locale="ja-JP"), team.add_user("amy")
        team.add_group("risk", [bob, ken])
        servers = json.dumps({"mcpServers": {"travel": {"url": server.url}}})
        with Bot(tmp_path_factory.mktemp("bot"), team, model, POLICY=POLICY, MCP_CONFIG=servers) as bot:
            bot.ready().wait_for_log("is up")
            yield SimpleNamespace(
                slack=team, model=model, server=server, bot=bot, hana=hana, bob=bob, ken=ken, amy=amy
            )
            assert (team.refusals, [r for r in bot.records if r["level"] == "ERROR"]) == ([], [])


@pytest.fixture
def world(shared):
    shared.model.reset()
    shared.server.calls.clear()
    yield shared
    shared.bot.wait_until_idle()


def test_a_card_stays_in_the_askers_language_and_a_note_is_in_its_readers(world):
    world.model.will(call("wire-0"), say("送金しました。"))
    thread = world.slack.mention("送金して", user=world.hana)
    card = thread.wait_for_card()
    assert card.buttons[:2] == ["承認", "却下"]

    card.click("承認", user=world.amy)
    assert thread.wait_for_ephemeral().text == NOT_ENTITLED
    card.click("承認", user=world.bob)
    world.slack.wait_for(lambda: "これまでに承認した人: bob" in card.message.full_text)
    assert '理由: ルール "二重確認" により承認が必要です（このツールが対象）。' in card.message.full_text
    no_english(card.message.full_text)
    card.click("承認", user=world.ken)

    assert "送金しました。" in thread.wait_for_answer()
    assert len(world.server.calls) == 1
    no_english("\n".join(message.full_text for message in thread.bot_messages))


def test_a_refusal_is_in_japanese_for_the_person_and_in_english_for_the_model(world):
    world.model.will(call("book-0", seats=50), say("できませんでした。"))
    thread = world.slack.mention("予約して", user=world.hana)
    thread.wait_for_message(
        lambda message: "seats は「1 以上、かつ 9 以下」でなければならない" in message.text
    )

    no_english("\n".join(message.full_text for message in thread.bot_messages))
    sent = repr(world.model.requests[-1])
    assert "seats must be at least 1 and at most 9" in sent
    assert 'locale="ja-JP"' in sent


def test_the_model_is_told_a_language_that_the_bot_itself_does_not_speak(world):
    world.model.will(say("Bonjour."))
    world.slack.mention("?", user=world.slack.add_user("luc", locale="fr-FR")).wait_for_answer()

    assert 'locale="fr-FR"' in world.model.requests[-1].text


def test_a_failure_is_told_to_each_in_their_own_language(world):
    for person, words, label in ((world.hana, "認証情報", "再試行"), (world.bob, "credentials", "Retry")):
        world.model.will(fail(401))
        thread = world.slack.mention("?", user=person)
        assert thread.wait_for_card().buttons == [label]
        assert words in thread.bot_messages[0].text


def test_a_form_points_out_a_wrong_value_in_japanese(world):
    world.model.will(call("survey-0"), say("どうも。"))
    thread = world.slack.mention("調べて", user=world.hana)
    thread.wait_for_card().click("回答する", user=world.hana)
    form = world.slack.wait_for_modal()

    assert form.submit({"枚数": 12}) == {"枚数": "9 以下の値を入力してください。"}
    assert form.submit({"枚数": 2}) == {}
    thread.wait_for_answer()
    no_english("\n".join(message.full_text for message in thread.bot_messages))


def test_a_schedule_its_home_tab_and_the_command_are_in_japanese(world):
    world.model.will(call("create_schedule", task="残高の確認", cron="0 8 * * 1-5"), say("登録しました。"))
    thread = world.slack.mention("毎朝", user=world.hana)
    card = thread.wait_for_card()
    no_english(card.text)
    card.click("承認", user=world.hana)
    thread.wait_for_answer()

    home = world.slack.open_home(world.hana).text
    assert "毎週月・火・水・木・金曜日 8:00" in home
    world.slack.command("/collmbo", "freeze", user=world.hana)
    note = world.slack.wait_for(lambda: [e for e in world.slack.ephemerals if "管理者のみ" in e.text])[0]
    no_english(home, note.text)
    assert "Usage today" in world.slack.open_home(world.bob).text


def test_with_the_setting_off_everyone_reads_english(slack, start):  # noqa: F811
    start(USE_SLACK_LOCALE="false")
    assert "Usage today" in slack.open_home(slack.add_user("hana", locale="ja-JP")).text
