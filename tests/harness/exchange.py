"""One question to a running bot, and what came of it."""

import json
import re
from dataclasses import dataclass

ANSWER = "That is all."


@dataclass
class Exchange:
    """What `ask` and `dm` return. After `finish`, `requests` holds what the model was sent."""

    bot: object
    thread: object
    message: object
    rounds: int
    answer: str

    def click(self, label):
        """Click a button of the next card, and return the card."""
        card = self.thread.wait_for_card()
        card.click(label)
        return card

    def approve(self, cards=1):
        """Approve the next cards, and `finish`."""
        for _ in range(cards):
            self.click("Approve")
        return self.finish()

    def finish(self):
        """Wait for the answer and the turn's end. The model must have been asked once for each step."""
        last_word = self.answer.split()[-1]
        self.thread.wait_for_message(lambda message: last_word in message.text and not message.streaming)
        running = "SELECT id FROM turns WHERE at = ? AND state = 'running'"
        self.bot.slack.wait_for(
            lambda: not self.bot.sql(running, float(self.message.ts)), what="the turn's end", every=0.01
        )
        assert self.bot.model.rejections == []
        self.requests = list(self.bot.model.requests)
        assert len(self.requests) == self.rounds
        return self

    @property
    def results(self):
        """What the model was told of each call."""
        return self.requests[-1].results

    @property
    def values(self):
        """The JSON object in each result."""
        return [json.JSONDecoder().raw_decode(text, text.index("{"))[0] for text in self.results]

    @property
    def steps(self):
        return steps_in(self.thread)

    @property
    def statuses(self):
        return [status for _, status in self.steps]

    @property
    def shown(self):
        """All that the bot has written in the thread."""
        return "\n".join(message.full_text for message in self.thread.bot_messages)

    @property
    def cards(self):
        return [
            message
            for message in self.thread.bot_messages
            if message.buttons or "card" in message.returned_as
        ]


def steps_in(thread):
    """(title, status), from a stream's task cards or, in a reply that was posted, from lines."""
    return [step for message in thread.bot_messages for step in message.steps or _step_lines(message)]


def _step_lines(message):
    lines = re.findall(r"^([…✓✗]) (.+)", message.full_text, re.MULTILINE)
    return [(title, {"…": "in_progress", "✓": "complete", "✗": "error"}[mark]) for mark, title in lines]
