"""The program that runs inside the sandbox. It is passed as text, and so imports nothing of ours.

It reads a job from standard input, runs the earlier cells in silence, writes one zero byte, and
runs the last cell as a notebook would.
"""

import ast
import contextlib
import json
import math
import os
import random
import resource
import signal
import site
import sys
import types
from typing import Any

CELL = "<cell>"
_FRAMES = 4


def main() -> None:
    job = json.load(sys.stdin)
    *earlier, last = job["cells"]
    sys.path += job["packages"]
    site.setquit()
    _limit(job)
    # Earlier cells must draw the same numbers each time. NumPy seeds itself through `_urandom`.
    random.seed(0)
    vars(random)["_urandom"] = random.Random(0).randbytes
    notebook = types.ModuleType("__main__")
    sys.modules["runner"], sys.modules["__main__"] = sys.modules["__main__"], notebook

    output, silence = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    _write_to(silence)
    for number, cell in enumerate(earlier):
        with contextlib.suppress(BaseException):
            _run(cell, f"<earlier cell {number + 1}>", vars(notebook), 2 * job["seconds"])
    _write_to(output)
    os.write(output, b"\0")
    try:
        _run(last, CELL, vars(notebook), job["seconds"])
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            vars(notebook).clear()  # A memory hog must leave room for its report.
            os.write(output, _report(error, last).encode(errors="replace"))
    # Threads that the cell left running are not waited for.
    os._exit(0)


def _limit(job: dict[str, Any]) -> None:
    limits = {
        resource.RLIMIT_AS: job["memory"],
        resource.RLIMIT_FSIZE: job["disk"],
        resource.RLIMIT_CPU: math.ceil(2 * job["seconds"] * len(job["cells"])) + 1,
        resource.RLIMIT_NOFILE: 128,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        # Only a limit that is already lower, or one that macOS lacks, cannot be set.
        with contextlib.suppress(ValueError):
            resource.setrlimit(kind, (limit, limit))


def _write_to(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)


def _run(cell: str, name: str, namespace: dict[str, Any], seconds: float) -> None:
    # Nothing handles this signal, so it ends even a loop that never leaves C code.
    signal.setitimer(signal.ITIMER_PROF, seconds)
    tree = ast.parse(cell, name)
    shown = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, name, "exec"), namespace)
    if isinstance(shown, ast.Expr):
        sys.displayhook(eval(compile(ast.Expression(shown.value), name, "eval"), namespace))


def _report(error: BaseException, cell: str) -> str:
    """A traceback of the cell's own lines. Libraries' frames are long, and name host paths."""
    import traceback

    places = [n for f, n in traceback.walk_tb(error.__traceback__) if f.f_code.co_filename == CELL]
    lines = cell.split("\n")
    frames = [
        f'  File "{CELL}", line {number}\n    {lines[number - 1].strip()}\n'
        for number in list(dict.fromkeys(places))[:_FRAMES]
        if number and number <= len(lines)
    ]
    ending = traceback.format_exception_only(error)
    return "".join(["Traceback (most recent call last):\n", *frames, *ending])


if __name__ == "__main__":
    main()
