"""Run a notebook's last cell in a process of its own, and stop it at its limits.

No interpreter is kept between calls: hundreds of rollouts wait on the model at once. The earlier
cells are run again instead, which also lets a rollout resume, or go back, from any call.
"""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files

import psutil

from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.tasks.trace import STOPPED
from corrigo.synth.tools.sandbox.bubblewrap import (
    DISK_BYTES,
    launching,
    packages,
    without_host_paths,
)
from corrigo.synth.tools.settings import ToolSettings

MAX_THREADS = 64
MAX_OUTPUT_BYTES = 1 << 20

_RUNNER = files(__package__).joinpath("cell_runner.py").read_text("utf-8")
# The limit is on processor time, so that a busy machine changes no result.
WAITING = 3
_START_SECONDS, _WATCH_SECONDS = 60, 0.05
_TOO_LONG = "TimeoutError: The code ran past its limit of {:g} seconds."
_slots: dict[asyncio.AbstractEventLoop, asyncio.Semaphore] = {}


async def run_cells(cells: Sequence[str], settings: ToolSettings) -> str:
    """What the last cell prints, with a traceback if it fails and a note if it is stopped."""
    job = {
        "cells": cells,
        "packages": packages(),
        "seconds": settings.seconds,
        "memory": settings.memory_mb << 20,
        "disk": DISK_BYTES,
    }
    async with _slot():
        with launching(_RUNNER, settings) as launch:
            process = await asyncio.create_subprocess_exec(
                *launch.command,
                env=launch.environment,
                cwd=launch.folder,
                pass_fds=launch.descriptors,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                start_new_session=True,
            )
            try:
                patience = _START_SECONDS + 2 * WAITING * settings.seconds * (len(cells) - 1)
                await _start(process, json.dumps(job).encode(), patience)
                output, fault = await _follow(process, settings.seconds)
            finally:
                await _end(process)
    text = without_host_paths(output.decode(errors="replace"))
    return f"{text.rstrip()}\n{fault} {STOPPED}" if fault else text


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _slot() -> asyncio.Semaphore:
    for loop in [loop for loop in list(_slots) if loop.is_closed()]:
        _slots.pop(loop, None)
    return _slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(cores()))


async def _start(process: asyncio.subprocess.Process, job: bytes, seconds: float) -> None:
    assert process.stdin and process.stdout
    process.stdin.write(job)
    process.stdin.close()
    try:
        await asyncio.wait_for(process.stdout.readuntil(b"\0"), seconds)
    except (TimeoutError, asyncio.IncompleteReadError, asyncio.LimitOverrunError) as error:
        said = getattr(error, "partial", b"").decode(errors="replace").strip()[-200:]
        # The model is not at fault, so this must not become its tool's output.
        raise RequestFailed(
            f"Python did not start, or could not repeat the earlier calls. {said}".strip()
        ) from None


async def _follow(process: asyncio.subprocess.Process, seconds: float) -> tuple[bytes, str | None]:
    """The output, and why the cell did not come to its end."""
    output = bytearray()
    reading = asyncio.create_task(_read(process, output))
    watching = asyncio.create_task(_watch(process.pid, seconds))
    try:
        done, _ = await asyncio.wait((reading, watching), return_when=asyncio.FIRST_COMPLETED)
    finally:
        reading.cancel()
        watching.cancel()
        # The pipe can have only one reader, and `_end` is the next.
        await asyncio.gather(reading, watching, return_exceptions=True)
    fault = None
    if len(output) > MAX_OUTPUT_BYTES:
        del output[MAX_OUTPUT_BYTES:]
        fault = "RuntimeError: The code printed too much."
    elif watching in done:
        fault = watching.result()
    elif _signal_of(process.returncode) in (signal.SIGPROF, signal.SIGXCPU):
        fault = _TOO_LONG.format(seconds)
    elif process.returncode:
        fault = "RuntimeError: The code crashed the interpreter, perhaps for lack of memory."
    return bytes(output), fault


async def _read(process: asyncio.subprocess.Process, output: bytearray) -> None:
    assert process.stdout
    while chunk := await process.stdout.read(1 << 16):
        output += chunk
        if len(output) > MAX_OUTPUT_BYTES:
            return
    await process.wait()


async def _watch(pid: int, seconds: float) -> str:
    """Wait until the cell has idled too long or has too many threads, and say which.

    Time spent waiting for a core is not idling. The kernel's limit on threads does not bind root.
    """
    family: list[psutil.Process] = []
    idle = 0.0
    while idle < WAITING * seconds:
        await asyncio.sleep(_WATCH_SECONDS)
        busy = False
        with suppress(psutil.Error):
            if not family:
                first = psutil.Process(pid)
                family = [first, *first.children(recursive=True)]
            if max(member.num_threads() for member in family) > MAX_THREADS:
                return f"RuntimeError: The code started more than {MAX_THREADS} threads."
            busy = any(member.status() == psutil.STATUS_RUNNING for member in family)
        idle += 0 if busy else _WATCH_SECONDS
    return _TOO_LONG.format(seconds)


async def _end(process: asyncio.subprocess.Process) -> None:
    assert process.stdout
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    # A pipe that is left full keeps `wait` from returning.
    with suppress(TimeoutError):
        async with asyncio.timeout(_START_SECONDS):
            while await process.stdout.read(1 << 16):
                pass
            await process.wait()


def _signal_of(status: int | None) -> int:
    """Bubblewrap passes on a signal as a shell does."""
    return -status if status and status < 0 else (status or 0) - 128
