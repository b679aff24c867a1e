"""The model's tool that searches the asker's own earlier conversations with the bot."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import regex

from collmbo_bot.core.toolbox import CallContext, LocalTool
from collmbo_bot.core.tools import Outcome, Result, Server
from collmbo_bot.engine.history import escape_tags
from collmbo_bot.features.built_in import built_in, has_requester, spec
from collmbo_bot.features.memory.store import EarlierTurn, earlier_turns
from collmbo_bot.features.memory.visibility import Visibility
from collmbo_bot.store.database import Database
from collmbo_bot.text import folded

MAX_TURNS = 1000
# Each costs a call to Slack, from the quota that answering draws on.
MAX_CONVERSATIONS = 12
MAX_MATCHES = 8
EXCERPT_CHARACTERS = 800

_SPEC = spec(
    "search_conversations",
    "Search the asker's earlier conversations with you, by keywords.",
    {"query": {"type": "string", "maxLength": 200}},
    "query",
)
_DIRECT_MESSAGES = Server("earlier conversations", "earlier conversations")
# Japanese has no spaces, so a word there is a run of one script.
_WORD = regex.compile(
    r"(?V1)\p{Han}+|[\p{Katakana}ー]+|\p{Hiragana}+|[\w--[\p{Han}\p{Katakana}\p{Hiragana}]]+"
)
_PARTICLE = regex.compile(r"\p{Hiragana}{1,2}")


@dataclass(frozen=True)
class ConversationSearch:
    database: Callable[[], Database]
    visibility: Visibility

    def tool(self) -> LocalTool:
        return built_in(_SPEC, self._search, offered=has_requester, brings_data=True)

    def _search(self, context: CallContext) -> Result:
        request, turn_context = context.request, context.turn_context
        if not (person := request.requester):
            return Result(Outcome.FAILED, "Only a person has earlier conversations.")
        if not (words := keywords(context.call.arguments["query"])):
            return Result(Outcome.FAILED, "Give a word to search for.")
        elsewhere = [
            turn
            for turn in earlier_turns(self.database(), person, MAX_TURNS)
            if turn.conversation != request.conversation or turn.at < turn_context.since
        ]
        turns, doubts = self.visibility.turns(elsewhere, request, turn_context)
        asked = self._with_questions(sorted(turns, key=lambda t: -_score(words, t.answer)), person)
        scored = [(_score(words, f"{question or ''}\n{t.answer}"), t, question) for t, question in asked]
        matches = sorted((each for each in scored if each[0]), key=lambda each: (-each[0], -each[1].at))
        best, zone = matches[:MAX_MATCHES], ZoneInfo(turn_context.timezone)
        lines = [
            f"{len(best)} of {len(matches)} matches, among the conversations that may be repeated here.",
            *(f"[Some were not searched. {doubt}]" for doubt in doubts),
            *(_entry(turn, question, words, zone) for _, turn, question in best),
        ]
        if unread := sum(question is None for _, question in asked):
            lines.append(f"[Of {unread} exchanges, only your answers were searched.]")
        direct = {_DIRECT_MESSAGES for _, turn, _ in best if self.visibility.places.is_direct(turn.channel)}
        sources = direct.union(*(turn.sources for _, turn, _ in best))
        text, posts = escape_tags("\n".join(lines)), tuple((turn.key, person) for _, turn, _ in best)
        return Result(Outcome.OK, text, sources=tuple(sources), model_written=True, posts=posts)

    def _with_questions(
        self, turns: Sequence[EarlierTurn], person: str
    ) -> list[tuple[EarlierTurn, str | None]]:
        """Read the messages of the first conversations. A turn whose message has been deleted is left out."""
        names = list(dict.fromkeys(turn.asked_in for turn in turns))[:MAX_CONVERSATIONS]
        since = min((turn.at for turn in turns), default=0)
        with ThreadPoolExecutor(4, thread_name_prefix="conversation-search") as pool:
            found = pool.map(lambda name: self.visibility.places.questions(name, person, since), names)
            read = {name: each for name, each in zip(names, found, strict=True) if each is not None}
        return [
            (turn, read.get(turn.asked_in, {}).get(turn.at))
            for turn in turns
            if turn.asked_in not in read or turn.at in read[turn.asked_in]
        ]


def keywords(query: str) -> set[str]:
    words = set(_WORD.findall(folded(query)))
    return {word for word in words if not _PARTICLE.fullmatch(word)} or words


def _score(words: Collection[str], text: str) -> int:
    """Add up the lengths of the words that it holds, since a longer word says more."""
    plain = folded(text)
    return sum(len(word.encode()) for word in words if word in plain)


def _entry(turn: EarlierTurn, question: str | None, words: Collection[str], zone: ZoneInfo) -> str:
    said = {"The asker": question, "You": turn.answer}
    parts = (f"  {who}: {_excerpt(text, words)}" for who, text in said.items() if text)
    return "\n".join([f"{datetime.fromtimestamp(turn.at, zone):%a %Y-%m-%d %H:%M}", *parts])


def _excerpt(text: str, words: Collection[str]) -> str:
    """Return one line, from shortly before the longest word that the text holds."""
    line = " ".join(text.split())
    plain = folded(line)
    place = plain.find(max((word for word in words if word in plain), key=len, default=""))
    start = max(0, min(place - EXCERPT_CHARACTERS // 4, len(line) - EXCERPT_CHARACTERS))
    end = start + EXCERPT_CHARACTERS
    return f"{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))}"
