"""When the bot answers. Pure decisions."""

from collections.abc import Sequence

from collmbo_bot.core.surface import Declined
from collmbo_bot.slack.channels import Answering
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.inbound.origin import Origin

# So that two bots that mention each other come to a stop.
APP_TURNS_PER_THREAD = 5
ENOUGH_OF_APPS = (
    f"I answer apps {APP_TURNS_PER_THREAD} times in a thread. A person can still mention me here."
)


def is_addressed_to_bot(message: InboundMessage, *, dm: bool) -> bool:
    """Whether it is for the bot, whatever came before it. `dm`: all that people say here is."""
    return not message.lead_in and (message.to_me or (dm and message.person is not None))


def may_follow_up(message: InboundMessage) -> bool:
    """Whether it could be for the bot with no mention. The thread decides."""
    return message.is_reply and message.person is not None and not (message.to_others or message.lead_in)


def is_answered(message: InboundMessage, later: Sequence[InboundMessage]) -> bool:
    """Whether the bot has replied to it, as far as the thread tells: it spoke before anyone else did."""
    return next((each.mine for each in later if each.person != message.person), False)


def reason_not_to_answer(
    origin: Origin,
    now: InboundMessage,
    earlier: Sequence[InboundMessage] | None,
    answering: Answering = "conversations",
) -> Declined | None:
    """Why the message gets no answer. `earlier` is its thread so far, or None if that can't be read."""
    # A follow-up that gains a mention has two turns. The first answers if it would have anyway.
    message = origin.message if now.to_me and not origin.message.to_me else now
    if (
        origin.revised
        and answering == "conversations"
        and earlier is not None
        and _listens_to(message, earlier)
    ):
        return Declined()
    if not is_addressed_to_bot(message, dm=origin.dm or answering == "every message"):
        # With the thread unread, it may be a word between two people.
        heard = may_follow_up(message) and earlier is not None and _listens_to(message, earlier)
        return None if heard else Declined()
    if message.app is None or not message.is_reply:
        return None
    if earlier is None:
        return Declined()
    taken = sum(each.app is not None and each.to_me for each in earlier)
    if taken < APP_TURNS_PER_THREAD:
        return None
    return Declined(ENOUGH_OF_APPS if taken == APP_TURNS_PER_THREAD else "")


def _listens_to(message: InboundMessage, earlier: Sequence[InboundMessage]) -> bool:
    """Look back to the last mention: have people talked to each other since?"""
    mine = bool(earlier) and earlier[0].ts == message.thread and earlier[0].to_me
    for each in reversed(earlier):
        if each.person is None and each.is_reply:
            continue
        if not mine and each.person != message.person:
            return False
        if each.to_me or each.to_others:
            return each.to_me
    return False
