"""Sets up triggers as a person would, and sees what came of an event."""

from tests.fakes.models import call, say
from tests.harness.schedules import posts


def set_trigger(bot, user, channel, /, **arguments):
    """Ask in the channel, or in a DM given None, and approve. Returns the card's text and the tool's result."""
    step = call("create_trigger", **{"task": "Look into it."} | arguments)
    asked = (
        bot.ask("set it", step, user=user, channel=channel) if channel else bot.dm("set it", step, user=user)
    )
    card = asked.thread.wait_for_card()
    text = card.text
    card.click("Approve")
    (result,) = asked.finish().results
    return text, result


def refusal(bot, user, channel, /, **arguments):
    """Return why a trigger is refused without a card."""
    step = call("create_trigger", task="Look into it.", **arguments)
    asked = (
        bot.ask("set it", step, user=user, channel=channel) if channel else bot.dm("set it", step, user=user)
    )
    (result,) = asked.finish().results
    assert not bot.sql("SELECT id FROM triggers WHERE owner = ?", user.id)
    return result


def will(bot, *steps):
    bot.model.reset()
    bot.model.will(*(say(step) if isinstance(step, str) else step for step in steps))


def runs(bot, user):
    """Return how many runs the user's triggers have started, once the bot is idle."""
    bot.wait_until_idle()
    keys = bot.sql("SELECT key FROM turns WHERE requester = ?", user.id)
    return sum(key.startswith(("trigger:", "feed:")) for (key,) in keys)


def wait_for_pause(bot, user):
    """Return the direct message that tells the user of it."""

    def alarm():
        return next((each for each in posts(bot, bot.slack.dm_channel(user)) if "paused" in each.text), None)

    return bot.slack.wait_for(alarm, what="word of a pause").full_text
