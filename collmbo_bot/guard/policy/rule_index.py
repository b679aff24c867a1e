"""One tool's rules, filed by the words that they wait for. A long policy is mostly a rule for each symbol."""

from collections import defaultdict
from collections.abc import Sequence

from collmbo_bot.guard.policy.arguments import Arguments, fold
from collmbo_bot.guard.policy.matcher import Matcher
from collmbo_bot.guard.policy.rules import Rule

# A rule, and those of its exceptions that cover the tool.
Candidate = tuple[Rule, list[Matcher]]


class RuleIndex:
    def __init__(self, rules: Sequence[Rule], server: str, tool: str, read_only: bool) -> None:
        self.candidates = [
            (rule, [exception for exception in rule.exceptions if exception.covers(server, tool, read_only)])
            for rule in rules
            if rule.matcher.covers(server, tool, read_only)
        ]
        self._unfiled: list[int] = []
        self._filed: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for place, (rule, _) in enumerate(self.candidates):
            if condition := next((each for each in rule.matcher.conditions if each.only_near), None):
                for word in condition.only_near:
                    self._filed[condition.path][word].append(place)
            else:
                self._unfiled.append(place)

    def for_call(self, arguments: Arguments) -> list[Candidate]:
        """In order, less only those that certainly do not apply."""
        places = set(self._unfiled)
        for path, by_word in self._filed.items():
            value = arguments.values.get(path)
            plain = value and isinstance(value.raw, str) and arguments.spellings[fold(path)] == 1
            # Every rule is filed under the empty word, which rules nothing out.
            places.update(by_word.get(value.folded if value and plain else "", ()))
        return [self.candidates[place] for place in sorted(places)]
