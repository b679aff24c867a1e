"""A stored summary is reused, and goes as soon as a message that it covers does. On both databases."""

import threading

import pytest

from collmbo_bot.store import prompt_texts
from tests.engine.test_compaction import begin, converse, logs, notes, pages, tell  # noqa: F401
from tests.fakes.models.caching import is_request_for_summary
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
    remove, removed = prompt_texts.remove_post, threading.Semaphore(0)
    monkeypatch.setattr(prompt_texts, "remove_post", lambda *post: (remove(*post), removed.release()))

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
