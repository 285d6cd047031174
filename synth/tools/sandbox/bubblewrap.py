"""Bubblewrap, set up so that Python sees its own libraries and nothing else of the machine."""

import functools
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from corrigo.storage.errors import UserError
from corrigo.synth.tools.sandbox import seccomp
from corrigo.synth.tools.settings import ToolSettings

DISK_BYTES = 64 << 20

# Not all of /usr: containers keep the user's project in /usr/src.
_SYSTEM = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store")
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534", "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--die-with-parent", "--new-session"),
)
_PROBE_SECONDS = 60


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    folder: str
    descriptors: tuple[int, ...] = ()


def packages() -> list[str]:
    """The installed packages. An editable install's source is the user's, and is not among them."""
    named = (p for p in sys.path if os.path.basename(p) in ("site-packages", "dist-packages"))
    return [path for path in dict.fromkeys(named) if os.path.isdir(path)]


def require_sandbox(settings: ToolSettings) -> str | None:
    """Refuse to go on without one, or give a warning if the recipe allows that."""
    if (why := obstacle()) and not settings.allow_unsandboxed:
        raise UserError(
            f"task.tools: the model's code needs a sandbox, and {why}. To run it with your own "
            "files and network within its reach, set `task.tools.allow_unsandboxed: true`."
        )
    return why and f"The model's code will run with your files and network in reach: {why}."


def obstacle() -> str | None:
    """Why there is no working sandbox, with what to do about it."""
    if sys.platform != "linux" or platform.machine() not in seccomp.MACHINES:
        return "Corrigo has one only for Linux on x86-64 and ARM64"
    if not (bwrap := shutil.which("bwrap")):
        return "bubblewrap is not installed. Install it, as with `apt-get install bubblewrap`"
    return _probe(bwrap)


@contextmanager
def launching(source: str, settings: ToolSettings) -> Iterator[Launch]:
    """How to start Python on this source: in the sandbox if there is one."""
    require_sandbox(settings)
    if obstacle() is None:
        with _sandboxed(str(shutil.which("bwrap")), source) as launch:
            yield launch
    else:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            yield Launch(_python(source), _environment(folder), folder)


@functools.cache
def _probe(bwrap: str) -> str | None:
    try:
        with _sandboxed(bwrap, "import ast, json, random, resource; print(6 * 7)") as launch:
            done = subprocess.run(
                launch.command,
                env=launch.environment,
                pass_fds=launch.descriptors,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PROBE_SECONDS,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{bwrap} cannot be run ({type(error).__name__}). Install bubblewrap again"
    if done.stdout.strip() == b"42":
        return None
    cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (
        f"bubblewrap does not work here ({cause or f'exit status {done.returncode}'}). It needs "
        "user namespaces, which a container or AppArmor may forbid: see docs/tools.md"
    )


@contextmanager
def _sandboxed(bwrap: str, source: str) -> Iterator[Launch]:
    rules, writing = os.pipe()
    try:
        with open(writing, "wb") as pipe:
            pipe.write(seccomp.program(platform.machine()))
        command = [bwrap, *_ISOLATION, *_mounts(bwrap), "--seccomp", str(rules), *_python(source)]
        yield Launch(command, _environment("/tmp"), "/", (rules,))
    finally:
        os.close(rules)


@functools.cache
def _mounts(bwrap: str) -> list[str]:
    usage = subprocess.run([bwrap, "--help"], capture_output=True, timeout=_PROBE_SECONDS).stdout
    # Before 0.7, bubblewrap cannot bound a folder's size, and so no folder is writable.
    bounded = b"--size" in usage
    mounts = ["--size", str(DISK_BYTES), "--tmpfs", "/tmp"] if bounded else ["--dir", "/tmp"]
    # Only these parts of a Python's prefix: it may be the home folder, or the project's.
    libraries = [os.path.join(sys.base_prefix, name) for name in ("lib", sys.platlibdir)]
    stdlib = sysconfig.get_path("stdlib")
    for path in dict.fromkeys([*_SYSTEM, *libraries, stdlib, *packages(), _interpreter()]):
        if os.path.exists(path):
            mounts += ["--ro-bind", os.path.realpath(path), path]
    return [
        *mounts,
        "--dev",
        "/dev",
        "--remount-ro",
        "/dev",
        "--remount-ro",
        "/",
        "--chdir",
        "/tmp",
    ]


def _interpreter() -> str:
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def _python(source: str) -> list[str]:
    # With no `site`, no .pth file is run.
    return [_interpreter(), "-S", "-P", "-B", "-u", "-X", "utf8", "-c", source]


def _environment(home: str) -> dict[str, str]:
    return {
        "HOME": home,
        "TMPDIR": home,
        "PYTHONHOME": f"{sys.base_prefix}{os.pathsep}{sys.base_exec_prefix}",
        "LD_LIBRARY_PATH": os.path.join(sys.base_prefix, "lib"),
        "PYTHONHASHSEED": "0",
        "MPLBACKEND": "Agg",
        "MALLOC_ARENA_MAX": "1",
        **dict.fromkeys(_ONE_THREAD, "1"),
    }
