"""A worker process: one JSON request a line on stdin, one reply a line on stdout.

Its limits are the kernel's to enforce, since a long multiplication never returns to Python.
"""

import contextlib
import fcntl
import json
import logging
import os
import resource
import signal
import sys
from pathlib import Path

from corrigo.synth.tasks.maths.answers.symbolic import same_symbolically


def serve(seconds: float, memory_mb: int, out_of_memory: int) -> None:
    replies = os.dup(1)
    os.dup2(2, 1)  # Whatever a library prints must not pass for a reply.
    logging.disable()
    # The parser builds its tables on first use, which is no answer's fault.
    same_symbolically(r"\frac{\sqrt{2}}{2} x^2 + \sin(y)", r"(1 - x)\pi")
    _limit_memory(memory_mb)
    deadly = (signal.SIGPROF, signal.SIGIO)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, deadly)
    for number in deadly:
        signal.signal(number, signal.SIG_DFL)
    fcntl.fcntl(replies, fcntl.F_SETOWN, os.getpid())
    flags = fcntl.fcntl(replies, fcntl.F_GETFL)
    os.write(replies, b'"ready"\n')
    for line in sys.stdin.buffer:
        # If the parent dies meanwhile, its end of the pipe closes and SIGIO ends this process.
        fcntl.fcntl(replies, fcntl.F_SETFL, flags | os.O_ASYNC)
        # Processor time, so that a busy machine gives the same verdicts as an idle one.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            same = same_symbolically(*json.loads(line))
        except MemoryError:
            os._exit(out_of_memory)
        signal.setitimer(signal.ITIMER_PROF, 0)
        fcntl.fcntl(replies, fcntl.F_SETFL, flags)
        os.write(replies, json.dumps(same if same is None else bool(same)).encode() + b"\n")


def _limit_memory(megabytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Only Linux has this file, and only Linux enforces the limit. A lower limit may be in force.
    with contextlib.suppress(OSError, ValueError):
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        limit = used + (megabytes << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
