"""How much of the machine a model may take: cores and memory, within a container's limits."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

# The kernel counts busy time in hundredths of a second.
_INTERVAL = 0.5
_CONTAINER = Path("/sys/fs/cgroup")


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):
        limit = int((_CONTAINER / "memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return free


class Cores:
    """Use only as many threads as other programs leave cores free.

    A step is hundreds of short parallel loops, and each waits for its slowest thread. A thread
    that has to queue for a core therefore costs more than it brings.
    """

    def __init__(self) -> None:
        self._since, self._taken = time.monotonic(), _seconds_taken_by_others()
        self._free = self._quota = len(_cores())
        with suppress(OSError, ValueError):
            allowed, period = map(int, (_CONTAINER / "cpu.max").read_text().split())
            self._quota = round(allowed / period)

    @contextmanager
    def fair_share(self) -> Iterator[None]:
        now = time.monotonic()
        if now - self._since >= _INTERVAL:
            taken = _seconds_taken_by_others()
            self._free = round(len(_cores()) - (taken - self._taken) / (now - self._since))
            self._since, self._taken = now, taken
        threads, share = torch.get_num_threads(), max(1, min(self._free, self._quota))
        if share >= threads:
            yield
            return
        torch.set_num_threads(share)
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


CORES = Cores()
