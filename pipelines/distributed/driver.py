"""The driver's side of a spread stage: cut the subjects into shards, and keep the accounts.

A rate limit is split evenly among the workers. A budget is split among the shards as they start,
and one whose part was too small gets all that is left once the others have ended.
"""

import sys
import uuid
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from math import ceil
from typing import Protocol

import pyarrow as pa

from corrigo.pipelines import spending
from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation
from corrigo.pipelines.distributed.worker import Briefing, Job, Result
from corrigo.storage.errors import CorrigoError
from corrigo.storage.history.manifest import Shards
from corrigo.synth.engines.budget import Budget

# A shard ends with its slowest reply, so it should be long beside one.
_LARGEST_SHARD, _SMALLEST_SHARD = 5_000, 64
_MOST_LOSSES = 3


@dataclass(frozen=True)
class Lost:
    """A job whose worker died."""

    cause: str


class Workers(Protocol):
    def size(self) -> int: ...

    def idle(self) -> bool:
        """Whether one could start a job now."""

    def start(self, job: Job) -> None: ...

    def wait(self) -> Mapping[str, Result | Lost]:
        """The jobs that end within a moment, by name. Raises the error of one that failed."""

    def status(self) -> Mapping[str, tuple[int, int]]:
        """The subjects done and tokens generated in each running job, by name."""

    def stop(self) -> None:
        """End the running jobs. Nothing writes to the corpus afterwards."""


@dataclass
class _Shard:
    number: int
    path: str
    rows: int
    done: int = 0
    losses: int = 0
    result: Result | None = None


def brief(build: Build) -> Briefing:
    return Briefing(
        recipe=build.recipe,
        corpus=str(build.draft.store),
        build=build.draft.id,
        identities=build.models.identities,
        release=version("corrigo"),
        module_folders=[folder for folder in sys.path if folder],
    )


def spread(
    build: Build, workers: Workers, derivation: Derivation, subjects: str, total: int
) -> Shards:
    """Have the workers go through the `total` rows of a query, and give what they wrote."""
    even = ceil(total / workers.size())
    even = ceil(even / ceil(even / max(_LARGEST_SHARD, build.models.window)))
    size = build.recipe.ray.shard_size or max(even, _SMALLEST_SHARD)
    shards = list(_cut(build, derivation, subjects, size))
    stage = _Stage(build, workers, derivation, min(len(shards), workers.size()))
    build.progress.start(derivation.stage, total, stage.tokens)
    try:
        stage.run(shards)
        for shard in shards:
            if shard.result and shard.result.stopped and not build.stopped:
                stage.run([shard])
    finally:
        stage.abandon()
        build.progress.finish()
    written: Shards = defaultdict(tuple)
    for shard in shards:
        assert shard.result is not None
        for table, files in shard.result.shards.items():
            written[table] += files
    return written


def _cut(build: Build, derivation: Derivation, subjects: str, size: int) -> Iterator[_Shard]:
    draft, options = build.draft, pa.ipc.IpcWriteOptions(compression="zstd")
    parts = derivation.drafts(draft)
    batches = (b for part in parts for b in part.batches(size, subjects, **derivation.parameters))
    for number, batch in enumerate(batches, 1):
        sink, path = pa.BufferOutputStream(), f"{draft.folder}/subjects/{number}.arrow"
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        draft.store.write(path, sink.getvalue().to_pybytes())
        yield _Shard(number, path, batch.num_rows)


class _Stage:
    def __init__(self, build: Build, workers: Workers, derivation: Derivation, width: int) -> None:
        self._build, self._workers, self._width = build, workers, width
        # A worker needs only the function, and whether there is a ledger.
        ledger = None if derivation.settings is None else True
        self._derivation = replace(derivation, subjects="", parameters={}, settings=ledger)
        self._running: dict[str, tuple[_Shard, Job]] = {}
        self._tokens = build.models.generated_tokens()

    def tokens(self) -> int:
        return self._tokens

    def run(self, shards: list[_Shard]) -> None:
        waiting, width = deque(shards), min(self._width, len(shards))
        while waiting or self._running:
            while waiting and len(self._running) < width and self._workers.idle():
                parts = min(width - len(self._running), len(waiting))
                self._start(waiting.popleft(), parts, width)
            for name, outcome in self._workers.wait().items():
                shard, job = self._running.pop(name)
                if isinstance(outcome, Lost):
                    self._settle(job, None)
                    self._mourn(shard, outcome)
                    waiting.appendleft(shard)
                    continue
                self._settle(job, outcome)
                shard.result = outcome
                self._advance(shard, shard.rows)
                if width == 1:  # It had the whole of what was left.
                    self._build.stopped = self._build.stopped or outcome.stopped
            status = self._workers.status()
            for name, (done, _) in status.items():
                self._advance(self._running[name][0], done)
            live = sum(tokens for _, tokens in status.values())
            self._tokens = self._build.models.generated_tokens() + live

    def abandon(self) -> None:
        if self._running:
            self._workers.stop()
        while self._running:
            self._settle(self._running.popitem()[1][1], None)

    def _start(self, shard: _Shard, parts: int, width: int) -> None:
        job = Job(
            name=f"{self._derivation.stage}-{shard.number}",
            derivation=self._derivation,
            subjects=shard.path,
            spending=spending.log_path(self._build.draft.id, uuid.uuid4().hex[:12]),
            budget=self._part_of_budget(parts),
            rate_share=1 / width,
        )
        self._running[job.name] = shard, job
        self._workers.start(job)

    def _part_of_budget(self, parts: int) -> Budget:
        left, held = self._build.models.budget_left(), [j.budget for _, j in self._running.values()]

        def part(cap: str) -> float:
            free: float = getattr(left, cap) - sum(getattr(budget, cap) for budget in held)
            return 0 if self._build.stopped else max(free, 0) / parts

        return Budget(
            tokens=None if left.tokens is None else int(part("tokens")),
            cost=None if left.cost is None else part("cost"),
        )

    def _settle(self, job: Job, result: Result | None) -> None:
        """The log is the account of what was paid: it also covers tries that gave no result."""
        draft = self._build.draft
        paid = spending.logged(draft.store, draft.id, job.spending)
        draft.store.delete(job.spending)
        if not self._running:
            draft.store.remove_if_empty(job.spending.rpartition("/")[0])
        reused = [
            replace(row, calls=0, prompt_tokens=0, completion_tokens=0, cost=row.cost and 0.0)
            for row in (result.usage if result else ())
        ]
        self._build.models.take_up([*paid, *reused])

    def _mourn(self, shard: _Shard, lost: Lost) -> None:
        shard.losses += 1
        what = f"shard {shard.number} of {self._derivation.stage}"
        if shard.losses >= _MOST_LOSSES:
            raise CorrigoError(
                f"{shard.losses} workers died on {what}. Finished completions are in the journal. "
                f"If they ran out of memory, lower `ray.shard_size` or `concurrency`. {lost.cause}"
            )
        self._build.progress.warn(f"A worker died. Another goes on with {what} from the journal.")

    def _advance(self, shard: _Shard, done: int) -> None:
        if done > shard.done:
            self._build.progress.advance(done - shard.done)
            shard.done = done
