"""A worker's side of a build: it is handed shards of a stage's subjects, and never commits."""

import asyncio
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, collecting_seldom, work_through
from corrigo.pipelines.models import Models
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.spending import SpendingLog
from corrigo.storage.draft import Draft, Row
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Shards
from corrigo.storage.journal import Journal
from corrigo.storage.records.accounts import Usage
from corrigo.storage.stores.store import open_store
from corrigo.synth import plugins
from corrigo.synth.engines.budget import Budget
from corrigo.synth.engines.protocol import Identity
from corrigo.synth.prompts import Prompts
from corrigo.synth.verifier import Verifier


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """What a worker is told once. It holds no key: those come from the worker's environment."""

    recipe: Recipe
    corpus: str
    build: str
    identities: Mapping[str, Identity]
    release: str
    module_folders: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    derivation: Derivation
    subjects: str
    """The path of an Arrow file in the corpus's work folder."""
    spending: str
    """The path at which to log its calls."""
    budget: Budget
    rate_share: float


@dataclass(frozen=True, kw_only=True)
class Result:
    shards: Shards
    usage: Sequence[Usage]
    stopped: str | None


class _Count(Progress):
    done = 0

    def advance(self, items: int = 1) -> None:
        self.done += items


class Worker:
    """Its engines stay loaded from job to job. Other threads may call `status` and `stop`."""

    def __init__(self, briefing: Briefing) -> None:
        self._briefing, recipe = briefing, briefing.recipe
        if (release := version("corrigo")) != briefing.release:
            raise _unfit(f"has Corrigo {release}, not {briefing.release}. Install the same one")
        store = open_store(briefing.corpus)
        self._draft = Draft(store, None, briefing.build)
        if not store.exists(f"{self._draft.folder}/lease.json"):
            raise _unfit(f"cannot see {store}. Put the corpus on S3, or on a shared file system")
        for folder in briefing.module_folders:
            plugins.search_in(Path(folder))
        self._journal = Journal(store)
        self._verifier = Verifier(recipe.task, recipe.verify, self._journal)
        self._models = Models(recipe, self._journal, dry=True)
        for role, identity in briefing.identities.items():
            if self._models.identities[role].fingerprint != identity.fingerprint:
                raise _unfit(f"finds other weights for `{role}`. Pin its `revision`, or copy them")
        self._running: tuple[_Count, Models] | None = None
        self._task: asyncio.Task[Shards] | None = None
        self._stopping = False

    def run(self, job: Job) -> Result:
        recipe, store = self._briefing.recipe, self._draft.store
        log, count = SpendingLog(store, job.spending), _Count()
        build = Build(
            recipe=recipe,
            draft=self._draft,
            journal=self._journal,
            models=self._models.share(job.budget, job.rate_share, log),
            verifier=self._verifier,
            prompts=Prompts(recipe.prompts),
            progress=count,
        )
        self._running = count, build.models
        try:
            # Closing the journal also lets the next job see what other workers have written.
            with closing(log), closing(self._journal), collecting_seldom():
                shards = asyncio.run(self._work(build, job))
        finally:
            self._running = self._task = None
        usage = list(build.models.usage(self._draft.id))
        return Result(shards=shards, usage=usage, stopped=build.stopped)

    def status(self) -> tuple[int, int]:
        """The subjects done and the tokens generated in the running job."""
        running = self._running
        return (running[0].done, running[1].generated_tokens()) if running else (0, 0)

    def stop(self) -> None:
        """Make `run` raise `asyncio.CancelledError`, once finished calls are in the journal."""
        self._stopping = True
        if task := self._task:
            with suppress(RuntimeError):  # Its loop has just closed.
                task.get_loop().call_soon_threadsafe(task.cancel)

    def close(self) -> None:
        self._models.close()
        self._verifier.close()

    async def _work(self, build: Build, job: Job) -> Shards:
        self._task = asyncio.current_task()
        if self._stopping:
            raise asyncio.CancelledError
        return await work_through(build, job.derivation, self._subjects(job))

    def _subjects(self, job: Job) -> Iterator[Row]:
        table = pa.ipc.open_stream(self._draft.store.read(job.subjects)).read_all()
        for batch in table.to_batches(1024):
            yield from batch.to_pylist()


def _unfit(fault: str) -> UserError:
    return UserError(f"The worker on {socket.gethostname()} {fault}.")
