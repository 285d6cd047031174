"""The program's process. It is forked before the tests are read, and so never holds them."""

import atexit
import io
import json
import os
import site
import sys
import types
from typing import Any, NoReturn

from corrigo.synth.tasks.code.harness.link import PROGRAM, Link, line_of

_MOST_PRINTED = 1 << 16


def serve(reading: int, writing: int) -> NoReturn:
    site.setquit()
    held = io.BytesIO()
    sys.stdout = io.TextIOWrapper(held, "utf-8", write_through=True)

    def printed() -> str:
        text = held.getvalue()[:_MOST_PRINTED].decode(errors="replace")
        held.seek(0)
        held.truncate()
        return text

    try:
        with open(reading) as requests, open(writing, "w") as replies:
            link = Link(requests, replies, {"load": load, "run": run})
            link.printed = printed
            link.listen()
    finally:
        os._exit(0)


def load(prelude: str, source: str, name: str = "solution") -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = PROGRAM
    exec(prelude, vars(module))
    exec(compile(source, PROGRAM, "exec"), vars(module))
    return module


def run(source: str, given: str) -> tuple[str, Any]:
    """As a script, in a new process: what it prints, and the error with which it ends, if any."""
    files = [os.open("/tmp", os.O_TMPFILE | os.O_RDWR, 0o600) for _ in range(3)]
    os.pwrite(files[0], given.encode(errors="replace"), 0)
    if not (child := os.fork()):
        _be_script(source, *files)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    _, output, report = (os.pread(file, os.fstat(file).st_size, 0) for file in files)
    for file in files:
        os.close(file)
    ending = ["SystemExit", f"status {status}", None] if status else None
    return output.decode(errors="replace"), json.loads(report) if report else ending


def _be_script(source: str, given: int, output: int, report: int) -> NoReturn:
    try:
        os.dup2(given, 0)
        os.dup2(output, 1)
        sys.stdin = sys.__stdin__ = open(0, closefd=False)  # type: ignore[misc]  # noqa: SIM115
        sys.stdout = sys.__stdout__ = open(1, "w", closefd=False)  # type: ignore[misc]  # noqa: SIM115
        sys.argv = [PROGRAM]
        try:
            load("", source, "__main__")
        except SystemExit as ending:
            if ending.code not in (None, 0):
                raise
        # What Python does as it ends. Deep recursion is often done in a thread with a larger stack.
        if threading := sys.modules.get("threading"):
            threading._shutdown()
        atexit._run_exitfuncs()
        if not sys.stdout.closed:
            sys.stdout.flush()
    except BaseException as error:
        os.write(report, json.dumps([type(error).__name__, str(error), line_of(error)]).encode())
    finally:
        os._exit(0)
