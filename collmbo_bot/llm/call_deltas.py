"""Sorts a stream's tool-call deltas into calls, however a compatible server labels them.

LiteLLM joins deltas by `index` alone, and drops a call that has no id. Servers leave out either, repeat one
for several calls, change one within a call, repeat the name, and send the arguments so far in place of the new.
"""

import json
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any


@dataclass
class _Call:
    index: int
    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    deltas: list[Any] = field(default_factory=list)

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

    def is_continued_by(self, delta: Any) -> bool:
        name, arguments = delta.function.name, delta.function.arguments or ""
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

    def add(self, delta: Any) -> None:
        name = delta.function.name or ""
        self.id = self.id or delta.id or ""
        self.name = name if name.startswith(self.name) else self.name + name
        self.fragments += filter(None, [delta.function.arguments])
        self.deltas.append(delta)


def relabel_call_deltas(chunks: Iterable[Any]) -> None:
    """Rewrite the deltas in place, as OpenAI would have sent them."""
    calls: list[_Call] = []
    for chunk in chunks:
        for delta in (chunk.choices[0].delta.tool_calls if chunk.choices else None) or ():
            if not getattr(delta, "function", None):
                continue
            call = _addressed(calls, delta)
            if not call or not call.is_continued_by(delta):
                calls.append(call := _Call(delta.index))
            call.add(delta)
    for index, call in enumerate(calls):
        for delta in call.deltas:
            delta.index, delta.id, delta.function.name, delta.function.arguments = index, None, None, ""
        first = call.deltas[0]
        first.id = call.id or f"call_{uuid.uuid4().hex[:24]}"
        # A call with no name must fail in the open, not vanish.
        first.function.name = call.name or ("unnamed" if call.fragments else None)
        first.function.arguments = call.arguments


def _addressed(calls: list[_Call], delta: Any) -> _Call | None:
    """The call that a delta seems to be for."""
    same_id = [call for call in calls if delta.id and call.id == delta.id]
    same_index = [call for call in same_id or calls if call.index == delta.index]
    if delta.function.name:
        return same_index[-1] if same_index else None
    if not same_id and calls and calls[-1].index != delta.index and same_index and same_index[-1].is_complete:
        # LiteLLM gives index 0 to a delta that has none.
        return calls[-1] if delta.function.arguments.strip() else same_index[-1]
    if found := same_index or same_id:
        return found[-1]
    # Under a new index, it either opens a call whose name comes later or goes on with the last.
    return calls[-1] if calls and not delta.id and not calls[-1].is_complete else None


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
