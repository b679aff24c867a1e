"""Ranks tools by the words that they share with a request (BM25)."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import regex

from collmbo_bot.core.toolbox import Tool

# A request or a description says what it is about long before this many characters.
READ_AT_MOST = 2000
_NAME_WEIGHT = 3
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Hangul}"
_WORD = regex.compile(
    rf"(?V1)([{_UNSPACED}]+)|(\p{{Lu}}+(?!\p{{Ll}})|\p{{Lu}}?[\p{{L}}\p{{M}}--[\p{{Lu}}{_UNSPACED}]]+|\d+)"
)
_ENDING = regex.compile(r"(?<=...)(?:ies|ing|ed|es|(?<!s)s|e|y)$")


def terms(text: str) -> list[str]:
    """Words without their endings; pairs of characters, for scripts that have no spaces."""
    found: list[str] = []
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text[:READ_AT_MOST])):
        if word:
            found.append(_ENDING.sub("", word.casefold()))
        else:
            found += (unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1)))
    return found


class Index:
    """A search index of tools. Every weight is worked out here, once, so that a search only adds."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        bags = [
            Counter(terms(tool.name) * _NAME_WEIGHT + terms(f"{tool.server.name} {tool.spec.description}"))
            for tool in tools
        ]
        holders = Counter(term for bag in bags for term in bag)
        rarity = {term: math.log(1 + (len(bags) - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
        usual = sum(bag.total() for bag in bags) / max(len(bags), 1) or 1
        self._weights: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, bag in enumerate(bags):
            damping = 1.2 * (0.25 + 0.75 * bag.total() / usual)
            for term, count in bag.items():
                self._weights[term].append((position, rarity[term] * count / (count + damping)))

    def search(self, text: str) -> list[Tool]:
        """The tools that share a word with the text, the likeliest first."""
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms(text)):
            for position, weight in self._weights.get(term, ()):
                scores[position] += weight
        return [self._tools[position] for position in sorted(scores, key=lambda at: (-scores[at], at))]
