"""The stored copies of messages are redacted, and go when their author is erased."""

from collmbo_bot.store.retention import erase
from tests.harness import running_bot


def test_a_bystanders_words_are_stored_redacted_and_erased_from_the_askers_turn(tmp_path):
    with running_bot(tmp_path, REDACTION_ENABLED="true") as bot:
        thread = bot.slack.mention("Ask Zoe at zoe@example.com.", user=bot.bob, silent=True)
        bot.ask("Who is that?", thread=thread, user=bot.alice).finish()
        bot.wait_until_idle()
        before = str(bot.sql("SELECT text FROM prompt_texts"))
        erase(bot.app.database, bot.bob.id)
        after = str(bot.sql("SELECT text FROM prompt_texts"))

    assert "Ask Zoe" in before
    assert "zoe@example.com" not in before
    assert "Ask Zoe" not in after
    assert "Who is that?" in after
