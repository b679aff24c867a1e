"""A running bot with Slack and a scripted model around it, and one exchange with it."""

import json
import re
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

from tests.fakes.models import FakeModel, say
from tests.fakes.slack import FakeSlack
from tests.harness import Bot

ANSWER = "That is all."


@dataclass
class Stage:
    slack: FakeSlack
    model: FakeModel
    bot: Bot

    def ask(self, text, *rounds, answer=ANSWER):
        """Someone new, with no limit used up, asks in a new channel. The model makes these calls and then answers."""
        self.model.reset()
        self.model.will(*rounds, say(answer))
        name = uuid.uuid4().hex[:8]
        thread = self.slack.mention(
            text, user=self.slack.add_user(name), channel=self.slack.add_channel(name)
        )
        return Exchange(self, thread, len(rounds) + 1, answer.split()[-1])


@dataclass
class Exchange:
    stage: Stage
    thread: object
    rounds: int
    last_word: str

    def click(self, label):
        """On the next card, which is returned."""
        card = self.thread.wait_for_card()
        card.click(label)
        return card

    def approve(self, cards=1):
        for _ in range(cards):
            self.click("Approve")
        return self.finish()

    def finish(self):
        self.thread.wait_for_message(lambda message: self.last_word in message.text and not message.streaming)
        assert self.stage.model.rejections == []
        self.requests = list(self.stage.model.requests)
        assert len(self.requests) == self.rounds
        return self

    @property
    def results(self):
        """What the model was told of each call."""
        return self.requests[-1].results

    @property
    def values(self):
        return [json.JSONDecoder().raw_decode(text, text.index("{"))[0] for text in self.results]

    @property
    def steps(self):
        """(title, status), from a stream's task cards or, once the bot has used its quota of streams, from lines."""
        return [
            step for message in self.thread.bot_messages for step in message.steps or _step_lines(message)
        ]

    @property
    def statuses(self):
        return [status for _, status in self.steps]

    @property
    def shown(self):
        return "\n".join(message.full_text for message in self.thread.bot_messages)

    @property
    def cards(self):
        return [
            message
            for message in self.thread.bot_messages
            if message.buttons or "card" in message.returned_as
        ]


def _step_lines(message):
    lines = re.findall(r"^([…✓✗]) (.+)", message.full_text, re.MULTILINE)
    return [(title, {"…": "in_progress", "✓": "complete", "✗": "error"}[mark]) for mark, title in lines]


@contextmanager
def staged(folder, provider, *parts, **variables):
    """The bot is started, and not waited for."""
    with (
        FakeSlack(timeout=40) as slack,
        FakeModel(provider) as model,
        Bot(folder, slack, model, *parts, **variables) as bot,
    ):
        yield Stage(slack, model, bot)
