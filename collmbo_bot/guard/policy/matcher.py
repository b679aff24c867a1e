"""Whether a call is one of those that a rule, or an exception to it, means."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from datetime import datetime

from collmbo_bot.guard.policy.arguments import Arguments
from collmbo_bot.guard.policy.conditions import Truth, compile_conditions
from collmbo_bot.guard.policy.rulings import CallSummary
from collmbo_bot.guard.policy.spec import Match, RuleSpec
from collmbo_bot.locales.phrases import phrase

_AN_APP = phrase("an app asked, so it is not known who is behind the call")
_NEW_GROUP = phrase(
    "the policy has only just named a group, and I have not checked who is in it. Please ask again"
)


class Matcher:
    def __init__(self, match: Match, rule: RuleSpec, *, if_optional: bool) -> None:
        self._server = any_glob(match.server or ["*"])
        self._tool = any_glob(match.tool or ["*"])
        self._path = any_glob([glob for glob in match.tool if "/" in glob])
        self._server_of_tool = any_glob(
            [glob.partition("/")[0] if "/" in glob else "*" for glob in match.tool or ["*"]]
        )
        self._read_only = match.read_only
        self._people, self._groups = frozenset(match.person), frozenset(match.group)
        self._channels = frozenset(match.channel)
        self.conditions = compile_conditions(match.when, rule, if_optional=if_optional)
        self._during = match.during
        self.unconditional = not (match.person or match.group or match.channel or match.when or match.during)

    def covers(self, server: str, tool: str, read_only: bool) -> bool:
        """The part that is the same for every call of a tool."""
        server, tool = server.lower(), tool.lower()
        named = self._server(server) and (self._tool(tool) or self._path(f"{server}/{tool}"))
        return named and self._read_only in (None, read_only)

    def may_cover(self, server: str) -> bool:
        """Whether it would cover some tool of that server, were the tool's name right."""
        return self._server(server.lower()) and self._server_of_tool(server.lower())

    def check(self, call: CallSummary, arguments: Arguments, now: datetime) -> Truth:
        """Check the part that differs from call to call."""
        if self._channels and call.channel not in self._channels:
            return False
        if self._during and not self._during.includes(now):
            return False
        finding: Truth = True
        if self._people or self._groups:
            if (person := call.requester) is None:
                finding = _AN_APP
            elif person.id not in self._people and self._groups.isdisjoint(person.groups):
                if person.checked_groups is None or self._groups <= person.checked_groups:
                    return False
                finding = _NEW_GROUP
        for condition in self.conditions:
            if (found := condition.check(arguments)) is False:
                return False
            if finding is True:
                finding = found
        return finding


def has_wildcard(glob: str) -> bool:
    return not {*"*?["}.isdisjoint(glob)


def any_glob(globs: Sequence[str]) -> Callable[[str], bool]:
    # Compiling is slow, and most names have no wildcard.
    names = frozenset(globs)
    patterns = [re.compile(fnmatch.translate(glob)) for glob in globs if has_wildcard(glob)]
    if "*" in names:
        return lambda name: True
    if not patterns:
        return names.__contains__
    return lambda name: name in names or any(pattern.match(name) for pattern in patterns)
