import uuid

from tests.fakes.models import call


def person(bot, **traits):
    return bot.slack.add_user(uuid.uuid4().hex[:8], **traits)


def channel(bot, *people, **traits):
    return bot.slack.add_channel(uuid.uuid4().hex[:8], people=list(people), **traits)


def write(bot, user, where, text, *steps, **options):
    """Write in a channel, or in the person's DM if `where` is None."""
    if where:
        return bot.ask(text, *steps, user=user, channel=where, **options)
    return bot.dm(text, *steps, user=user, **options)


def save(bot, user, where, text, **scope):
    """Have a note saved, and return its id."""
    exchange = write(bot, user, where, "Keep that in mind.", call("remember", text=text, **scope))
    exchange.approve(cards=scope.get("scope") == "workspace")
    return bot.sql("SELECT id FROM notes WHERE text = ?", text)[0][0]


def prompt(bot, user, where):
    """All that the model is told when the person says hello there."""
    request = write(bot, user, where, "Hello.").finish().requests[0]
    return request.system + request.text


def texts(bot):
    return sorted(text for (text,) in bot.sql("SELECT text FROM notes"))
