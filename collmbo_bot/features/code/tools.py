"""The `run_code` tool."""

import re
import threading
import time
from collections.abc import Callable
from weakref import WeakValueDictionary

from collmbo_bot.core.escapes import Finder
from collmbo_bot.core.secrets import MASK, Secrets
from collmbo_bot.core.toolbox import Caller, LocalTool, contained_read
from collmbo_bot.core.tools import RUN_CODE, Json, Outcome, Result, ToolSpec
from collmbo_bot.features.code.functions import PRELUDE, HostFunctions
from collmbo_bot.files.stored import StoredTexts
from collmbo_bot.guard.redaction import MASKS, Redactor
from collmbo_bot.sandbox import Execution, Limits, execute
from collmbo_bot.store.database import Database

SPEC = ToolSpec(
    RUN_CODE,
    "Run Python for exact arithmetic and data work; returns what it prints. Print CSV to chart or attach the "
    "result by id. read(id): whole text of a file or result. rows(id): its table as dicts of int, Decimal, date, "
    "str or None. call(name, arguments): text of a read-only tool; call_all([(name, arguments), ...]): many at "
    "once. Has json, re, math, decimal, datetime, statistics, collections, itertools. No pandas, numpy, io, "
    "operator, zoneinfo, yield, disk, network or state between runs.",
    {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
)
# A run starts with the least, so that many fit side by side, and starts again with more if it must.
MEMORY_STEPS = (64_000_000, 256_000_000, 896_000_000)
# At one time, so that nobody takes all of the sandbox's memory.
RUNS_PER_PERSON = 2

# What to write in place of common Python that the sandbox lacks, by the error that it gives.
_ADVICE = {
    r"named '(pandas|numpy|polars)|Permission denied|'list' object has no attribute": (
        "rows(id) gives a table as a plain list of dicts, and read(id) gives a text."
    ),
    r"named '(matplotlib|seaborn|plotly|openpyxl|xlsxwriter)": (
        "Print CSV, then give this result's id to draw_chart or attach_file."
    ),
    r"named 'io'|\"write\" method|attribute 'write'": (
        "Write CSV with csv.writer(stdout); stdout is predefined. Read it with csv.reader(text.splitlines())."
    ),
    r"Decimal' to numerator": "statistics needs floats here. For an exact mean, use sum(values) / len(values).",
    r"Decimal' and 'float'|'float' and 'decimal": "Write Decimal('1.1') or Decimal(str(x)), which stays exact.",
    r"not JSON serializable": "Pass default=str.",
    r"'del' statement": "Use .pop().",
    r"'isocalendar'": "Use .strftime('%G-%V').",
    r"'OrderedDict'": "A dict keeps its order.",
    r"No module named": "Nothing can be installed. Write it in plain Python.",
}
_POLL_SECONDS = 0.1
_NOTE_LENGTH = 2_000
# Of the output before an error. The error must stay in sight.
_OUTPUT_BEFORE_ERROR = 2_000


class CodeTool:
    """Runs the model's code in the sandbox, a few runs at a time for each person."""

    def __init__(self, database: Callable[[], Database], secrets: Secrets, redactor: Redactor | None) -> None:
        self._texts = StoredTexts(database, secrets, redactor.mask if redactor else None)
        self._masks = Finder([MASK, *(MASKS if redactor else ())])
        self._places: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def local_tool(self) -> LocalTool:
        return contained_read(SPEC, self._run_when_free)

    def _run_when_free(self, arguments: Json, caller: Caller) -> Result:
        request = caller.context.request
        with self._lock:
            places = self._places.setdefault(
                request.requester or request.channel, threading.Semaphore(RUNS_PER_PERSON)
            )
        while not places.acquire(timeout=_POLL_SECONDS):
            if caller.given_up.is_set():
                return Result(Outcome.UNSENT, "The turn ended before the code could run.")
        try:
            return self._run(arguments["code"], caller)
        finally:
            places.release()

    def _run(self, code: str, caller: Caller) -> Result:
        functions = HostFunctions(caller, self._texts, self._has_mask)
        ran = _execute(code, functions, caller)
        if ran.error:
            text = _with_advice(ran.error)
            if ran.output:
                text += f"\nIt had printed:\n{ran.output[-_OUTPUT_BEFORE_ERROR:]}"
        else:
            text = ran.output.removesuffix("\n") or "The code printed nothing."
        sources = tuple(dict.fromkeys([*caller.context.quoted, *functions.sources]))
        note = " ".join(f"rows({id!r}): {notes}" for id, notes in functions.notes.items() if notes)
        outcome = Outcome.FAILED if ran.error else Outcome.OK
        return Result(outcome, text, sources=sources, model_written=True, note=note[:_NOTE_LENGTH])

    def _has_mask(self, arguments: str) -> bool:
        return bool(self._masks.spans(self._texts.secrets.mask(arguments)))


def _with_advice(error: str) -> str:
    last = error.rpartition("\n")[2]
    return next((f"{error}\n{advice}" for sign, advice in _ADVICE.items() if re.search(sign, last)), error)


def _execute(code: str, functions: HostFunctions, caller: Caller) -> Execution:
    deadline = time.monotonic() + Limits.total_seconds
    for memory in MEMORY_STEPS:
        last = memory == MEMORY_STEPS[-1]
        if memory < functions.memory_needed and not last:
            continue
        functions.memory = memory
        functions.may_grow = not last
        ran = execute(
            code,
            functions=functions.by_name(),
            prelude=PRELUDE,
            limits=Limits(memory, total_seconds=round(deadline - time.monotonic())),
            timezone=caller.context.turn_context.timezone,
            given_up=caller.given_up,
        )
        if not ran.out_of_memory and functions.memory_needed <= memory:
            break
    return ran
