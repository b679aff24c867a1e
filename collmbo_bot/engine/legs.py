"""Plays one leg of a claimed turn: gets its context, runs the loop, and sees that the person is told."""

import logging
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.causes import IncomingMessage
from collmbo_bot.core.errors import ModelError, StoreError
from collmbo_bot.core.events import (
    Answered,
    CallFinished,
    Decided,
    Event,
    Moved,
    NeedsApproval,
    Notice,
    Resumable,
)
from collmbo_bot.core.messages import Model, Retracted, Text
from collmbo_bot.core.questions import Answer
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import Declined, History, LeaseLost, Reply
from collmbo_bot.core.turns import Call, PastTurn, Post, PromptText, Request, TurnContext
from collmbo_bot.engine import notices
from collmbo_bot.engine.calls import CallPath
from collmbo_bot.engine.compaction import Compactor
from collmbo_bot.engine.dispatch import Dispatcher
from collmbo_bot.engine.early_request import EarlyRequest
from collmbo_bot.engine.history import calls_in, merge_history
from collmbo_bot.engine.loop import Ending, Loop
from collmbo_bot.engine.metering import count_request
from collmbo_bot.engine.outcomes import DROPPED, OutcomeRecorder
from collmbo_bot.engine.prompt_builder import BuiltPrompt, PromptBuilder, instructions
from collmbo_bot.engine.prompt_log import PromptLog
from collmbo_bot.engine.recall import past_turns, withdraw_cards
from collmbo_bot.engine.result_limits import ResultLimits
from collmbo_bot.engine.router import Postponed, TurnRouter
from collmbo_bot.engine.steering import Held, Steered, Steering, with_steering_notes
from collmbo_bot.engine.workers import MAX_ATTEMPTS
from collmbo_bot.files.attachments import AttachmentLoader, ConversationFiles
from collmbo_bot.files.references import FileReferences
from collmbo_bot.guard.budgets import Budgets
from collmbo_bot.guard.gate import Gate
from collmbo_bot.settings import Settings
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.lease import SAID, Lease
from collmbo_bot.store.questions import QuestionStore
from collmbo_bot.store.summaries import SummaryStore

logger = logging.getLogger(__name__)

_secrets = lru_cache(maxsize=256)(Secrets)


class _Conversation(NamedTuple):
    """What a leg starts from: its context, the files and the earlier turns."""

    turn_context: TurnContext
    files: ConversationFiles
    past: list[PastTurn]


@dataclass(frozen=True)
class LegRunner:
    """Plays one leg: a claimed turn, until it ends or must wait for a person."""

    settings: Settings
    router: TurnRouter
    # By `TurnContext.model`.
    models: Mapping[str | None, Model]
    dispatcher: Dispatcher
    gate: Gate
    library: AttachmentLoader
    # Gives what the features add to the prompt.
    additions: Callable[[Request, TurnContext], Sequence[PromptText]]
    # Gives these people's own keys to personal servers.
    keys_of: Callable[[Collection[str]], Mapping[str, frozenset[str]]]
    # Hides what the model is not shown either.
    mask: Callable[[str], str]

    def play(self, lease: Lease, reply: Reply) -> None:
        """Ends with the turn let go or finished, or raises LeaseLost."""
        journal = Journal(lease, self.gate.policy.timezone)
        event: Event | Steered | Held | None = None
        with self.dispatcher.telemetry.leg(lease.turn) as watch, closing(ResultLimits(journal)) as limits:
            for event in self._events(OutcomeRecorder(self.gate, journal, limits), reply):
                if lease.lost.is_set():
                    raise LeaseLost
                if not isinstance(event, Steered | Held):
                    watch.see(event)
                    _note_words(lease, event)
                    reply.show(event)
            reply.finish()
            match event:
                case Steered(successor):
                    watch.ending = "steered"
                    # The work that is passed on must not end in silence.
                    optional = _is_optional(lease.turn.request) and _is_optional(successor.request)
                    cause = IncomingMessage(optional=optional, steers=True)
                    lease.give_way(successor, cause, journal.rounds[-1] if journal.rounds else None)
                case NeedsApproval(card) | Held(card):
                    lease.park(card.id, shown=len(journal.rounds))
                case Moved(request):
                    lease.move(request, shown=len(journal.rounds) - 1)
                case Resumable():
                    lease.pause(shown=len(journal.rounds))
                case _:
                    answered = journal.rounds and not journal.rounds[-1].calls
                    # A message that was not for the bot ends without a notice.
                    lease.finish(unanswered=isinstance(event, Notice) and not answered)

    def _events(self, outcomes: OutcomeRecorder, reply: Reply) -> Iterator[Event | Steered | Held]:
        journal, lease, turn = outcomes.journal, outcomes.journal.lease, outcomes.journal.turn
        decided = None
        if turn.card:
            # A card that is still pending was woken by Stop, or else by the clock.
            lapse = Decision.WITHDRAWN if turn.stopped else Decision.EXPIRED
            decided = ApprovalStore(lease.database).close(lease, turn.card, lapse)
            yield Decided(decided)
            if decided.decision is Decision.WITHDRAWN:
                outcomes.close(decided)
                return
        if turn.interrupted:
            yield from (
                Answered(id, Answer("cancel")) for id in QuestionStore(lease.database).close_all(lease)
            )
        ending = yield from self._work(outcomes, decided, reply)
        steered = isinstance(ending, Steered)
        if not isinstance(ending, NeedsApproval | Moved | Held):
            yield from map(CallFinished, outcomes.close(decided, DROPPED if steered else None))
        yield from notices.about_calls(_calls_of_leg(journal, decided))
        yield from notices.about_cut_results(outcomes.limits.cut)
        if steered and not _is_optional(turn.request):
            yield notices.STEERED
        if ending:
            yield ending

    def _work(
        self, outcomes: OutcomeRecorder, decided: Approval | None, reply: Reply
    ) -> Generator[Event, None, Ending | Steered | Held]:
        journal, turn = outcomes.journal, outcomes.journal.turn
        early = EarlyRequest(self.dispatcher.telemetry)
        try:
            if turn.stopped or turn.attempt > MAX_ATTEMPTS:
                turn_context: TurnContext | Declined = Declined(
                    (notices.STOPPED if turn.stopped else notices.GIVEN_UP).text
                )
            else:
                if likely := self.router.likely_history(turn):
                    early.start(lambda: self._likely_request(outcomes, likely, early))
                turn_context = self.router.turn_context(turn)
            if isinstance(turn_context, Declined):
                yield from _closing(journal, decided, turn_context)
                return None
            reply.begin(turn_context)
            conversation = self._read(outcomes, turn_context)
            yield from conversation.files.notices
            return (yield from self._loop(outcomes, conversation, early).run(decided))
        except (Steered, Held) as ending:
            return ending
        except (LeaseLost, StoreError, Postponed):
            # After an outage the leg is played again, as after a crash.
            raise
        except ModelError as error:
            yield Notice(str(error))
        except Exception:
            logger.exception("The turn failed.")
            yield notices.FAILED
        finally:
            if dropped := early.close():
                with suppress(LeaseLost):
                    count_request(journal, Budgets(self.gate.policy, self.gate.clock), *dropped)
        return Resumable(turn.id, turn.leg, failed=True)

    def _likely_request(
        self, outcomes: OutcomeRecorder, history: History, early: EarlyRequest
    ) -> tuple[Model, BuiltPrompt] | None:
        """Return the first request that this history leads to, unless making it would download or withdraw anything."""
        turn = outcomes.journal.turn
        turn_context = self.router.context_with(turn, history)
        if not turn_context or turn_context.has_files:
            return None
        conversation, known = self._read(outcomes, turn_context), {post.key for post in history.posts}
        # A turn without its message shows that another process has heard more of the conversation.
        if any(
            t.under_way or t.at > turn.request.at or known.isdisjoint((t.key, t.id))
            for t in conversation.past
        ):
            return None
        loop = self._loop(outcomes, conversation, early)
        prompt = loop.first_prompt()
        return (loop.model, prompt) if prompt else None

    def _read(self, outcomes: OutcomeRecorder, turn_context: TurnContext) -> _Conversation:
        """Mask people's own keys, and load the conversation's files and other turns."""
        keys = self.keys_of({post.person for post in turn_context.posts if post.person})
        own: dict[str | None, Secrets] = {person: _secrets(each) for person, each in keys.items() if each}
        turn_context = replace(
            turn_context, posts=[_without_own_keys(post, own) for post in turn_context.posts]
        )
        files = self.library.open(outcomes.journal.lease, turn_context, own, outcomes.limits.attached)
        return _Conversation(
            turn_context, files, past_turns(outcomes.journal, self.router.surface.name, turn_context)
        )

    def _loop(self, outcomes: OutcomeRecorder, conversation: _Conversation, early: EarlyRequest) -> Loop:
        journal, settings = outcomes.journal, self.settings
        turn_context, conversation_files, past = conversation
        journal.requester = turn_context.requester
        added = self.additions(journal.turn.request, turn_context)
        turn_context = replace(
            turn_context, additions=[each for each in added if turn_context.private or not each.sources]
        )
        past, open_cards = withdraw_cards(journal, turn_context, past)
        turn_context = replace(turn_context, open_cards=open_cards)
        history = merge_history(turn_context, past, journal.turn.request, conversation_files.by_id)
        history = list(with_steering_notes(history))
        steering = Steering(journal.lease, self.router.is_for_bot)
        files = FileReferences(journal.lease.database, journal.turn.request.conversation, conversation_files)
        template = turn_context.prompt or settings.system_prompt_template
        builder = PromptBuilder(instructions(template, turn_context), history, journal.rounds, turn_context)
        people = {*(post.person for post in turn_context.posts), *(turn.requester for turn in past)}
        people.update(*(quote.people for quote in turn_context.quotes))
        summaries = SummaryStore(journal.lease, [turn.id for turn in past], list(filter(None, people)))
        return Loop(
            self.models[turn_context.model],
            self.dispatcher.telemetry,
            early,
            Compactor(builder, summaries),
            CallPath(
                self.dispatcher,
                outcomes,
                turn_context,
                history,
                settings.approval_timeout_seconds,
                files,
                steering,
            ),
            journal,
            Budgets(self.gate.policy, self.gate.clock),
            lambda: self.router.make_private(journal.turn),
            settings.llm_max_rounds,
            PromptLog(journal.turn.request, turn_context, self.mask),
        )


def _without_own_keys(post: Post, own: Mapping[str | None, Secrets]) -> Post:
    """Only its author's keys are masked, so that nobody can blank out anyone else's words."""
    if not (secrets := own.get(post.person)):
        return post
    return replace(post, text=secrets.mask(post.text), typed=post.typed and secrets.mask(post.typed))


def _is_optional(request: Request) -> bool:
    return isinstance(request.cause, IncomingMessage) and request.cause.optional


def _note_words(lease: Lease, event: Event) -> None:
    match event:
        case Text(delta):
            lease.said.append(delta)
        case Retracted(length):
            text = "".join(lease.said)
            lease.said = [text[: len(text) - length]]


def _closing(journal: Journal, decided: Approval | None, declined: Declined) -> Iterator[Event]:
    """What an interrupted leg had done, and why it goes no further."""
    texts = [f"{done.message.text}\n\n" for done in journal.rounds[journal.turn.shown :] if done.message.text]
    yield from map(Text, texts)
    yield from (
        CallFinished(call) for call in _calls_of_leg(journal, decided) if call.result and not call.parent
    )
    said, stored = journal.turn.memo.get(SAID, "").lstrip(), "".join(texts).strip()
    if said.startswith(stored) and (unfinished := said.removeprefix(stored).strip()):
        yield Text(unfinished)
    if declined.notice or journal.rounds:
        yield Notice(declined.notice) if declined.notice else notices.DROPPED


def _calls_of_leg(journal: Journal, decided: Approval | None) -> list[Call]:
    shown = journal.turn.shown
    resumed = [call for call in calls_in(journal.rounds[:shown]) if decided and decided.holds(call)]
    return [*resumed, *calls_in(journal.rounds[shown:])]
