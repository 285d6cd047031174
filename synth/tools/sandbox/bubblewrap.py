"""Bubblewrap, set up so that Python sees its own libraries and nothing else of the machine.

A shell also sees the system's programs.
"""

import functools
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from corrigo.storage.errors import UserError
from corrigo.synth.tools.sandbox import seccomp
from corrigo.synth.tools.settings import ToolSettings

DISK_BYTES = 64 << 20
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--die-with-parent", "--new-session"),
)
AS_NOBODY: tuple[str, ...] = ("--uid", "65534", "--gid", "65534")

# Not all of /usr: containers keep the user's project in /usr/src.
_SYSTEM = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store")
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_PROGRAMS = ("/usr/bin", "/bin", "/usr/libexec", "/usr/share", "/etc/alternatives")
_OWN_PROGRAMS = "/run/bin"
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
            yield Launch(python(source), environment(folder), folder)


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
    # Where a folder's size cannot be bounded, no folder is writable.
    tmp = _writable("/tmp") if _bounds_folders(bwrap) else ["--dir", "/tmp"]
    mounts = [*tmp, *_libraries(*packages()), *_sealed("/tmp")]
    with rules() as filtered:
        command = [bwrap, *ISOLATION, *AS_NOBODY, *mounts, "--seccomp", str(filtered)]
        yield Launch([*command, *python(source)], environment("/tmp"), "/", (filtered,))


@contextmanager
def rules(*, forks: bool = False) -> Iterator[int]:
    """A descriptor from which bubblewrap reads the filter of system calls."""
    reading, writing = os.pipe()
    try:
        with open(writing, "wb") as pipe:
            pipe.write(seccomp.program(platform.machine(), forks=forks))
        yield reading
    finally:
        os.close(reading)


def shell_mounts(writable: Sequence[str], shown: Mapping[str, Path], start: str) -> list[str]:
    """`shown` gives folders of the host that can be read, by their places in the sandbox."""
    mounts = [part for folder in writable for part in _writable(folder)]
    mounts += [*_libraries(*_PROGRAMS), "--proc", "/proc"]
    shown = {**_moved_packages(), **shown}
    mounts += _above(f"{_OWN_PROGRAMS}/python")
    for name in ("python", "python3"):
        mounts += ["--symlink", _interpreter(), f"{_OWN_PROGRAMS}/{name}"]
    for place, folder in shown.items():
        mounts += [*_above(place), "--ro-bind", str(folder.resolve()), place]
    return [*mounts, *_sealed(start)]


def shell_environment() -> dict[str, str]:
    # The system's programs must not load the libraries that come with this Python.
    shared = environment("/tmp").items()
    return {
        **{name: value for name, value in shared if name not in ("PYTHONHOME", "LD_LIBRARY_PATH")},
        "PATH": f"{_OWN_PROGRAMS}:/usr/bin:/bin",
        "PYTHONPATH": os.pathsep.join(_moved_packages()),
        "PYTHONDONTWRITEBYTECODE": "1",
        # A package's scripts are not in the sandbox, and Harbor's checkers mostly run this one.
        "BASH_FUNC_pytest%%": '() { python3 -P -m pytest "$@"; }',
        "LANG": "C.UTF-8",
        "TZ": "UTC",
    }


def _moved_packages() -> dict[str, Path]:
    """Not at their own paths: a project often lies where a task wants its folder, as in /app."""
    return {f"/run/packages/{number}": Path(path) for number, path in enumerate(packages())}


def without_host_paths(text: str) -> str:
    for path in (*packages(), *[sys.base_prefix] * (sys.base_prefix.count(os.sep) > 2)):
        text = text.replace(path, "...")
    return text


def bounds_folders() -> bool:
    return _bounds_folders(str(shutil.which("bwrap")))


@functools.cache
def _bounds_folders(bwrap: str) -> bool:
    """Bubblewrap can, from version 0.7."""
    usage = subprocess.run([bwrap, "--help"], capture_output=True, timeout=_PROBE_SECONDS).stdout
    return b"--size" in usage


def _writable(folder: str) -> list[str]:
    return [*_above(folder), "--perms", "0777", "--size", str(DISK_BYTES), "--tmpfs", folder]


def _above(path: str) -> list[str]:
    """Left to itself, bubblewrap makes the folders above a mount for their owner alone."""
    return [part for parent in Path(path).parents[-2::-1] for part in ("--dir", str(parent))]


@functools.cache
def _libraries(*more: str) -> list[str]:
    # Only these parts of a Python's prefix: it may be the home folder, or the project's.
    own = [os.path.join(sys.base_prefix, name) for name in ("lib", sys.platlibdir)]
    stdlib, mounts = sysconfig.get_path("stdlib"), []
    for path in dict.fromkeys([*_SYSTEM, *more, *own, stdlib, _interpreter()]):
        if os.path.exists(path):
            mounts += [*_above(path), "--ro-bind", os.path.realpath(path), path]
    return mounts


def _sealed(start: str) -> list[str]:
    return ["--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", start]


def _interpreter() -> str:
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def python(source: str) -> list[str]:
    # With no `site`, no .pth file is run.
    return [_interpreter(), "-S", "-P", "-B", "-u", "-X", "utf8", "-c", source]


def environment(home: str) -> dict[str, str]:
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
