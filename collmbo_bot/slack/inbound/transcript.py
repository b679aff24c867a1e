"""Messages in the words that the model reads: with names in place of ids."""

from collections.abc import Sequence

from collmbo_bot.slack.inbound.markup import addressees, channels, readable
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.people.directory import Directory, one_line


class Transcriber:
    def __init__(self, directory: Directory, messages: Sequence[InboundMessage]) -> None:
        """Looks up the names that these messages need, those of the last authors first."""
        everything = "\n".join(message.markup for message in messages)
        authors = [message.person for message in reversed(messages) if message.person]
        unnamed = [channel for channel, name in channels(everything).items() if not name]
        self._me, self._names = directory.me, directory.names([*authors, *addressees(everything), *unnamed])

    def author(self, message: InboundMessage) -> str:
        # Names are neither unique nor true, so an author carries an id, or the word "app".
        if message.person:
            return f"{self._names.get(message.person) or 'someone'} ({message.person})"
        return self._me.name if message.mine else f"{one_line(message.app or '')} (app)"

    def text(self, markup: str) -> str:
        return readable(markup, self._names)
