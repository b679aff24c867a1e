"""What code in the sandbox can ask of the host: `read`, `rows`, `call` and `call_all`."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import copy_context
from datetime import date
from decimal import Decimal

from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.ram_budget import LARGEST_BYTES, PROCESSING, Reservation, call_memory
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.toolbox import Caller
from collmbo_bot.core.tools import Outcome, Result, Server
from collmbo_bot.files.columns import Column
from collmbo_bot.files.stored import StoredTexts, WholeText
from collmbo_bot.files.tables import NoTable
from collmbo_bot.sandbox import Abort

MOST_CALLS = 1_000

# Runs in the sandbox. In `rows`, a million objects cross into it several times faster as JSON, a column at a time.
PRELUDE = """
_next = next

def next(items, *default):
    # Monty makes a list of a generator expression, of zip and of filter.
    return _next(iter(items), *default)

class _Output:
    def write(self, text):
        print(text, end="")

stdout = _Output()

def rows(id):
    import json
    from datetime import date, datetime
    from decimal import Decimal

    names, columns = [], []
    for name, kind, cells, words in _columns(id):
        values = json.loads(cells)
        if kind == "decimal":
            values = [value and Decimal(value) for value in values]
        elif kind == "date":
            values = [value and date.fromisoformat(value) for value in values]
        elif kind == "datetime":
            values = [value and datetime.fromisoformat(value) for value in values]
        for position, word in json.loads(words):
            values[position] = word
        names.append(name)
        columns.append(values)
    # A display makes a row in half the time of dict(zip()), and zip(*columns) would hold a tuple for every row.
    items = ", ".join(f"names[{n}]: columns[{n}][row]" for n in range(len(names)))
    return eval("[{" + items + "} for row in range(len(columns[0]))]", {"names": names, "columns": columns})
"""

# About how many bytes of the sandbox's memory a character takes, as part of a text and as part of a table.
_TEXT_BYTES, _TABLE_BYTES = 4, 50


class HostFunctions:
    """Serves one call of `run_code`. The code gets each text masked and redacted, as the model would."""

    def __init__(self, caller: Caller, texts: StoredTexts, has_mask: Callable[[str], bool]) -> None:
        self._caller, self._texts, self._has_mask = caller, texts, has_mask
        self._calls = 0
        # Whose private data the code has read.
        self.sources: list[Server] = []
        # By id: what was doubtful in each table that it has read.
        self.notes: dict[str, str] = {}
        # The sandbox's memory, whether it could start again with more, and what the largest read called for.
        self.memory, self.may_grow, self.memory_needed = 0, False, 0

    def by_name(self) -> dict[str, Callable[..., object]]:
        return {"read": self.read, "_columns": self.columns, "call": self.call, "call_all": self.call_all}

    def read(self, id: str) -> str:
        with self._stored(id, _TEXT_BYTES) as whole:
            return whole.text

    def columns(self, id: str) -> list[tuple[str, str, str, str]]:
        with self._stored(id, _TABLE_BYTES) as whole:
            table = whole.table()
            self.notes[str(id)] = " ".join(table.notes())
            return [(column.name, column.kind, *_as_json(column)) for column in table.columns]

    def call(self, name: str, arguments: object = None) -> str | None:
        (text,), problems = self._make([self._request(name, arguments)])
        if problems:
            raise RuntimeError(problems[0])
        return text

    def call_all(self, pairs: object, strict: bool = True) -> list[str | None]:
        if not isinstance(pairs, list | tuple) or any(
            not isinstance(p, list | tuple) or len(p) != 2 for p in pairs
        ):
            raise TypeError("call_all takes a list of (name, arguments) pairs.")
        texts, problems = self._make([self._request(*pair) for pair in pairs[: MOST_CALLS + 1]])
        if problems and strict:
            raise RuntimeError(
                f"{len(problems)} of {len(texts)} calls failed. call_all(pairs, strict=False) gives None for those. "
                f"The first: {problems[0]}"
            )
        return texts

    def _request(self, name: object, arguments: object) -> ToolRequest:
        written = json.dumps({} if arguments is None else arguments, ensure_ascii=False, default=_plain)
        return ToolRequest("", str(name), written, has_mask=self._has_mask(written))

    def _make(self, requests: list[ToolRequest]) -> tuple[list[str | None], list[str]]:
        """Return each call's text, or None if it failed, and what went wrong with those."""
        self._calls += len(requests)
        if self._calls > MOST_CALLS:
            raise Abort(f"One run may make at most {MOST_CALLS:,} tool calls.")
        texts: list[str | None] = [None] * len(requests)
        problems, size = [], 0
        try:
            with closing(self._caller.call_tools(requests)) as results:
                for position, result in results:
                    self._make_room(size := size + len(result.text) * _TEXT_BYTES)
                    if size > LARGEST_BYTES * _TEXT_BYTES:
                        raise Abort("These calls' results are too large together. Make fewer at a time.")
                    text = self._text_of(result)
                    if result.outcome is Outcome.OK:
                        texts[position] = text
                    else:
                        problems.append(
                            f"{requests[position].name} {requests[position].arguments[:200]}: {text}"
                        )
        except LeaseLost:
            raise Abort("The code was stopped.") from None
        return texts, problems

    def _text_of(self, result: Result) -> str:
        # Code that could catch a refusal might hide it from the model, or try a thousand ways round it.
        if result.outcome is Outcome.REFUSED:
            raise Abort(result.text)
        if result.outcome is Outcome.BLOCKED:
            raise Abort(f"The host refused a call. Do not try to get round this. {result.text}")
        self.sources += result.sources
        return self._texts.mask(result.text)

    @contextmanager
    def _stored(self, id: str, bytes_each: int) -> Iterator[WholeText]:
        # Held for this read alone. For the whole run, it would keep out everyone's large results, and its own.
        with Reservation(PROCESSING) as memory:
            context = copy_context()
            context.run(call_memory.set, memory)
            try:
                whole = context.run(self._texts.read, str(id), self._caller)
                self._make_room(len(whole.text) * bytes_each)
                self.sources += whole.sources
                yield whole
            except NoTable as error:
                raise ValueError(str(error)) from None

    def _make_room(self, size: int) -> None:
        if size > self.memory and self.may_grow:
            self.memory_needed = size
            raise Abort("The code needs more memory.")


def _as_json(column: Column) -> tuple[str, str]:
    """Return the column's values, and apart from them each word that stands among numbers or dates."""
    # Plain numbers are already written as the sandbox reads them.
    if column.convert is int:
        return f"[{','.join(cell or 'null' for cell in column.cells())}]", "[]"
    if column.convert is Decimal:
        return json.dumps([cell or None for cell in column.cells()], separators=(",", ":")), "[]"
    values, words = list(column.values()), []
    if column.kind != "text" and str in set(map(type, values)):
        words = [(position, value) for position, value in enumerate(values) if isinstance(value, str)]
        values = [None if isinstance(value, str) else value for value in values]
    if column.kind in ("decimal", "date", "datetime"):
        values = [None if value is None else str(value) for value in values]
    return json.dumps(values, ensure_ascii=False, separators=(",", ":")), json.dumps(words)


def _plain(value: object) -> object:
    """Turn a value from `rows` into one that JSON has."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"A tool's arguments cannot hold a {type(value).__name__}.")
