"""Stop, Retry, sessions, files and channels' own settings, through the real `collmbo run`."""

import json
import threading
from types import SimpleNamespace

import pytest

from collmbo_bot.slack.manifest import manifest
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, fail, hold, say
from tests.fakes.slack import FakeSlack
from tests.harness import Bot
from tests.harness.schedules import fire, posts, set_up, wait_for_turns


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    server = McpServer()

    @server.tool(read_only=False)
    def buy(dollars: int) -> str:
        return f"bought {dollars}"

    with FakeSlack() as slack, FakeModel("openai") as model, server:
        slack.scopes |= {"assistant:write"}
        slack.events |= {"agent_session_stopped"}
        helpdesk, quiet = slack.add_channel("helpdesk"), slack.add_channel("quiet")
        own = {"prompt": "You, <@{bot_user_id}>, run the help desk.", "model": "openai/gpt-4o", "servers": []}
        channels = {helpdesk.id: own | {"answer": "every message"}, quiet.id: {"answer": "mentions only"}}
        settings = {"MCP_SERVER_URL": server.url, "CHANNELS": json.dumps(channels), "LLM_MAX_ROUNDS": 2}
        with Bot(tmp_path_factory.mktemp("bot"), slack, model, settings) as bot:
            bot.ready().wait_for_log("is up")
            yield SimpleNamespace(
                slack=slack, model=model, server=server, bot=bot, helpdesk=helpdesk, quiet=quiet
            )


@pytest.fixture
def slack(world):
    return world.slack


@pytest.fixture
def model(world):
    world.model.reset()
    yield world.model
    world.bot.wait_until_idle()


@pytest.fixture
def stuck(model):
    release = threading.Event()
    model.will(hold(release, say("Too late.")))
    yield
    release.set()


def says(thread, text):
    thread.slack.wait_for(lambda: any(text in each.text for each in thread.bot_messages), about=thread)


def statuses(thread):
    calls = thread.slack.calls_to("agents.sessions.setStatus")
    return [each.args for each in calls if each.args["thread_ts"] == thread.ts and not each.error]


@pytest.mark.usefixtures("stuck")
@pytest.mark.parametrize(("ask", "word", "mention"), [("mention", "Stop!", True), ("dm", "止めて。", False)])
def test_the_word_stop_ends_an_answer_and_is_not_itself_answered(slack, model, ask, word, mention):
    thread = getattr(slack, ask)("a long story")
    model.wait_for_requests(1)

    thread.reply(word, mention=mention)

    assert thread.wait_for_answer() == "Stopped."
    model.will(say("Next."))
    thread.reply("something else")
    assert thread.wait_for_answer() == "Next."
    assert len(model.requests) == 2


def test_stop_with_nothing_running_is_an_ordinary_message(slack, model, world):
    model.will(say("Limit or stop?"), say("A stop order, then."))
    thread = slack.mention("an order")
    thread.wait_for_answer()
    world.bot.wait_until_idle()

    thread.reply("stop")

    assert thread.wait_for_answer() == "A stop order, then."


@pytest.mark.usefixtures("stuck")
def test_slacks_own_button_stops_only_ones_own_turn_and_the_session_comes_to_rest(slack, model, world):
    thread = slack.mention("a long story")
    model.wait_for_requests(1)
    slack.wait_for(lambda: statuses(thread))

    def press(user):
        event = {"type": "agent_session_stopped", "channel": thread.channel.id, "thread_ts": thread.ts}
        with slack.changing():
            slack.workspace.emit("agent_session_stopped", event | {"user": user.id})

    press(slack.add_user("bob"))
    assert "Nothing of yours" in slack.conversation().wait_for_ephemeral().text
    press(slack.user)

    assert thread.wait_for_answer() == "Stopped."
    world.bot.wait_until_idle()
    assert [each["status"] for each in statuses(thread)] == ["processing", "active"]
    assert statuses(thread)[0]["title"] == "a long story"

    # As if Slack had missed that status.
    thread.channel.sessions[thread.ts] = "processing"
    press(slack.user)
    slack.wait_for(lambda: thread.channel.sessions[thread.ts] == "active")


def test_slacks_stop_button_stays_when_a_long_answer_goes_on_in_a_second_message(slack, model):
    opening, ending = threading.Event(), threading.Event()
    story = "Once upon a time.\n\n" + f"{'long' * 200}\n\n" * 20
    model.will(hold(opening, [say(story), call("no_such_tool")], after=2), hold(ending, say("The end.")))
    thread = slack.mention("a long story")
    says(thread, "Once")
    slack.wait_for(lambda: statuses(thread))

    opening.set()

    slack.wait_for(lambda: len(thread.bot_messages) == 2)
    assert thread.bot_messages[0].streamed
    assert thread.channel.sessions[thread.ts] == "processing"
    ending.set()
    slack.wait_for(lambda: thread.channel.sessions[thread.ts] == "active")


def test_stop_in_a_messages_menu_ends_the_answer_and_keeps_its_words(slack, model):
    never = threading.Event()
    model.will(hold(never, say("Once upon a time"), after=2))
    thread = slack.mention("a long story")
    says(thread, "Once upon")
    (shortcut, _) = manifest()["features"]["shortcuts"]

    def choose(user):
        fields = {"channel": {"id": thread.channel.id}, "message": thread.bot_messages[0].wire()}
        with slack.changing():
            slack.interactions.send("message_action", user, callback_id=shortcut["callback_id"], **fields)

    choose(slack.add_user("bystander"))
    assert "Nothing of yours" in thread.wait_for_ephemeral().text
    choose(slack.user)

    says(thread, "Stopped.")
    assert [each.text.split() for each in thread.bot_messages] == [["Once", "upon", "Stopped."]]
    never.set()


def test_a_file_is_read_in_a_channel_shared_with_another_organisation(slack, model):
    model.will(say("Three."))
    partners = slack.add_channel("partners", shared=True)

    thread = slack.mention("how many?", channel=partners, files={"stock.csv": b"apples,3"})

    assert thread.wait_for_answer() == "Three."
    assert "apples,3" in model.requests[0].text


def test_retry_resumes_after_the_last_step_once_and_only_for_the_asker(slack, model, world):
    model.will(call("buy-0", dollars=7), fail(400, "no"), say("Bought."))
    thread = slack.mention("buy")
    thread.wait_for_card().click("Approve")
    retry = thread.wait_for_card()
    world.bot.wait_until_idle()

    retry.click("Retry", user=slack.add_user("carol"))
    assert "Only the person who asked" in thread.wait_for_ephemeral().text
    retry.click("Retry")
    retry.click("Retry")

    says(thread, "Bought.")
    assert [each.arguments for each in world.server.calls].count({"dollars": 7}) == 1
    slack.wait_for(lambda: not retry.message.buttons)


def test_continue_goes_on_past_the_limit_on_rounds(slack, model, world):
    read = call("read_slack_channel", since="2020-01-01")
    model.will(read, read, say("So far."), say("All of it."))
    thread = slack.mention("summarise this channel")
    card = thread.wait_for_card()
    world.bot.wait_until_idle()

    card.click("Continue")

    says(thread, "All of it.")
    assert "summarise this channel" in model.requests[-1].results[0]


def test_a_dm_withdraws_a_card_whether_it_is_written_in_a_thread_or_outside(slack, model):
    dave = slack.add_user("dave")
    model.will(say("Hello."), call("buy-0", dollars=500), call("buy-0", dollars=200), say("Nothing, then."))
    thread = slack.dm("hello", user=dave)
    thread.wait_for_answer()
    other = slack.dm("older", user=dave, silent=True)
    other.reply("buy for 500")
    first = other.wait_for_card()

    second = slack.dm("make it 200, not 500", user=dave).wait_for_card()
    slack.wait_for(lambda: "Withdrawn" in first.message.full_text)
    assert {"dollars": 500} in [each.arguments for m in model.requests[2].messages for each in m.calls]

    other.reply("no, nothing")
    slack.wait_for(lambda: "Withdrawn" in second.message.full_text)
    says(other, "Nothing, then.")


def test_an_answer_to_a_scheduled_runs_post_knows_that_its_write_may_have_run(slack, model, world):
    gil = slack.add_user("gil")
    dm = slack.dm_channel(gil)
    set_up(world.bot, gil, dm, "create_schedule", task="Buy the dip.", cron="0 8 29 2 *")
    world.server.lose_next_reply()
    fire(world.bot, gil, call("buy-0", dollars=9), say("No answer."), call("buy-0", dollars=9))
    slack.conversation(dm).wait_for_card().click("Approve")
    wait_for_turns(world.bot, gil)
    post = posts(world.bot, dm)[-1]

    thread = slack.conversation(dm, post.ts)
    thread.reply("try again", user=gil)

    assert "The outcome of the last buy call is unknown" in thread.wait_for_card().text
    assert "Please check before you ask again" in model.requests[-1].text

    model.will(call("buy-0", dollars=9))
    outside = slack.dm("try again", user=gil)

    assert "The outcome of the last buy call is unknown" in outside.wait_for_card().text


def test_each_direct_message_titles_its_own_session(slack, model):
    hal = slack.add_user("hal")
    model.will(say("Sunny."), say("Noon."))
    slack.dm("the weather", user=hal).wait_for_answer()

    thread = slack.dm("the time", user=hal)

    slack.wait_for(lambda: statuses(thread))
    assert statuses(thread)[0]["title"] == "the time"


def test_the_home_tab_lists_a_persons_own_pending_cards(slack, model):
    erin = slack.add_user("erin")
    model.will(call("buy-0", dollars=1))
    slack.mention("buy", user=erin).wait_for_card()

    slack.wait_for(lambda: " / buy" in slack.open_home(erin).text)
    assert " / buy" not in slack.open_home(slack.add_user("frank")).text


def test_a_channel_has_its_own_prompt_model_and_servers_and_answers_every_message(slack, model, world):
    model.will(say("Reboot it."), say("Hello."))

    assert slack.post("my laptop is stuck", channel=world.helpdesk).wait_for_answer() == "Reboot it."
    slack.mention("hello").wait_for_answer()

    own, usual = model.requests
    assert own.system.startswith(f"You, <@{slack.bot_user_id}>, run the help desk.")
    assert own.body["model"] == "gpt-4o" != usual.body["model"]
    assert "buy-0" in usual.tools.keys() - own.tools.keys()


def test_a_channel_for_mentions_only_takes_no_follow_up(slack, model, world):
    model.will(say("One."), say("Two."))
    thread = slack.mention("first", channel=world.quiet)
    thread.wait_for_answer()

    thread.reply("thanks")
    thread.reply("second", mention=True)

    assert thread.wait_for_answer() == "Two."
    assert "second" in model.requests[1].text


def test_a_shift_jis_csv_is_read_once_a_failed_download_is_tried_again_and_a_csv_comes_back(slack, model):
    model.will(
        say("No file."),
        say("3個です。"),
        call("attach_file", name="在庫.csv", content="りんご,3"),
        say("Done."),
    )
    slack.fail("download", status=500)
    earlier = len(slack.calls_to("download"))

    thread = slack.mention("数量は?", files={"在庫.csv": "品名,数量\r\nりんご,3\r\n".encode("cp932")})
    thread.wait_for_message(lambda message: "No file." in message.text and not message.streaming)
    assert any("I could not read 在庫.csv. The download" in each.full_text for each in thread.bot_messages)

    thread.reply("もう一度")
    thread.wait_for_message(lambda message: message.text.endswith("3個です。"))
    assert "I read 在庫.csv as Shift_JIS." in thread.bot_messages[-1].text
    assert "品名,数量\nりんご,3" in model.requests[1].text

    thread.reply("CSVで")
    (attached,) = slack.wait_for(lambda: thread.files)
    assert (attached.name, attached.text) == ("在庫.csv", "\ufeffりんご,3\r\n")
    assert len(slack.calls_to("download")) == earlier + 2


def test_a_pasted_token_is_repeated_neither_in_the_sessions_title_nor_in_the_answer(world, slack, model):
    token = world.bot.env["SLACK_BOT_TOKEN"]
    model.will(say(f"Yes, {token} is mine."))

    thread = slack.dm(f"is {token} yours?", user=slack.add_user("ivy"))

    assert "secret] is mine." in thread.wait_for_answer()
    slack.wait_for(lambda: statuses(thread))
    assert statuses(thread)[0]["title"] == "is [secret] yours?"
