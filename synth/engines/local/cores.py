"""Use only as many threads as other programs leave cores free.

A step is hundreds of short parallel loops, and each waits for its slowest thread. One thread that
has to queue for a core therefore costs more than it brings.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

# The kernel counts busy time in hundredths of a second.
_INTERVAL = 0.5


class Cores:
    def __init__(self) -> None:
        self._since, self._taken = time.monotonic(), _seconds_taken_by_others()
        self._free = len(_cores())

    @contextmanager
    def fair_share(self) -> Iterator[None]:
        now = time.monotonic()
        if now - self._since >= _INTERVAL:
            taken = _seconds_taken_by_others()
            self._free = round(len(_cores()) - (taken - self._taken) / (now - self._since))
            self._since, self._taken = now, taken
        threads = torch.get_num_threads()
        if max(1, self._free) >= threads:
            yield
            return
        torch.set_num_threads(max(1, self._free))
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def _seconds_taken_by_others() -> float:
    ours = _cores()
    times = [t for core, t in enumerate(psutil.cpu_times(percpu=True)) if core in ours]
    return (
        float(sum(t.user + t.system + getattr(t, "nice", 0) for t in times)) - time.process_time()
    )
