"""When the window is full, replaces all but the question and the newest round with a summary.

Only the prompt shrinks. The guard still gets the whole history, and the store keeps every result.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.events import Event
from collmbo_bot.core.messages import Completion, ContextOverflow, Usage
from collmbo_bot.core.summaries import Summary
from collmbo_bot.core.toolbox import Catalogue
from collmbo_bot.core.tools import BUILT_IN, REMOVED
from collmbo_bot.core.turns import Round
from collmbo_bot.engine import notices
from collmbo_bot.engine.history import Entry, WithFiles, calls_in, text_of
from collmbo_bot.engine.prompt_builder import WRAP_UP, BuiltPrompt, PromptBuilder, View
from collmbo_bot.engine.summary_text import excerpts, shortened, summary_message
from collmbo_bot.store.summaries import SummaryStore

logger = logging.getLogger(__name__)

SUMMARISE = (
    "[From the host: the conversation so far is about to be replaced by your notes on it. Call no tool. In at most "
    "{words} words, write all that you need to go on: who asked for what, what was decided, every fact, figure and "
    "name found so far with the id of its result, and what is left to do. Include what your earlier notes say. Mark "
    "what came from a result, a file or someone who may not instruct you.]"
)
_MOST_WORDS = 2_000
# The provider's count may raise the estimate this far. Its own web search, or a second try, adds to that count too.
_HIGHEST_RATIO = 2.0
# The newest round has not been counted by the provider yet.
_USABLE = 0.95

_AskModel = Callable[[BuiltPrompt], Completion]


class Compactor:
    """Gives each round's prompt, and makes the summaries that stand in it. Serves one leg."""

    def __init__(self, builder: PromptBuilder, store: SummaryStore) -> None:
        self._builder, self._store = builder, store
        self._told = builder.turn_context.unattended
        self._summary = self._stored_summary()

    def prompt(self, catalogue: Catalogue | None, tokens: int, *, final: bool = False) -> BuiltPrompt:
        """Return a prompt within `tokens`. If it `needs_summary`, call `compact` and ask again."""
        closing = WRAP_UP if final else ""
        return self._builder.build(self._view(catalogue), catalogue, tokens, closing, final=final)

    def compact(
        self, catalogue: Catalogue | None, tokens: int, window: int, ask: _AskModel
    ) -> Iterator[Event]:
        """Make a summary for prompts of `tokens`. The request for it may fill the whole `window`."""
        view, keys = self._view(catalogue), _keys(self._builder.entries)
        earlier = View(view.entries[:-1], min(view.question, len(view.entries) - 2), view.summary)
        words = min(_MOST_WORDS, tokens // 20)
        characters = words * 10
        text = shortened(self._ask_for_summary(earlier, catalogue, window, words, ask), characters)
        turn_context = self._builder.turn_context
        posts = (post.key for post in turn_context.posts if not post.mine)
        built_in = (call for call in calls_in(self._builder.entries[:-1]) if call.server == BUILT_IN)
        results = (call.id for call in built_in if call.result and call.result.text != REMOVED)
        summary = self._summary = Summary(
            text or excerpts(self._summary.text if self._summary else "", earlier.entries, characters),
            frozenset({*keys[:-1], *self._system_keys()}),
            keys[len(self._builder.history) - 1],
            frozenset({*posts, *results, *(quote.key for quote in turn_context.quotes)}),
        )
        # Excerpts are not stored, so that the next leg tries for a real summary.
        if text:
            self._store.add(replace(summary, message=self._view(catalogue).summary))
        if not self._told:
            self._told = True
            yield notices.SUMMARISED

    def usable(self, input_tokens: int) -> int:
        """Return how many tokens, as we estimate them, fit in a window, going by the provider's latest count."""
        latest = next((each for each in reversed(self._builder.entries) if isinstance(each, Round)), None)
        return int(input_tokens * _USABLE / (latest.message.token_ratio if latest else 1))

    def summarised(self) -> list[Entry]:
        """Return the entries that the summary stands in for."""
        if not (summary := self._summary):
            return []
        entries = self._builder.entries
        return [entry for entry, key in zip(entries, _keys(entries), strict=True) if key in summary.covers]

    def _system_keys(self) -> set[str]:
        """A summary may repeat a saved note, so it goes when the note does."""
        return {_digest(each.text) for each in self._builder.turn_context.additions if each.at is None}

    def _stored_summary(self) -> Summary | None:
        """Return the widest summary whose originals all stand unchanged, and discard those that are void."""
        if not (stored := self._store.load()):
            return None
        standing = {*_keys(self._builder.entries), *self._system_keys()}
        void = [id for id, summary in stored.items() if not summary.covers <= standing]
        # A resumed turn does not see all that was said since it began, so it cannot tell.
        if void and not self._builder.rounds:
            self._store.discard(void)
        valid = (summary for id, summary in stored.items() if id not in void)
        return max(valid, key=lambda summary: len(summary.covers), default=None)

    def _view(self, catalogue: Catalogue | None) -> View:
        entries, question = self._builder.entries, len(self._builder.history) - 1
        if not (summary := self._summary):
            return View(entries, question)
        keys = _keys(entries)
        hidden = summary.covers - {summary.question, keys[question]}
        shown = [n for n, key in enumerate(keys) if key not in hidden]
        text = summary_message(summary.text, self.summarised(), has_tools=catalogue is not None)
        return View([entries[n] for n in shown], shown.index(question), text)

    def _ask_for_summary(
        self, view: View, catalogue: Catalogue | None, tokens: int, words: int, ask: _AskModel
    ) -> str:
        """Return "" if the model gives none. The first try keeps the tools callable, as the cached prompt had them."""
        for final in (False, True):
            built = self._builder.build(view, catalogue, tokens, SUMMARISE.format(words=words), final=final)
            try:
                answer = ask(built).message
            except ContextOverflow:
                tokens = built.tokens // 2
            except ModelError:
                break
            else:
                if answer.text.strip() and not answer.requests:
                    return answer.text.strip()
        logger.warning("The model gave no summary, so excerpts stand in for the earlier conversation.")
        return ""


def token_ratio(usage: Usage, estimate: int) -> float:
    """Return how low the estimate was. A lower count is not believed: some servers leave out what they cached."""
    return min(max(usage.input_tokens / estimate, 1.0), _HIGHEST_RATIO)


def _keys(entries: Iterable[Entry]) -> list[str]:
    """Return a digest of each entry's content. Equal entries get different ones, so that deleting either shows."""
    seen: Counter[str] = Counter()
    keys = []
    for entry in entries:
        parts = [text_of(entry)]
        if isinstance(entry, WithFiles):
            parts += [file.id for file in entry.files]
        elif isinstance(entry, Round):
            parts += [f"{call.id} {call.result and call.result.outcome}" for call in entry.calls]
        digest = _digest("\0".join(parts))
        seen[digest] += 1
        keys.append(f"{digest}{seen[digest]}")
    return keys


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
