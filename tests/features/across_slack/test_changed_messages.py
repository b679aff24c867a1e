"""What the model has read elsewhere goes when a message in it changes. On both databases."""

import pytest

from collmbo_bot.features.across_slack.reading import ReadTools
from collmbo_bot.store.prompt_texts import READ_AGAIN
from collmbo_bot.store.retention import erase
from tests.engine.test_stored_summaries import delete  # noqa: F401
from tests.fakes.models import call
from tests.features.across_slack.test_from_slack import read
from tests.features.across_slack.test_reading import link
from tests.harness import running_bot


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def bot(request, tmp_path_factory):
    settings = {"SECRET_KEY": "k" * 32}
    if request.param == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with running_bot(tmp_path_factory.mktemp("bot"), **settings) as bot:
        yield bot


def written(bot, text):
    """Return a newcomer's message in their own channel."""
    author, there = bot.newcomer()
    return bot.slack.post(text, user=author, channel=there, silent=True).root


def stored(bot):
    return str(bot.sql("SELECT result, whole_text FROM calls"))


def follow_up(bot, exchange, *steps):
    """Return the results that the model is shown in the thread's next turn."""
    asked = bot.ask("And so?", *steps, thread=exchange.thread, user=exchange.message.user)
    return asked.finish().requests[-1].results


@pytest.mark.parametrize("change", ["edit", "delete", "erase"])
def test_a_follow_up_keeps_what_was_read_until_a_message_in_it_changes(bot, change):
    word = f"secret-{change}"
    message, other = written(bot, f"It is {word}."), written(bot, "It is sunny.")
    steps = read(message.channel.id), call("read_slack_link", url=link(message)), read(other.channel.id)
    exchange = bot.newcomer_asks(f"What is at {link(message)}", *steps).finish()
    assert [word in each for each in follow_up(bot, exchange)] == [True, True, False]

    match change:
        case "edit":
            message.edit("It is nothing.")
        case "delete":
            message.delete()
        case "erase":
            erase(bot.app.database, message.user.id)

    bot.slack.wait_for(lambda: word not in stored(bot), every=0.01)
    channel, linked, unchanged = follow_up(bot, exchange)
    assert channel == linked == f"Error: {READ_AGAIN}"
    assert "sunny" in unchanged


def test_the_whole_text_and_the_pages_that_were_read_of_it_go_too(bot, delete):  # noqa: F811
    message = written(bot, "It is secret-fern.")
    for _ in range(15):
        bot.slack.post("Filler. " * 400, channel=message.channel, silent=True)
    exchange = bot.newcomer_asks("What is up?", read(message.channel.id)).finish()
    ((id,),) = bot.sql("SELECT id FROM calls WHERE CAST(whole_text AS TEXT) LIKE ?", "%secret-fern%")
    assert "secret-fern" in follow_up(bot, exchange, call("read_result", id=id, search="fern"))[1]

    delete(message)

    assert "secret-fern" not in stored(bot)


def test_a_message_that_is_deleted_while_it_is_read_is_never_stored(bot, delete, monkeypatch):  # noqa: F811
    message, result = written(bot, "It is secret-moss."), ReadTools._result
    monkeypatch.setattr(
        ReadTools, "_result", lambda *given, **more: delete(message) or result(*given, **more)
    )

    exchange = bot.newcomer_asks("What is up?", read(message.channel.id)).finish()

    assert "secret-moss" in exchange.results[0]
    assert "secret-moss" not in stored(bot)


def test_what_a_search_found_goes_with_the_question(bot, delete):  # noqa: F811
    user, _ = bot.newcomer()
    question = bot.ask("Is the falcon secret-reed?", user=user).finish().message
    exchange = bot.ask("Look.", call("search_conversations", query="falcon"), user=user).finish()
    assert "secret-reed" in follow_up(bot, exchange)[0]

    delete(question)

    assert follow_up(bot, exchange) == [f"Error: {READ_AGAIN}"]
