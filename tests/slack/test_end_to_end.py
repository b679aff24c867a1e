"""Conversation rules, forms and prompts through the real `collmbo run`."""

import pytest

from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.interactions import Card
from tests.harness import Bot

SEATS = {"type": "object", "properties": {"seats": {"type": "integer", "title": "Seats", "maximum": 9}}}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    server = McpServer()

    @server.tool(read_only=True)
    def quote() -> str:
        answer = server.ask("How many?", SEATS)
        return f"{answer.action} {answer.content}"

    @server.tool(read_only=False)
    def book(seats: int) -> str:
        return f"booked {seats}"

    @server.prompt()
    def trip(city: str) -> str:
        return f"Plan a trip to {city}."

    with (
        FakeSlack() as slack,
        FakeModel("openai") as model,
        server,
        Bot(tmp_path_factory.mktemp("bot"), slack, model, MCP_SERVER_URL=server.url) as bot,
    ):
        bot.ready().wait_for_log("is up")
        yield slack, model, server, bot


@pytest.fixture
def slack(world):
    return world[0]


@pytest.fixture
def model(world):
    _, model, _, bot = world
    model.reset()
    yield model
    bot.wait_until_idle()


def test_it_follows_a_thread_until_people_talk_to_each_other_and_resumes_at_a_mention(slack, model):
    bob = slack.add_user("bob")
    model.will(say("One."), say("Two."), say("Three."))
    thread = slack.mention("price < 5 && stock > 0")
    assert thread.wait_for_answer() == "One."

    thread.reply("noted", user=slack.add_user("scribe", bot=True))
    thread.reply("is &gt; the same?", user=bob)
    assert thread.wait_for_answer() == "Two."

    thread.reply(f"<@{bob.id}> lunch?", user=slack.user)
    thread.reply("yes", user=bob)
    slack.wait_until_acknowledged()
    thread.reply("where?", user=bob, mention=True)
    assert thread.wait_for_answer() == "Three."

    assert len(model.requests) == 3
    for said in ("price < 5 && stock > 0", "is &gt; the same?", "@bob lunch?", "@collmbo where?"):
        assert said in model.requests[-1].text


def test_a_dm_is_remembered_both_at_the_top_level_and_in_its_thread(slack, model):
    model.will(say("Noted: teal."), say("Teal."), say("Still teal."))
    first = slack.dm("my colour is teal")
    first.wait_for_answer()
    slack.dm("which colour?").wait_for_answer()
    first.reply("sure?")
    slack.wait_for(lambda: any(message.text == "Still teal." for message in first.bot_messages))

    for request in model.requests[1:]:
        assert request.text.count("my colour is teal") == request.text.count("Noted: teal.") == 1


def test_a_guest_is_refused_and_the_model_is_not_asked(slack, model):
    thread = slack.mention("hello", user=slack.add_user("visitor", guest=True))

    assert "full members" in thread.wait_for_answer()
    assert model.requests == []


def test_only_the_asker_can_approve_and_the_card_then_shows_the_outcome(slack, model, world):
    model.will(call("book-0", seats=2), say("Booked."))
    thread = slack.mention("book two")
    card = thread.wait_for_card()
    card.click("Approve", user=slack.add_user("carol"))
    assert "not yours" in thread.wait_for_ephemeral().text
    assert "book" not in [each.tool for each in world[2].calls]

    card.click("Approve")
    slack.wait_for(lambda: any(message.text == "Booked." for message in thread.bot_messages))
    slack.wait_for(lambda: not card.message.buttons)
    assert "Approved by alice" in card.message.full_text


def test_a_servers_question_is_answered_in_a_form(slack, model):
    model.will(call("quote-0"), say("Quoted."))
    card = slack.mention("a quote, please").wait_for_card()
    card.click("Answer")
    modal = slack.wait_for_modal()
    assert modal.submit({"Seats": 12}) == {"Seats": "Enter at most 9."}
    modal.submit({"Seats": 3})

    model.wait_for_requests(2)
    assert model.requests[1].results == ["accept {'seats': 3}"]
    slack.wait_for(lambda: not card.message.buttons)


def test_a_servers_prompt_is_answered_in_its_own_thread(slack, model):
    channel = slack.add_channel("travel")
    model.will(say("Go in spring."))
    Card(slack.command("/collmbo", "prompts", channel=channel).wait_for_reply(), slack.user).click("Start")
    modal = slack.wait_for_modal()
    modal.submit({modal.labels[0]: "京都"})

    posted = slack.conversation(channel).wait_for_message()
    assert slack.conversation(channel, posted.ts).wait_for_answer() == "Go in spring."
    assert "Plan a trip to 京都." in model.requests[0].text
