"""Runs only the code that writes replies to Slack, for tests that time its events and faults themselves."""

import uuid
from dataclasses import replace

from collmbo_bot.core.events import CallFinished
from collmbo_bot.core.messages import Text
from collmbo_bot.core.tools import Outcome, Result, Server
from collmbo_bot.core.turns import Call, Request, Turn
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.sender import Sender
from tests.fakes.slack import markup

QUICK = SendDelays(gap=0.002, progress=0.002, retry=0.005, longest_retry=0.02, outage=30)


def call(number=1, tool="fetch"):
    return Call(f"call-{number}", Server("web", "web-1"), tool, {})


def finished(call, outcome=Outcome.OK, media=()):
    return CallFinished(replace(call, result=Result(outcome, "result", media)))


def rendered(markdown):
    return markup.MARKDOWN.render(markdown).strip()


class ReplyPlayer:
    """Plays the engine's events into replies to one new thread of the Slack stand-in."""

    def __init__(self, slack, client, channel=None):
        self.slack, self.client = slack, client
        self.thread = slack.post("question", channel=channel, silent=True)
        self.to = Destination(self.thread.channel.id, self.thread.ts, slack.user.id, slack.team_id)
        self.id = uuid.uuid4().hex
        self.memos = [{}]

    def reply(self, pace=QUICK, remember=None, **turn):
        request = Request("key", "conversation", self.to.channel, self.to.user, float(self.thread.ts))
        turn = Turn(self.id, request, memo=self.memos[-1], **turn)
        return Sender(self.client, pace).reply(self.to, turn, remember or self.memos.append)

    def begin(self, text, **options):
        """A reply whose first words are on show."""
        reply = self.reply(**options)
        reply.show(Text(text))
        self.see(text.strip())
        return reply

    def play(self, *events, reply=None, stopped=True, **options):
        reply = reply or self.reply(**options)
        for event in events:
            reply.show(Text(event) if isinstance(event, str) else event)
        reply.finish()
        if stopped:
            self.slack.wait_for(lambda: not any(each.streaming for each in self.messages), about=self.thread)
        return self.texts

    def see(self, text):
        self.slack.wait_for(
            lambda: any(text in message.full_text for message in self.messages),
            what=repr(text),
            about=self.thread,
        )

    @property
    def messages(self):
        return self.thread.bot_messages

    @property
    def texts(self):
        return [message.text for message in self.messages]

    @property
    def methods(self):
        return [call.method for call in self.slack.calls]
