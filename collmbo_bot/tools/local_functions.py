"""Runs Python functions as tools: within the time limit, and with their exceptions as results."""

import asyncio
import contextvars
import inspect
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_core import to_json

from collmbo_bot.core.modules import describe_error
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Caller, LocalTool, Tool
from collmbo_bot.core.tools import Json, Outcome, Result
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.results import tool_result

log = logging.getLogger(__name__)

# How soon a Stop is noticed. A result is noticed at once.
_GLANCE_SECONDS = 0.05

Function = Callable[..., Any]


class Functions:
    """Runs the operator's functions, whether they are sync or async."""

    def __init__(self, seconds: float, secrets: Secrets) -> None:
        self._seconds, self._secrets = seconds, secrets
        # One loop for all calls, since a module's async client belongs to the loop that first used it.
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._serve, name="functions", daemon=True).start()

    def local(self, tool: Tool, function: Function) -> LocalTool:
        return LocalTool(tool, partial(self._run, tool, function))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    def _run(self, tool: Tool, function: Function, arguments: Json, caller: Caller) -> Result:
        if caller.given_up.is_set():
            return Result(Outcome.UNSENT, f"{tool.name} was cancelled before it began.")
        future: Future[Result] = Future()
        # A daemon, so that a function that never returns cannot keep the process from ending.
        # Not `run_in_thread`: what a function leaves in its thread must not reach another person's call.
        work = partial(self._work, tool, function, arguments, future)
        threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
        deadline = time.monotonic() + self._seconds
        while not wait([future], _GLANCE_SECONDS).done:
            stopped = caller.given_up.is_set()
            if (stopped or time.monotonic() > deadline) and future.cancel():
                why = (
                    phrase("it was cancelled")
                    if stopped
                    else phrase("it took over {seconds} seconds", seconds=f"{self._seconds:g}")
                )
                return Result(
                    Outcome.UNKNOWN,
                    phrase(
                        "No result came from {name}: {why}. It may be running still.", name=tool.name, why=why
                    ),
                )
        return future.result()

    def _work(self, tool: Tool, function: Function, arguments: Json, future: Future[Result]) -> None:
        try:
            value = function(**arguments)
            if inspect.isawaitable(value):
                task = asyncio.run_coroutine_threadsafe(_awaited(value), self._loop)
                future.add_done_callback(lambda _: task.cancel())
                value = task.result()
        except BaseException as error:
            if future.cancelled():
                return
            log.warning("%s raised an exception.", tool.name, exc_info=True)
            result = Result(Outcome.FAILED, f"{tool.name} raised {describe_error(error, self._secrets)}")
        else:
            result = self._result(tool, arguments, value)
        with suppress(InvalidStateError):
            future.set_result(result)

    def _result(self, tool: Tool, arguments: Json, value: Any) -> Result:
        if isinstance(value, Result):
            return value
        try:
            text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
        except Exception as error:
            # Not a failure: the model would make the call again.
            text = f"{tool.name} ran, but what it returned is not text or JSON: {describe_error(error, self._secrets)}"
        block = {"type": "text", "text": text.encode(errors="replace").decode()}
        return tool_result({"content": [block]}, tool, arguments)


async def _awaited(value: Awaitable[Any]) -> Any:
    try:
        return await value
    except SystemExit as error:
        # It would stop the loop, and every other call with it.
        raise RuntimeError(f"sys.exit({error.code!r})") from None
