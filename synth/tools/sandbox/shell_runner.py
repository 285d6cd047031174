"""The first process of a shell's sandbox. It is passed as text, and so imports nothing of ours.

It reads a job from standard input, lays out the files, runs the command within its limits, and
writes what came of it. As process 1 it takes no signal from the command, and outlives all of it.
It starts for each command, so it does without `json` and `typing`, which take long to import.
"""

from __future__ import annotations

import binascii
import ctypes
import marshal
import math
import os
import resource
import select
import signal
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NOBODY = 65534
_SET_DEATH_SIGNAL, _SET_DUMPABLE = 1, 4
_WATCH_SECONDS = 0.02
# One time for every file, so that a listing is the same whenever the folder is laid out.
_MODIFIED = 1_700_000_000
_LONGEST_PATH = 1000
_UNSHARED = (b"RssAnon:", b"RssShmem:")


def main() -> None:
    job = marshal.loads(sys.stdin.buffer.read())
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)  # A change of user clears it.
    prctl(_SET_DUMPABLE, 0, 0, 0, 0)  # Or the command could write our result, through /proc.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    mounted = set(os.listdir())  # Python itself may be installed below the folder's path.
    _lay_out(job["files"])
    result = _run(job)
    if job["keep"] and not result["limit"]:
        result["files"] = _gather(job, mounted)
        result["limit"] = "disk" if result["files"] is None else None
    sys.stdout.write(ascii(result))


def _lay_out(files: dict[str, tuple[int, str]]) -> None:
    for name, (mode, text) in files.items():
        if stat.S_ISDIR(mode):
            os.mkdir(name)
        elif stat.S_ISLNK(mode):
            os.symlink(binascii.a2b_base64(text), name)
        else:
            with open(name, "wb") as file:
                file.write(binascii.a2b_base64(text))
    for name, (mode, _) in reversed(files.items()):
        os.utime(name, (_MODIFIED, _MODIFIED), follow_symlinks=False)
        if not stat.S_ISLNK(mode):
            os.chmod(name, mode & 0o777)


def _start(job: dict[str, Any], outputs: list[int]) -> int:
    given = os.open("/tmp", os.O_TMPFILE | os.O_RDWR, 0o600)
    os.pwrite(given, job["stdin"].encode(errors="replace"), 0)
    if pid := os.fork():
        return pid
    try:
        for number, descriptor in enumerate([given, outputs[0], outputs[-1]]):
            os.dup2(descriptor, number)
        limits = {
            resource.RLIMIT_AS: job["memory"],
            resource.RLIMIT_FSIZE: job["disk"],
            resource.RLIMIT_NPROC: job["processes"],
            resource.RLIMIT_CPU: math.ceil(job["seconds"]) + 1,
            resource.RLIMIT_NOFILE: 128,
            resource.RLIMIT_CORE: 0,
        }
        for kind, limit in limits.items():
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (limit if hard < 0 else min(limit, hard),) * 2)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvpe("bash", ["bash", "-c", job["command"]], job["environment"])
    except (OSError, ValueError) as error:
        os.write(2, f"bash: {error}\n".encode())
    finally:
        os._exit(126)


def _run(job: dict[str, Any]) -> dict[str, Any]:
    pipes = [os.pipe() for _ in range(1 if job["merge"] else 2)]
    shell = _start(job, [writing for _, writing in pipes])
    for _, writing in pipes:
        os.close(writing)
    printed = {reading: bytearray() for reading, _ in pipes}
    watched = [*printed, os.pidfd_open(shell)]
    status, limit, idle, last = None, None, 0.0, time.monotonic()
    while status is None and limit is None:
        for ready in select.select(watched, [], [], _WATCH_SECONDS)[0]:
            if ready in printed and not _read(ready, printed[ready]):
                watched.remove(ready)
        while status is None and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            status = os.waitstatus_to_exitcode(ended[1]) if ended[0] == shell else None
        if sum(map(len, printed.values())) > job["output"]:
            limit = "output"
        elif status is None and (passed := time.monotonic() - last) >= _WATCH_SECONDS:
            limit, busy = _look(job)
            idle, last = idle + (0 if busy else passed), last + passed
            limit = limit or ("time" if idle > job["idle"] else None)
    _end_all()
    for reading, output in printed.items():
        while _read(reading, output):
            pass
    if sum(map(len, printed.values())) > job["output"]:
        limit = limit or "output"
    texts = [output[: job["output"]].decode(errors="replace") for output in printed.values()]
    return {"texts": texts, "status": status, "limit": limit, "files": None}


def _read(descriptor: int, output: bytearray) -> bool:
    chunk = os.read(descriptor, 1 << 16)
    output += chunk
    return bool(chunk)


def _look(job: dict[str, Any]) -> tuple[str | None, bool]:
    """The limit that the processes have passed between them, and whether any is at work.

    Time spent waiting for a core counts for nothing, so that a busy machine changes no result.
    """
    ticks = kilobytes = tasks = 0
    busy = False
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            with open(f"/proc/{pid}/status", "rb") as file:
                held = [line.split()[1] for line in file if line.startswith(_UNSHARED)]
        except OSError:
            continue
        ticks += sum(map(int, fields[13:15]))  # Of its children that have ended.
        if pid != "1" and fields:
            ticks += sum(map(int, fields[11:13]))
            tasks, kilobytes = tasks + int(fields[17]), kilobytes + sum(map(int, held))
            busy = busy or fields[0] == b"R"
    disks = [os.statvfs(folder) for folder in job["writable"]]
    passed = {
        "processes": tasks + 1 >= job["processes"],
        "memory": kilobytes << 10 > job["memory"],
        "time": ticks / os.sysconf("SC_CLK_TCK") > job["seconds"],
        "disk": sum(disk.f_files - disk.f_ffree for disk in disks) > job["entries"],
    }
    return next((name for name, over in passed.items() if over), None), busy


def _end_all() -> None:
    # In a namespace of processes, -1 is every one in it but the first.
    assert os.getpid() == 1
    try:
        os.kill(-1, signal.SIGKILL)
        while True:
            os.wait()
    except (ProcessLookupError, ChildProcessError):
        pass


def _gather(job: dict[str, Any], mounted: set[str]) -> dict[str, tuple[int, str]] | None:
    """The folder as it was left, or None if it is too large. No link is followed."""
    files: dict[str, tuple[int, str]] = {}
    folders, room = [""], job["kept"]
    if os.stat(job["root"]).st_uid == os.getuid():
        os.chmod(job["root"], 0o700)
    while folders:
        folder = folders.pop()
        for name in {folder + name for name in os.listdir(folder or ".")} - mounted:
            found = os.lstat(name)
            mode, data = found.st_mode & ~0o7000, b""
            room -= 0 if stat.S_ISDIR(mode) else found.st_size
            if room < 0 or len(files) >= job["entries"] or len(name) > _LONGEST_PATH:
                return None
            if stat.S_ISDIR(mode):
                os.chmod(name, 0o700)
                folders.append(f"{name}/")
            elif stat.S_ISLNK(mode):
                data = os.fsencode(os.readlink(name))
            elif stat.S_ISREG(mode):
                with open(name, "rb", opener=_open_anyway) as file:
                    data = file.read()
            else:
                continue
            files[name] = mode, binascii.b2a_base64(data, newline=False).decode()
    return files


def _open_anyway(name: str, flags: int) -> int:
    if not os.access(name, os.R_OK):
        os.chmod(name, 0o600)
    return os.open(name, flags)


if __name__ == "__main__":
    main()
