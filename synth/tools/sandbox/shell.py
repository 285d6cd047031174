"""Run a shell command over a private copy of some files, and get back what it left.

The copy lives in the sandbox's own memory and goes with it. Nothing is kept between commands.
"""

import ast
import asyncio
import base64
import functools
import json
import marshal
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib.resources import files as resources
from pathlib import Path
from typing import Any, TypeVar

from corrigo.storage.errors import UserError
from corrigo.storage.folders import MAX_BYTES, MAX_ENTRIES, Contents, File, Files, as_files, save
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.tools.sandbox import bubblewrap
from corrigo.synth.tools.sandbox.cells import MAX_OUTPUT_BYTES, WAITING, cores
from corrigo.synth.tools.sandbox.shell_runner import NOBODY
from corrigo.synth.tools.settings import ToolSettings

ROOT = "/workspace"
MAX_PROCESSES = 64
"""Threads count as processes."""

_RUNNER = resources(__package__).joinpath("shell_runner.py").read_text("utf-8")
_STOPPED = {
    "time": "TimeoutError: The command ran past its limit of {0.seconds:g} seconds.",
    "memory": "MemoryError: The command took more than {0.memory_mb} MB.",
    "processes": f"RuntimeError: The command reached its limit of {MAX_PROCESSES} processes.",
    "output": "RuntimeError: The command printed too much.",
    "disk": f"OSError: The command left over {MAX_BYTES >> 20} MB or {MAX_ENTRIES} files.",
}
_START_SECONDS = 60
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Outcome:
    output: str
    errors: str
    """Standard error, unless it was merged into `output`."""
    status: int | None
    """None if it was stopped."""
    fault: str | None
    """The limit at which it was stopped, as a line such as `TimeoutError: ...`."""
    files: Files
    """What it left. A command that was stopped changes nothing."""


def run_shell(
    command: str,
    files: Contents,
    settings: ToolSettings,
    *,
    stdin: str = "",
    root: str = ROOT,
    read_only: Mapping[str, Contents] | None = None,
    scratch: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    merge: bool = False,
    keep: bool = True,
) -> Outcome:
    """Run bash in `root`, which holds `files`. It blocks: see `off_loop`.

    `read_only` gives more folders by their absolute paths, and `scratch` names empty ones beside
    /tmp. `merge` sends standard error into the output. Without `keep`, no files are read back.
    """
    before, writable = as_files(files), ["/tmp", root, *scratch]
    job = {
        "command": command,
        "files": {name: (f.mode, base64.b64encode(f.data).decode()) for name, f in before.items()},
        "environment": bubblewrap.shell_environment() | dict(environment or {}),
        "stdin": stdin,
        "merge": merge,
        "keep": keep,
        "root": root,
        "writable": writable,
        "seconds": settings.seconds,
        "idle": WAITING * settings.seconds,
        "memory": settings.memory_mb << 20,
        "processes": MAX_PROCESSES,
        "disk": bubblewrap.DISK_BYTES,
        "kept": MAX_BYTES,
        "entries": MAX_ENTRIES,
        "output": MAX_OUTPUT_BYTES,
    }
    with _slots(os.getpid()), ExitStack() as stack:
        shown = {}
        for place, contents in (read_only or {}).items():
            shown[place] = Path(stack.enter_context(tempfile.TemporaryDirectory()), "files")
            save(as_files(contents), shown[place])
        mounts = bubblewrap.shell_mounts(writable, shown, root)
        result = _supervise(mounts, job, _START_SECONDS + 20 * settings.seconds)
    left = before
    if result["files"] is not None:
        found = result["files"].items()
        left = {name: File(base64.b64decode(text), mode) for name, (mode, text) in sorted(found)}
    output, errors, *_ = *map(bubblewrap.without_host_paths, result["texts"]), ""
    fault = result["limit"] and _STOPPED[result["limit"]].format(settings)
    return Outcome(output, errors, None if fault else result["status"], fault, left)


async def off_loop(function: Callable[..., _T], *arguments: Any, **named: Any) -> _T:
    """Call something that runs shells, in threads that crowd out none of the event loop's own."""
    call = functools.partial(function, *arguments, **named)
    return await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), call)


def require_shell(key: str = "task.kind") -> None:
    """A shell never runs without its sandbox, whatever `allow_unsandboxed` says."""
    if why := obstacle():
        raise UserError(f"{key}: the model's commands need a sandbox, and {why}.")


@functools.cache
def obstacle() -> str | None:
    if why := bubblewrap.obstacle():
        return why
    if not bubblewrap.bounds_folders():
        return "this bubblewrap cannot bound a folder's size. Install version 0.7 or newer"
    try:
        done = run_shell("python3 -c 'print(6 * 7)'", {}, ToolSettings(), merge=True)
    except RequestFailed as error:
        return f"{str(error).rstrip('.')}. It must be able to mount /proc: see docs/workspace.md"
    return None if done.output == "42\n" else f"bash cannot run Python there ({done.output[-200:]})"


def _supervise(mounts: list[str], job: dict[str, Any], patience: float) -> Any:
    with ExitStack() as stack:
        rules = stack.enter_context(bubblewrap.rules(forks=True))
        told, telling, held, release = (
            stack.enter_context(open(end, mode, buffering=0))
            for _ in range(2)
            for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True)
        )
        passed, user = [rules], bubblewrap.AS_NOBODY
        if _can_change_user():
            passed += [telling.fileno(), held.fileno()]
            user = ("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
            user += ("--info-fd", str(passed[1]), "--userns-block-fd", str(passed[2]))
        command = [str(shutil.which("bwrap")), *bubblewrap.ISOLATION, *user, "--as-pid-1", *mounts]
        process = subprocess.Popen(
            [*command, "--seccomp", str(rules), *bubblewrap.python(_RUNNER)],
            env=bubblewrap.environment("/tmp"),
            cwd="/",
            pass_fds=passed,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        telling.close()
        if report := told.read():
            _map_users(json.loads(report)["child-pid"])
        release.close()
        try:
            result, complaint = process.communicate(marshal.dumps(job), patience)
        except subprocess.TimeoutExpired:
            return {"texts": [""], "status": None, "limit": "time", "files": None}
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(result.decode())
    # The model is not known to be at fault, so this must not become its tool's output.
    cause = complaint.decode(errors="replace").strip().rpartition("\n")[2]
    raise RequestFailed(f"the shell's sandbox failed ({cause or f'status {process.returncode}'})")


@functools.cache
def _can_change_user() -> bool:
    """The kernel's limit on processes does not bind root, so root's commands run as nobody."""
    spans = [map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines()]
    return os.getuid() == 0 and any(first <= NOBODY < first + size for first, _, size in spans)


def _map_users(pid: int) -> None:
    for name, own in (("uid_map", os.getuid()), ("gid_map", os.getgid())):
        # If this fails, so does bubblewrap, and it says why.
        with suppress(OSError):
            Path(f"/proc/{pid}/{name}").write_text(f"0 {own} 1\n{NOBODY} {NOBODY} 1\n")


# Both are kept by process, since a fork has none of its parent's threads.
@functools.cache
def _slots(pid: int) -> threading.Semaphore:
    return threading.Semaphore(cores())


@functools.cache
def _threads(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(2 * cores(), "shell")
