"""A build's workers on a Ray cluster.

Each is an actor, which Ray places and gives its GPUs. prefect-ray's own tasks are promised neither
the same process nor the same GPU twice, so they could not keep an engine loaded.
"""

from collections.abc import Iterator
from concurrent import futures
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any
from uuid import UUID, uuid4

import ray
from httpx import HTTPError
from prefect.client.orchestration import get_client
from prefect.context import serialize_context
from prefect.exceptions import PrefectException
from prefect.states import Crashed

from corrigo.flows.ray_actor import Actor
from corrigo.flows.ray_cluster import ray_cluster
from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation
from corrigo.pipelines.distributed.driver import Lost, brief, spread
from corrigo.pipelines.distributed.settings import gpus_needed
from corrigo.pipelines.distributed.worker import Job, Result
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history.manifest import Shards

_TICK, _SECONDS_TO_STOP, _SECONDS_BEFORE_WARNING = 0.5, 10.0, 60.0
_MOST_FALSE_STARTS = 3
_DEATHS = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError)


@contextmanager
def spreading_over_ray(build: Build) -> Iterator[None]:
    """Ray is first used by a stage with work to do, so a build that has none never starts it."""
    with ExitStack() as stack:
        workers: RayWorkers | None = None

        def over_ray(derivation: Derivation, subjects: str, total: int) -> Shards:
            nonlocal workers
            if workers is None:
                stack.enter_context(ray_cluster(build.recipe.ray.address))
                workers = stack.enter_context(closing(RayWorkers(build)))
            return spread(build, workers, derivation, subjects, total)

        build.spread = over_ray
        try:
            yield
        finally:
            build.spread = None


@dataclass
class _Seat:
    actor: Any
    call: "futures.Future[Any] | None"
    """Its preparation, its job, or a sign of life. None while it is idle."""
    job: Job | None = None
    run_id: UUID | None = None
    asked: "futures.Future[tuple[int, int]] | None" = None
    status: tuple[int, int] = (0, 0)
    false_starts: int = 0


class RayWorkers:
    def __init__(self, build: Build) -> None:
        self._build, recipe = build, build.recipe
        settings, held = recipe.ray, ray.cluster_resources().get("GPU", 0)
        gpus = settings.gpus
        if gpus is None:
            gpus = max(gpus_needed(model, held > 0) for model in (recipe.policy, recipe.teacher))
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        places = [_places(node, settings.cpus, gpus) for node in nodes]
        self._size = settings.workers or sum(places if gpus else map(bool, places))
        self._needs = f"cpus: {settings.cpus:g}, gpus: {gpus:g}"
        # With `workers` and `address` both given, an autoscaler may yet bring the nodes.
        if not any(places) and not (settings.workers and settings.address):
            raise UserError(
                f"No node of the Ray cluster can hold a worker ({self._needs}). Add nodes, or "
                "change `ray.gpus` or `ray.cpus`."
            )
        self._class = ray.remote(
            num_cpus=settings.cpus, num_gpus=gpus, max_concurrency=3, scheduling_strategy="SPREAD"
        )(Actor)
        self._seats: list[_Seat] = []
        self._quiet_since = monotonic()
        build.progress.note(f"Ray workers: {self._size} (each with {self._needs}).")

    def size(self) -> int:
        return self._size

    def idle(self) -> bool:
        while len(self._seats) < self._size:
            self._seats.append(self._new_seat())
        return any(seat.call is None for seat in self._seats)

    def start(self, job: Job) -> None:
        seat = next(seat for seat in self._seats if seat.call is None)
        seat.job, seat.run_id, seat.asked, seat.status = job, uuid4(), None, (0, 0)
        seat.call = seat.actor.run.remote(job, seat.run_id, serialize_context()).future()

    def wait(self) -> dict[str, Result | Lost]:
        # Not `ray.wait`, which would turn the error of a signal handler into another.
        calls = [seat.call for seat in self._seats if seat.call]
        futures.wait(calls, _TICK, futures.FIRST_COMPLETED)
        self._warn_if_waiting()
        for index, seat in enumerate(self._seats):
            if not (seat.call and seat.call.done()):
                continue
            call, job, seat.call, seat.job = seat.call, seat.job, None, None
            try:
                outcome = call.result()
            except _DEATHS as death:
                outcome = Lost(str(death).strip().splitlines()[-1])
                self._replace(index, outcome, working=job is not None)
            if isinstance(outcome, CorrigoError):
                if job is None:
                    ray.kill(self._seats.pop(index).actor)
                raise outcome
            if job:
                return {job.name: outcome}
        return {}

    def status(self) -> dict[str, tuple[int, int]]:
        for seat in self._seats:
            if seat.job and (seat.asked is None or seat.asked.done()):
                if seat.asked and not seat.asked.exception():
                    seat.status = seat.asked.result()
                seat.asked = seat.actor.status.remote().future()
        return {seat.job.name: seat.status for seat in self._seats if seat.job}

    def stop(self) -> None:
        busy = [seat for seat in self._seats if seat.job]
        for seat in busy:
            seat.actor.stop.remote()
        futures.wait([seat.call for seat in busy if seat.call], _SECONDS_TO_STOP)
        self._dismiss(busy)

    def close(self) -> None:
        self._dismiss(list(self._seats))

    def _new_seat(self, false_starts: int = 0) -> _Seat:
        actor = self._class.remote()
        prepared = actor.prepare.remote(brief(self._build), serialize_context())
        return _Seat(actor, prepared.future(), false_starts=false_starts)

    def _replace(self, index: int, lost: Lost, *, working: bool) -> None:
        seat = self._seats[index]
        ray.kill(seat.actor)
        if working and seat.run_id:
            with suppress(HTTPError, PrefectException), get_client(sync_client=True) as client:
                client.set_task_run_state(seat.run_id, Crashed(message=lost.cause), force=True)
        false_starts = 0 if working else seat.false_starts + 1
        if false_starts >= _MOST_FALSE_STARTS:
            del self._seats[index]
            raise UserError(
                f"A Ray worker cannot start: {lost.cause}\nInstall Corrigo on every node, in the "
                "environment that `ray start` runs in."
            )
        self._seats[index] = self._new_seat(false_starts)
        # If a node has gone, its idle workers must not each be handed the same shard in turn.
        for other in self._seats:
            other.call = other.call or other.actor.status.remote().future()

    def _dismiss(self, seats: list[_Seat]) -> None:
        placed = [seat for seat in seats if seat.job or seat.call is None]
        futures.wait([seat.actor.close.remote().future() for seat in placed], _SECONDS_TO_STOP)
        for seat in seats:
            ray.kill(seat.actor)
            self._seats.remove(seat)

    def _warn_if_waiting(self) -> None:
        if any(seat.job or seat.call is None for seat in self._seats):
            self._quiet_since = monotonic()
        elif monotonic() - self._quiet_since > _SECONDS_BEFORE_WARNING:
            self._quiet_since = monotonic()
            self._build.progress.warn(f"Waiting for Ray to place a worker ({self._needs}).")


def _places(node: dict[str, float], cpus: float, gpus: float) -> int:
    wanted = {"CPU": cpus, "GPU": gpus}
    return min((int(node.get(kind, 0) / each) for kind, each in wanted.items() if each), default=1)
