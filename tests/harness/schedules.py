"""Sets up schedules and feeds on a running bot as a person would, and makes a schedule come due."""

import time
from datetime import UTC, datetime

from tests.fakes.models import call

# Python runs this before the bot starts. Each firing would otherwise wait for the next second.
_QUICK_TICKS = "from collmbo_bot.features import schedules; schedules.TICK_SECONDS = 0.02"


def far_hour():
    """In UTC: a schedule for that hour never comes due by itself while the tests run."""
    return (datetime.now(UTC).hour + 12) % 24


def quick_ticks(folder):
    """Return the settings with which a bot's process looks for due schedules without delay."""
    (folder / "sitecustomize.py").write_text(_QUICK_TICKS)
    return {"PYTHONPATH": folder}


def connect(bot, user, key):
    """Enter the user's own key for the one personal server."""
    bot.slack.open_home(user).click("Connect")
    modal = bot.slack.wait_for_modal()
    bot.slack.wait_for(lambda: modal.labels)
    assert modal.submit({modal.labels[0]: key}) == {}
    bot.slack.wait_for(lambda: "Disconnect" in bot.slack.homes[user.id].buttons)


def set_up(bot, user, channel, tool, *before, **arguments):
    """Have the model call `tool`, and approve that. Returns the thread and the card."""
    asked = bot.ask(
        "please see to it", *before, call(tool, **arguments), answer="Set.", user=user, channel=channel
    )
    card = asked.click("Approve")
    asked.thread.wait_for_message(lambda message: "Set." in message.text and not message.streaming)
    wait_for_turns(bot, user)
    return asked.thread, card


def fire(bot, user, *steps):
    """Make the user's schedule due. The model takes these steps."""
    bot.model.reset()
    bot.model.will(*steps)
    due = "UPDATE schedules SET next_at = ? WHERE owner = ? AND next_at IS NOT NULL RETURNING id"
    assert bot.sql(due, time.time(), user.id)
    bot.model.wait_for_requests(1)


def run_schedule(bot, user, *steps):
    """`fire` it, and wait for the run's end."""
    fire(bot, user, *steps)
    wait_for_turns(bot, user)
    assert bot.model.rejections == []


def wait_for_turns(bot, user):
    unfinished = "SELECT id FROM turns WHERE requester = ? AND due_at IS NOT NULL"
    bot.slack.wait_for(lambda: not bot.sql(unfinished, user.id), what="their turns to end")


def posts(bot, channel):
    """Return the bot's messages at the top level of a channel."""
    return bot.slack.conversation(channel).bot_messages
