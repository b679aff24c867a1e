"""Runs only the Slack surface, on real Bolt, for tests of what it takes in and hands to the engine."""

import queue
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

from collmbo_bot.app import SlackApp
from collmbo_bot.core.approvals import Decision, Vote
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Admission, Turn
from collmbo_bot.engine.router import TurnRouter
from collmbo_bot.settings import parse_settings
from collmbo_bot.slack.client import SlackClient


@dataclass
class RecordingTurnService:
    """A TurnService that keeps what it is handed, and runs no turn."""

    requests: dict = field(default_factory=dict)
    approvals: dict = field(default_factory=dict)
    questions: dict = field(default_factory=dict)
    arrivals: queue.Queue = field(default_factory=queue.Queue)
    answers: queue.Queue = field(default_factory=queue.Queue)
    dismissed: queue.Queue = field(default_factory=queue.Queue)
    stopped: set = field(default_factory=set)
    stops: set = field(default_factory=set)
    failures: int = 0
    busy: bool = False
    private_answer: tuple | None = None

    def _may_fail(self):
        if self.failures:
            self.failures -= 1
            raise StoreError("The database is locked.")

    def submit(self, request):
        self._may_fail()
        if self.requests.setdefault(request.key, request) is not request:
            return Admission.DUPLICATE
        self.arrivals.put(request)
        return Admission.BUSY if self.busy else Admission.ACCEPTED

    def dismiss(self, request):
        self.dismissed.put(request.key)

    def knows(self, conversation, *, unfinished=False):
        return any(request.conversation == conversation for request in list(self.requests.values()))

    def requests_since(self, conversation, at):
        return [
            each
            for each in list(self.requests.values())
            if each.conversation == conversation and each.at >= at
        ]

    def stop(self, conversation, person):
        here = [each for each in list(self.requests.values()) if each.conversation == conversation]
        theirs = {each.key for each in here if each.requester == person.id} - self.stopped
        self.stopped |= theirs
        return len(theirs)

    def stop_once(self, request, conversations, person):
        if request.key not in self.stops and not any(self.stop(each, person) for each in conversations):
            return False
        self.stops.add(request.key)
        return True

    def moved_answer(self, turn_id, person):
        return self.private_answer

    def awaiting(self, person):
        return []

    def approval(self, approval_id):
        return self.approvals.get(approval_id)

    def vote(self, approval_id, person, *, approve):
        self._may_fail()
        approval = self.approvals.get(approval_id)
        if not approval or approval.decision is not Decision.PENDING or person in approval.approvers:
            return Vote.TOO_LATE, approval
        if not approval.quorums[0].admits(person):
            return Vote.NOT_ENTITLED, approval
        approvers = (*approval.approvers, person)
        met = Decision.APPROVED if len(approvers) >= approval.quorums[0].count else Decision.PENDING
        changes = {"approvers": approvers, "decision": met} if approve else {"decision": Decision.DENIED}
        self.approvals[approval_id] = replace(approval, **changes)
        return Vote.COUNTED, self.approvals[approval_id]

    def question(self, question_id):
        return self.questions.get(question_id)

    def answer(self, question_id, person, answer):
        if question_id not in self.questions or self.questions[question_id].requester != person:
            return False
        del self.questions[question_id]
        self.answers.put(answer)
        return True


@dataclass
class StubPrompts:
    """The part of a toolbox that offers the servers' prompts."""

    offered: list = field(default_factory=list)
    text: str = ""
    outcome: Outcome = Outcome.OK

    def prompts(self, person):
        return self.offered

    def expand(self, prompt, arguments, person):
        return Result(self.outcome, self.text.format(**arguments))


class SlackSurfaceUnderTest:
    """The app's SlackBot, connected to the stand-in, with no engine behind it."""

    def __init__(self, slack, controls, groups=(), **environment):
        self.slack, self.turn_service, self.toolbox = slack, RecordingTurnService(), StubPrompts()
        self.controls, self.statuses = controls, None
        self.app = SlackApp(parse_settings(slack.env | environment), features=())
        # The real gate would open a database for each test.
        self.app.gate = SimpleNamespace(policy=SimpleNamespace(groups=frozenset(groups)))
        self.bot = self.app.slack
        self.bot.connect(self.turn_service, controls, lambda: self.toolbox, lambda: self.statuses, None)

    def request(self):
        return self.turn_service.arrivals.get(timeout=30)

    def read(self, request=None, **turn):
        """What the engine would get for the next stored message."""
        return TurnRouter(self.bot.surface).turn_context(Turn("turn", request or self.request(), **turn))

    def begin(self):
        """Take up the next stored message as the engine would. Returns its context, and its reply."""
        turn = Turn("turn", self.request())
        reply = self.bot.surface.reply(turn, lambda memo: None)
        reply.begin(turn_context := self.read(turn.request))
        return turn_context, reply

    def stored(self):
        self.slack.wait_until_acknowledged()
        return list(self.turn_service.requests.values())

    def show(self, card, channel=None):
        """Post a card in a new thread, as a turn would."""
        thread = self.slack.post("a request", channel=channel, silent=True)
        client = SlackClient(self.slack.bot_token, self.slack.api_url)
        client.chat_postMessage(
            channel=thread.channel.id, thread_ts=thread.ts, text=card.text, blocks=card.blocks
        )
        client.close()
        return thread
