"""A stored summary is reused, and goes as soon as a message that it covers does. On both databases."""

import threading

import pytest

from collmbo_bot.store import prompt_texts
from tests.engine.test_compaction import begin, converse, logs, notes, pages, tell  # noqa: F401
from tests.fakes.models import call, say
from tests.fakes.models.caching import is_request_for_summary
from tests.features.activity.test_from_slack import shown
from tests.harness import running_bot


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def bot(request, tmp_path_factory, logs):  # noqa: F811
    settings = {"SECRET_KEY": "k" * 32, "LLM_CONTEXT_TOKENS": 24_000, "LLM_MAX_TOKENS": 2000}
    if request.param == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with running_bot(tmp_path_factory.mktemp("bot"), servers={"logs": logs}, **settings) as bot:
        yield bot


@pytest.fixture
def delete(monkeypatch):
    """Deletes a message, and waits until the bot has dealt with that."""
    remove, removed = prompt_texts.remove_copies, threading.Semaphore(0)
    monkeypatch.setattr(prompt_texts, "remove_copies", lambda *post: (remove(*post), removed.release()))

    def delete(message):
        message.delete()
        assert removed.acquire(timeout=30)

    return delete


def stored(bot):
    return str(bot.sql("SELECT summary FROM summaries"))


def test_a_summary_is_reused_until_a_message_that_it_covers_is_deleted(bot, delete):
    user, thread, _ = begin(bot, "Hello.")
    covered = tell(bot, thread, "It is secret-tulip.", bot.bob)
    converse(bot, "Read the log.", *pages(6), thread=thread, user=user)
    delete(tell(bot, thread, "An afterthought.", bot.bob))
    _, later = converse(bot, "And so?", thread=thread, user=user)
    assert not any(map(is_request_for_summary, later))
    assert "secret-tulip" in stored(bot)

    delete(covered)

    assert "secret-tulip" not in stored(bot)


def test_a_summary_of_a_message_that_is_deleted_meanwhile_is_never_stored(bot, delete):
    user, thread, _ = begin(bot, "Hello.")
    message = tell(bot, thread, "It is secret-iris.", bot.bob)

    def summarise(request):
        delete(message)
        return notes(request)

    _, requests = converse(bot, "Read.", *pages(6), thread=thread, user=user, summarise=summarise)

    assert "secret-iris" in requests[-1].messages[0].text
    assert "secret-iris" not in stored(bot)


def test_a_turn_shows_the_summary_in_its_prompt_until_a_note_that_it_may_repeat_is_forgotten(bot):
    user, channel = bot.newcomer()
    converse(bot, "Remember secret-rose", call("remember", text="secret-rose"), user=user, channel=channel)
    summary = say("A note says secret-rose.")
    converse(bot, "Read the log.", *pages(6), summarise=summary, user=user, channel=channel)
    assert "<earlier-summary>\n    A note says secret-rose." in shown(user)
    assert "not stored" not in shown(user)

    ((note,),) = bot.sql("SELECT id FROM notes WHERE owner = ?", channel.id)
    converse(bot, "Forget it.", call("forget", id=note), user=bot.bob, channel=channel)

    assert "secret-rose" not in stored(bot) + shown(user)


def test_what_the_model_reads_of_the_conversation_is_never_stored(bot):
    user, thread, _ = begin(bot, "Hello.")
    tell(bot, thread, "It is secret-lily.", bot.bob)

    _, requests = converse(bot, "Look.", call("read_result", id="conversation"), thread=thread, user=user)

    assert "secret-lily" in requests[-1].results[-1]
    assert "secret-lily" not in str(bot.sql("SELECT result, whole_text FROM calls"))
