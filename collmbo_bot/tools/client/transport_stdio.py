"""A transport to a child process, which does not outlive the bot however the bot ends."""

import asyncio
import logging
import os
import re
import signal
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from mcp.shared.message import SessionMessage

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.limits import (
    MAX_LOGGED_LINES,
    MAX_MESSAGE_BYTES,
    MAX_STRAY_LINES,
    STRAY_SECONDS,
    TOO_LARGE,
)
from collmbo_bot.tools.client.transport import ServerFault, Transport, encode_message, read_message
from collmbo_bot.tools.config import Stdio

log = logging.getLogger(__name__)

# Reads a process group, then waits for its input to end: the kernel sees to that even after kill -9.
_WATCHDOG = "read group || exit; read _; kill -s TERM -- -$group && sleep 1 && kill -s KILL -- -$group"
_GRACE_SECONDS = 0.5
# From the end of its output to its exit status, on a busy machine.
_STATUS_SECONDS = 3.0
_LOGGED_CHARACTERS = 2_000
_LOGGED_STRAY_LINES = 20
_QUOTED_LINES = 5
_QUOTED_CHARACTERS = 300
_STACK_FRAME = re.compile(r'\s+(?:at |File ")|\s{4}')


@dataclass
class _ChildOutput:
    """Logs what a child prints besides MCP, and keeps the end of what it printed while it started."""

    name: str
    secrets: Secrets
    # None once it has spoken MCP: from then on it may print people's data, which is for the log alone.
    at_start: deque[str] | None = field(default_factory=lambda: deque(maxlen=_QUOTED_LINES))
    ended: anyio.Event = field(default_factory=anyio.Event)

    def report(self, text: str) -> None:
        # Masked before it is cut, so that no half of a secret is left.
        line = visible(self.secrets.scrub(self.secrets.mask(text)[:_LOGGED_CHARACTERS]).rstrip())
        log.info("%s: %s", self.name, line)
        if self.at_start is not None and not _STACK_FRAME.match(text):
            self.at_start.append(line.strip()[:_QUOTED_CHARACTERS])


@asynccontextmanager
async def stdio_transport(name: str, endpoint: Stdio, secrets: Secrets) -> AsyncIterator[Transport]:
    output = _ChildOutput(name, secrets)
    async with _child(endpoint) as child, anyio.create_task_group() as tasks:

        async def send(message: SessionMessage) -> None:
            assert child.stdin
            if child.returncode is not None or child.stdin.is_closing():
                raise anyio.BrokenResourceError(await _exit_reason(child, output))
            child.stdin.write(encode_message(message) + b"\n")

        tasks.start_soon(_log_stderr, child, output)
        tasks.start_soon(_end_group_with, child)
        yield Transport(_messages(child, output), send)
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def _child(endpoint: Stdio) -> AsyncIterator[Process]:
    watchdog = child = None
    try:
        with anyio.CancelScope(shield=True):
            watchdog = await asyncio.create_subprocess_exec(
                "/bin/sh",
                "-c",
                _WATCHDOG,
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            child = await _spawn(endpoint)
        assert child
        assert watchdog
        assert watchdog.stdin
        watchdog.stdin.write(b"%d\n" % child.pid)
        yield child
    finally:
        with anyio.CancelScope(shield=True):
            if child:
                await _stop(child)
            if watchdog:
                _signal(watchdog, signal.SIGKILL)
                await watchdog.wait()


async def _spawn(endpoint: Stdio) -> Process:
    if endpoint.cwd and not Path(endpoint.cwd).is_dir():
        raise ServerFault(phrase('its "cwd" is not a folder'))
    try:
        return await asyncio.create_subprocess_exec(
            endpoint.command,
            *endpoint.args,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=dict(endpoint.env),
            cwd=endpoint.cwd,
            limit=MAX_MESSAGE_BYTES,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise ServerFault(_not_found(endpoint.command)) from None
    except OSError as error:
        raise ServerFault(
            phrase(
                'the command "{command}" cannot be run: {cause}',
                command=endpoint.command,
                cause=error.strerror,
            )
        ) from None


def _not_found(command: str) -> str:
    if " " in command:
        return phrase('the command "{command}" was not found. Put its arguments in "args"', command=command)
    return phrase('the command "{command}" was not found. Install it, or give its full path', command=command)


async def _stop(child: Process) -> None:
    assert child.stdin
    child.stdin.close()
    # The whole group, since a wrapper such as npx may leave the real server behind.
    for ending in (signal.SIGTERM, signal.SIGKILL, None):
        with anyio.move_on_after(_GRACE_SECONDS):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_discard, child.stdout)
                tasks.start_soon(_discard, child.stderr)
            await child.wait()
        if ending:
            _signal(child, ending)


async def _discard(stream: asyncio.StreamReader | None) -> None:
    while stream and await stream.read(1 << 20):
        pass


def _signal(leader: Process, ending: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, ending)


async def _end_group_with(child: Process) -> None:
    # What a dead server left running may hold its pipes open, and then neither they nor `wait` tell.
    while child.returncode is None:
        await anyio.sleep(1)
    _signal(child, signal.SIGKILL)


async def _log_stderr(child: Process, output: _ChildOutput) -> None:
    assert child.stderr
    lines, until = 0, 0.0
    while not child.stderr.at_eof():
        with suppress(ValueError):
            line = (await child.stderr.readline()).rstrip()
            if time.monotonic() > until:
                lines, until = 0, time.monotonic() + STRAY_SECONDS
            lines += 1
            if lines > MAX_LOGGED_LINES:
                output.report(
                    f"over {MAX_LOGGED_LINES:,} lines in {STRAY_SECONDS:g} seconds; skipping the rest of those."
                )
                await _skip(child.stderr, until)
            elif line:
                output.report(line.decode(errors="replace"))
        await asyncio.sleep(0)
    output.ended.set()


async def _skip(stream: asyncio.StreamReader, until: float) -> None:
    """Discard output in bulk and with pauses, so that a flood neither blocks the child nor takes a core."""
    chunk = b"\n"
    with anyio.move_on_after(until - time.monotonic()):
        while chunk := await stream.read(1 << 20):
            await anyio.sleep(0.05)
    if not chunk.endswith(b"\n"):
        # The end of a line may hold half a secret, which nothing would recognise.
        await stream.readline()


async def _messages(child: Process, output: _ChildOutput) -> AsyncIterator[SessionMessage]:
    assert child.stdout
    stray, since = 0, time.monotonic()
    while not child.stdout.at_eof():
        try:
            line = await child.stdout.readline()
        except ValueError:
            raise ServerFault(TOO_LARGE) from None
        if message := await read_message(line):
            output.at_start = None
            del line
            yield message
            del message
            continue
        if time.monotonic() - since > STRAY_SECONDS:
            stray, since = 0, time.monotonic()
        stray += 1
        if stray > MAX_STRAY_LINES:
            raise ServerFault(
                phrase("it printed over {count} lines that are not MCP", count=f"{MAX_STRAY_LINES:,}")
            )
        if stray <= _LOGGED_STRAY_LINES and line.strip():
            output.report(f"skipped a line that is not MCP: {line.decode('utf-8-sig', errors='replace')}")
    raise ServerFault(await _exit_reason(child, output))


async def _exit_reason(child: Process, output: _ChildOutput) -> str:
    with anyio.move_on_after(_STATUS_SECONDS):
        await child.wait()
        await output.ended.wait()
    if output.at_start and child.returncode is not None:
        said = " | ".join(output.at_start)
        return phrase(
            "its process ended with status {status}. It said: {said}", status=child.returncode, said=said
        )
    if child.returncode is None:
        return phrase("its process ended. What it printed is in the log")
    return phrase(
        "its process ended with status {status}. What it printed is in the log", status=child.returncode
    )
