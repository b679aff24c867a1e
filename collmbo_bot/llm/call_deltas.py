"""Sorts a stream's tool-call deltas into calls, however a compatible server labels them.

Servers leave out the index or the id, repeat one for several calls, change one within a call, repeat the name,
and send the arguments so far in place of the new.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.provider_state import extra_fields


@dataclass(frozen=True)
class _Delta:
    index: int
    id: str
    name: str
    arguments: str


@dataclass
class _PartialCall:
    index: int
    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    deltas: list[Json] = field(default_factory=list)

    @property
    def arguments(self) -> str:
        joined = "".join(self.fragments)
        if len(self.fragments) < 2 or _is_object(joined):
            return joined
        *earlier, last = self.fragments
        is_cumulative = all(after.startswith(before) for before, after in pairwise(self.fragments))
        return last if is_cumulative or last.startswith("".join(earlier)) else joined

    @property
    def is_complete(self) -> bool:
        return (
            bool(self.fragments) and self.fragments[-1].rstrip().endswith("}") and _is_object(self.arguments)
        )

    def is_continued_by(self, delta: _Delta) -> bool:
        name, arguments = delta.name, delta.arguments
        has_other_id = bool(delta.id and self.id and delta.id != self.id)
        if not name or not self.name:
            return True
        if name != self.name:
            # A name may come in pieces, before any arguments.
            return bool(self.id) and not has_other_id and not self.fragments
        if self.id and not has_other_id:
            return not (self.is_complete and self._differs_from(arguments))
        if self.fragments:
            return not self.is_complete or not (has_other_id or arguments)
        return not has_other_id or (bool(arguments) and not _is_object(arguments))

    def _differs_from(self, arguments: str) -> bool:
        """Whether these are other arguments, and neither a repeat of this call's nor a fuller draft."""
        return (
            _is_object(arguments)
            and not arguments.startswith(self.arguments.rstrip()[:-1])
            and arguments != "{}"
        )

    def add(self, delta: _Delta) -> None:
        self.id = self.id or delta.id
        self.name = delta.name if delta.name.startswith(self.name) else self.name + delta.name
        self.fragments += filter(None, [delta.arguments])


def calls_from(deltas: Iterable[Json]) -> list[Json]:
    """Return the whole calls, each with the fields that it has beyond OpenAI's under `extra_fields`."""
    calls: list[_PartialCall] = []
    for given in deltas:
        function = given.get("function") or {}
        arguments = function.get("arguments")
        arguments = arguments if isinstance(arguments, str | None) else json.dumps(arguments)
        delta = _Delta(
            given.get("index") or 0, str(given.get("id") or ""), function.get("name") or "", arguments or ""
        )
        call = _addressed(calls, delta)
        if not call or not call.is_continued_by(delta):
            calls.append(call := _PartialCall(delta.index))
        call.add(delta)
        # LiteLLM puts a provider's own fields in either place.
        call.deltas.append(
            given | {key: function[key] for key in function.keys() & {"provider_specific_fields"}}
        )
    return [
        {
            "id": call.id,
            # A call with no name must fail in the open, not vanish.
            "function": {"name": call.name or "unnamed", "arguments": call.arguments},
            "extra_fields": extra_fields(call.deltas, known={"index", "id", "type", "function"}),
        }
        for call in calls
        if call.name or call.fragments
    ]


def whole_calls(calls: Iterable[Json]) -> list[Json]:
    """Return calls that came in no stream, in the same form. None of them continues another."""
    return [each for call in calls for each in calls_from([call])]


def _addressed(calls: list[_PartialCall], delta: _Delta) -> _PartialCall | None:
    """The call that a delta seems to be for."""
    same_id = [call for call in calls if delta.id and call.id == delta.id]
    same_index = [call for call in same_id or calls if call.index == delta.index]
    if delta.name:
        return same_index[-1] if same_index else None
    if not same_id and calls and calls[-1].index != delta.index and same_index and same_index[-1].is_complete:
        # A delta that has no index counts as 0.
        return calls[-1] if delta.arguments.strip() else same_index[-1]
    if found := same_index or same_id:
        return found[-1]
    # Under a new index, it either opens a call whose name comes later or goes on with the last.
    return calls[-1] if calls and not delta.id and not calls[-1].is_complete else None


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
