"""What the model has read elsewhere goes when a message in it changes. On both databases."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from collmbo_bot.core.tools import REMOVED
from collmbo_bot.engine.outcomes import OutcomeRecorder
from collmbo_bot.features.across_slack.reading import ReadTools
from collmbo_bot.store.prompt_texts import remove_copies
from collmbo_bot.store.retention import erase
from tests.engine.test_compaction import begin, converse, logs, notes, pages  # noqa: F401
from tests.engine.test_stored_summaries import delete  # noqa: F401
from tests.fakes.models import call
from tests.features.across_slack.test_from_slack import read
from tests.features.across_slack.test_reading import link
from tests.features.activity.test_from_slack import listed, shown, usage
from tests.harness import running_bot


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def bot(request, tmp_path_factory, logs):  # noqa: F811
    settings = {"SECRET_KEY": "k" * 32, "LLM_CONTEXT_TOKENS": 32_000, "LLM_MAX_TOKENS": 2000}
    if request.param == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with running_bot(tmp_path_factory.mktemp("bot"), servers={"logs": logs}, **settings) as bot:
        yield bot


def written(bot, text):
    """Return a newcomer's message in their own channel."""
    author, there = bot.newcomer()
    return bot.slack.post(text, user=author, channel=there, silent=True).root


def stored(bot):
    return str(bot.sql("SELECT result, whole_text FROM calls") + bot.sql("SELECT summary FROM summaries"))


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
    assert channel == linked == REMOVED
    assert "sunny" in unchanged


def test_the_call_is_still_reported_as_one_that_worked(bot, delete):  # noqa: F811
    message = written(bot, "It is secret-oak.")
    user = bot.newcomer_asks("What is up?", read(message.channel.id)).finish().message.user

    delete(message)

    assert "Result: ok" in shown(user)
    assert REMOVED in shown(user)
    assert listed("--person", user.id)[0]["failed_calls"] == usage("person")[user.id]["failed_calls"] == 0


def long_read(bot, ask, word):
    """Return a message, the exchange that read its long channel, and a call that searches that result for it."""
    message = written(bot, f"It is {word}.")
    for _ in range(15):
        bot.slack.post("Filler. " * 400, channel=message.channel, silent=True)
    exchange = ask("What is up?", read(message.channel.id), user=bot.newcomer()[0]).finish()
    ((id,),) = bot.sql("SELECT id FROM calls WHERE CAST(whole_text AS TEXT) LIKE ?", f"%{word}%")
    return message, exchange, call("read_result", id=id, search="secret")


@pytest.mark.parametrize("how", ["ask", "dm"])
def test_the_whole_text_and_the_pages_that_were_read_of_it_go_too(bot, delete, how):  # noqa: F811
    word = f"secret-fern-{how}"
    message, exchange, search = long_read(bot, getattr(bot, how), word)
    assert word in follow_up(bot, exchange, search)[1]

    delete(message)

    assert word not in stored(bot)


def test_a_page_whose_message_is_deleted_before_the_page_is_stored_goes_too(bot, delete, monkeypatch):  # noqa: F811
    message, exchange, search = long_read(bot, bot.ask, "secret-ivy")
    record = OutcomeRecorder.record
    monkeypatch.setattr(
        OutcomeRecorder, "record", lambda *given, **more: delete(message) or record(*given, **more)
    )

    assert "secret-ivy" in follow_up(bot, exchange, search)[1]
    assert "secret-ivy" not in stored(bot)


def test_a_summary_in_the_thread_under_a_dm_goes_with_a_result_that_it_covers(bot, delete):  # noqa: F811
    message, (user, _) = written(bot, "It is secret-elm."), bot.newcomer()
    thread = bot.dm("What is up?", read(message.channel.id), user=user).finish().thread
    converse(bot, "Read the log.", *pages(8), thread=thread, user=user)
    assert "secret-elm" in str(bot.sql("SELECT summary FROM summaries"))

    delete(message)

    assert "secret-elm" not in stored(bot)
    converse(bot, "And so?", thread=thread, user=user)
    _, later = converse(bot, "And now?", thread=thread, user=user)
    assert len(later) == 1
    assert "secret-elm" not in later[0].text


def test_a_summary_of_a_result_that_is_removed_meanwhile_is_never_stored(bot, delete):  # noqa: F811
    message = written(bot, "It is secret-ash.")

    def summarise(request):
        delete(message)
        return notes(request)

    _, _, requests = begin(bot, "Read.", read(message.channel.id), *pages(8), summarise=summarise)

    assert "secret-ash" in requests[-1].messages[0].text
    assert "secret-ash" not in stored(bot)


def test_messages_that_one_summary_covers_can_all_be_deleted_at_once(bot):
    first, second = (written(bot, f"It is secret-yew{letter}.") for letter in "ab")
    begin(bot, "Read.", *(read(each.channel.id) for each in (first, second, first, second)), *pages(8))
    together = threading.Barrier(2)

    def remove(message):
        together.wait()
        remove_copies(bot.app.database, [f"{message.channel.id}:{message.ts}"])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(remove, (first, second)))

    assert "secret-yew" not in stored(bot)


def test_an_edit_elsewhere_writes_nothing_for_a_turn_that_waits_for_a_server(bot, delete, monkeypatch):  # noqa: F811
    message, record = written(bot, "Lunch?"), OutcomeRecorder.record
    monkeypatch.setattr(
        OutcomeRecorder, "record", lambda *given, **more: delete(message) or record(*given, **more)
    )

    begin(bot, "Read.", *pages(1))

    assert not bot.sql("SELECT digest FROM prompt_texts WHERE post LIKE ?", f"{message.channel.id}:%")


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

    assert follow_up(bot, exchange) == [REMOVED]
