"""Worker processes for symbolic comparison. They start on demand and are replaced on overrun.

They are plain subprocesses: `multiprocessing` would import the user's script again in each.
"""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from dataclasses import dataclass

from corrigo.storage.errors import CorrigoError
from corrigo.storage.ids import digest
from corrigo.storage.journal import Journal
from corrigo.synth.tasks.kind import MAY_WAIT, MustWait
from corrigo.synth.tasks.task import VerifySettings

_OUT_OF_MEMORY = 86

# The parent's path comes last, so that a user's `random.py` cannot shadow the standard library.
_START = """
import json, sys
path, *limits = json.loads(sys.argv[1])
sys.path += [entry for entry in path if entry not in sys.path]
from corrigo.synth.tasks.maths.answers.worker import serve
serve(*limits)
"""
_SLOW_SECONDS = 0.25
_CACHE_ENTRIES = 100_000
_START_SECONDS = 300
# A worker counts processor time itself. This catches one that is stalled and uses none.
_WALL_FACTOR, _WALL_MARGIN = 10, 20


@dataclass(frozen=True, slots=True)
class Outcome:
    same: bool | None
    overran: bool
    seconds: float


class _Worker:
    def __init__(self, settings: VerifySettings) -> None:
        path = [os.path.abspath(entry) for entry in sys.path]
        arguments = json.dumps([path, settings.seconds, settings.memory_mb, _OUT_OF_MEMORY])
        environment = {**os.environ, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
        environment.pop("PYTHONPATH", None)
        self.ready = False
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 - `stop` closes it.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-c", _START, arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
            env=environment,
            start_new_session=True,  # Ctrl-C is the parent's to handle.
        )

    def ask(self, request: bytes, seconds: float) -> bytes | None:
        """The reply, nothing if the worker died, or None if it is silent for too long."""
        assert self.process.stdin is not None and self.process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            while request:
                request = request[self.process.stdin.write(request) :]
        with selectors.DefaultSelector() as selector:
            selector.register(self.process.stdout, selectors.EVENT_READ)
            return self.process.stdout.read(64) if selector.select(seconds) else None

    def await_start(self) -> None:
        self.ready = self.ready or bool(self.ask(b"", _START_SECONDS))
        if not self.ready:
            self.errors.seek(0)
            reason = self.errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise CorrigoError(f"The verifier's worker did not start: {reason or 'it was stopped'}")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.let_go()

    def let_go(self) -> None:
        for file in (self.process.stdin, self.process.stdout, self.errors):
            if file is not None:
                file.close()


class Pool:
    """Safe to share between threads."""

    def __init__(self, version: str, settings: VerifySettings, journal: Journal | None) -> None:
        self._version, self._settings, self._journal = version, settings, journal
        self._cache: dict[tuple[str, str], bool | None] = {}
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(self._settings.size)
        _POOLS.add(self)
        weakref.finalize(self, _stop_all, self._idle)

    def same(self, gold: str, answer: str) -> bool | None:
        """A slow outcome is journaled, so that a rebuild agrees with it on any machine."""
        with contextlib.suppress(KeyError):
            return self._cache[gold, answer]
        if not MAY_WAIT.get():
            raise MustWait
        key = digest("verdict", self._version, gold, answer)
        seconds, memory = self._settings.seconds, self._settings.memory_mb
        for entry in self._journal.get(key) if self._journal else ():
            # An overrun stands until a limit is raised.
            if not entry["overran"] or (seconds <= entry["seconds"] and memory <= entry["memory"]):
                same: bool | None = entry["same"]
                break
        else:
            outcome = self.compare(gold, answer)
            same = outcome.same
            slow = outcome.seconds > min(_SLOW_SECONDS, seconds / 4)
            if self._journal and (outcome.overran or slow):
                limits = {"seconds": seconds, "memory": memory}
                self._journal.put(key, {"same": same, "overran": outcome.overran, **limits})
        if len(self._cache) >= _CACHE_ENTRIES:
            self._cache.clear()
        self._cache[gold, answer] = same
        return same

    def compare(self, gold: str, answer: str) -> Outcome:
        request = json.dumps([gold, answer]).encode() + b"\n"
        with self._slots:
            # A worker that something else killed says nothing of the answer, so ask once more.
            return self._ask(request) or self._ask(request) or Outcome(None, True, 0.0)

    def close(self) -> None:
        """Stop every worker. Comparisons in flight raise; later ones start new workers."""
        with self._lock:
            _stop_all(self._idle)
            for worker in self._busy:
                worker.process.kill()
            self._busy.clear()

    def _ask(self, request: bytes) -> Outcome | None:
        with self._lock:
            worker = self._idle.pop() if self._idle else _Worker(self._settings)
            self._busy.add(worker)
        reply = None
        try:
            worker.await_start()
            started = time.monotonic()
            reply = worker.ask(request, _WALL_FACTOR * self._settings.seconds + _WALL_MARGIN)
            seconds = time.monotonic() - started
            if reply == b"":
                worker.process.wait()
        finally:
            with self._lock:
                closed = worker not in self._busy
                self._busy.discard(worker)
                if reply and not closed:
                    self._idle.append(worker)
                else:
                    worker.stop()
        if reply:
            return Outcome(json.loads(reply), False, seconds)
        if closed:
            raise CorrigoError("The verifier was closed during a comparison.")
        if reply is None or worker.process.returncode in (-signal.SIGPROF, _OUT_OF_MEMORY):
            return Outcome(None, True, seconds)
        return None

    def _leave_to_parent(self) -> None:
        """In a forked child, the workers are the parent's."""
        for worker in (*self._idle, *self._busy):
            worker.let_go()
        self._idle.clear()
        self._busy.clear()
        self._lock, self._slots = threading.Lock(), threading.Semaphore(self._settings.size)


def _stop_all(workers: list[_Worker]) -> None:
    while workers:
        workers.pop().stop()


def _after_fork() -> None:
    for pool in _POOLS:
        pool._leave_to_parent()


_POOLS: weakref.WeakSet[Pool] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
