"""A thread, as a test drives and watches it."""

from tests.fakes.slack.interactions import Card


class Thread:
    """With no root, it is the top level of the channel."""

    def __init__(self, slack, channel, root=None):
        self.slack, self.channel, self.root = slack, channel, root
        self.ts = root and root.ts
        self.user = (root and root.user) or channel.user or slack.user

    def _all(self):
        replies = self.channel.threads.get(self.ts, [])
        if self.root and self.channel.kind == "im":
            # In a DM, an answer may also follow at the top level.
            later = [m for m in self.channel.threads[None] if m.from_bot and m.ts > self.ts]
            return sorted(replies + later, key=lambda message: message.ts)
        return list(replies)

    @property
    def messages(self):
        return [message for message in (self.root, *self._all()) if message and not message.only_for]

    @property
    def bot_messages(self):
        return [message for message in self._all() if message.from_bot and not message.only_for]

    @property
    def ephemerals(self):
        return [message for message in self._all() if message.only_for]

    @property
    def files(self):
        return [file for message in self.bot_messages for file in message.files]

    def reply(self, text, user=None, mention=False, broadcast=False, **options):
        """Write in the thread and return the message. The options are those of `FakeSlack.write`."""
        text = f"<@{self.slack.bot.id}> {text}" if mention else text
        subtype = {"subtype": "thread_broadcast"} if broadcast else {}
        self.user = user or self.user
        return self.slack.write(text, self.user, self.channel, self.ts, **subtype, **options)

    def wait_for_message(self, predicate=None, timeout=None):
        """The next message of the bot that fits, finished or not."""
        return self._next("message", lambda: filter(predicate, self.bot_messages), timeout)

    def wait_for_answer(self, timeout=None):
        """The text of the next finished message of the bot that has a body and has never been a card."""

        def answers():
            finished = (m for m in self.bot_messages if not m.streaming and "card" not in m.returned_as)
            return (message for message in finished if message.text and not message.buttons)

        return self._next("answer", answers, timeout).text

    def wait_for_card(self, timeout=None):
        """The next message with buttons, ephemeral or not."""

        def cards():
            return (message for message in self._all() if message.from_bot and message.buttons)

        with self.slack.changing():
            return Card(self._next("card", cards, timeout), self.user)

    def wait_for_ephemeral(self, timeout=None):
        return self._next("ephemeral message", lambda: self.ephemerals, timeout)

    def _next(self, what, candidates, timeout):
        return self.slack.wait_for_next(what, candidates, timeout, about=self)

    def __repr__(self):
        return "\n  ".join([f"Thread in #{self.channel.name}:", *map(repr, [self.root, *self._all()][-20:])])
