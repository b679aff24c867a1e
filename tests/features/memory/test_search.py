"""Searching earlier conversations, from Slack."""

import pytest

from tests.fakes.models import call
from tests.features.memory.helpers import channel, person, prompt, save, write


def search(bot, user, where, query):
    return write(bot, user, where, "Look.", call("search_conversations", query=query)).finish().results[0]


def test_only_the_askers_own_turns_are_found_and_only_where_they_may_be_repeated(bot):
    ann, ben, guest = person(bot), person(bot), person(bot, guest=True)
    public, closed, mixed = channel(bot, ann, ben), channel(bot, ann, private=True), channel(bot, ann, guest)
    for user, where, mark in (
        (ann, public, "public"),
        (ann, closed, "closed"),
        (ann, None, "direct"),
        (ben, public, "bens"),
    ):
        thread = write(bot, user, where, "Hello.").finish().thread
        bot.ask(f"Falcon <{mark}>", thread=thread, user=user, answer="Noted.").finish()

    def found(user, where):
        result = search(bot, user, where, "falcon")
        return {mark for mark in ("public", "closed", "direct", "bens") if f"<{mark}>" in result}

    assert found(ann, public) == {"public"}
    assert found(ann, closed) == {"public", "closed"}
    assert found(ann, None) == {"public", "direct"}
    assert found(ann, mixed) == found(guest, None) == set()
    assert found(ben, None) == {"bens"}
    public.kind = "group"
    assert found(ann, closed) == {"closed"}


def test_a_deleted_message_is_not_found_and_nor_is_its_answer(bot):
    ann = person(bot)
    team = channel(bot, ann)
    thread = write(bot, ann, team, "Hello.").finish().thread
    asked = bot.ask("Falcon?", thread=thread, user=ann, answer="Falcon flies.").finish()
    assert "Falcon flies" in search(bot, ann, team, "falcon")

    asked.message.delete()

    assert "Falcon" not in search(bot, ann, team, "falcon")


def test_what_a_search_finds_is_outside_text_and_keeps_its_privacy(bot):
    ann = person(bot)
    thread = write(bot, ann, None, "Hello.").finish().thread
    bot.ask("Falcon is at https://falcon.example/", thread=thread, user=ann, answer="Noted.").finish()
    steps = call("search_conversations", query="falcon"), call("fetch-0", url="https://falcon.example/")

    exchange = write(bot, ann, None, "Look.", *steps, call("remember", text="Falcon"))

    assert "earlier conversations" in exchange.click("Deny").text
    assert "own words" in exchange.click("Deny").text
    exchange.finish()


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_japanese_is_found_in_questions_and_answers_on_both_databases(start_bot, database, request):
    settings = {"SECRET_KEY": "k" * 32}
    if database == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    bot = start_bot(settings)
    ann, team = bot.alice, bot.slack.channel
    bot.ask("来期の予算はいくらですか", answer="ｻｰﾊﾞｰ費は１２０万円です。").finish()
    bot.ask("天気はどうですか", answer="晴れです。").finish()

    for query in "予算の話", "サーバーについて", "120":
        result = search(bot, ann, None, query)
        assert "来期の予算" in result
        assert "１２０万円" in result
        assert "天気" not in result
    assert search(bot, ann, team, "%_'\0").startswith("0 of 0")

    save(bot, ann, team, "締め日は毎月20日")
    assert "締め日は毎月20日" in prompt(bot, bot.bob, team)
