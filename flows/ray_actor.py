"""What runs in a Ray worker's process: each job, as a Prefect task of the stage's flow."""

import asyncio
import socket
from typing import Any
from uuid import UUID

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.context import SettingsContext
from prefect.events.worker import EventsWorker
from prefect.logging import get_run_logger
from prefect.logging.handlers import APILogHandler
from prefect.settings import get_current_settings
from prefect.states import Cancelled
from prefect.task_engine import run_task_sync

from corrigo.flows.connection import check_reachable
from corrigo.pipelines.distributed.worker import Briefing, Job, Result, Worker
from corrigo.storage.errors import CorrigoError, UserError


class Actor:
    def __init__(self) -> None:
        self._worker: Worker | None = None

    def prepare(self, briefing: Briefing, context: dict[str, Any]) -> CorrigoError | None:
        """Gives the reason if this worker cannot take part."""
        with SettingsContext(**context["settings_context"]):
            try:
                check_reachable(get_current_settings().api.url or "")
            except UserError:
                return UserError(
                    f"The worker on {socket.gethostname()} cannot reach the Prefect server. Set "
                    "PREFECT_API_URL to the address of one that every node can reach."
                )
        try:
            self._worker = Worker(briefing)
        except CorrigoError as error:
            return _portable(error)
        return None

    def run(self, job: Job, run_id: UUID, context: dict[str, Any]) -> Result | CorrigoError:
        worker = self._worker
        assert worker is not None

        def work() -> Result | State[Any]:
            get_run_logger().info("Running on %s", socket.gethostname())
            try:
                return worker.run(job)
            except asyncio.CancelledError:
                return Cancelled(message="The build stopped.")

        task = Task(work, name=job.name, cache_policy=NO_CACHE, persist_result=False)
        try:
            result: Any = run_task_sync(task, run_id, parameters={}, context=context)
        except CorrigoError as error:
            return _portable(error)
        return result  # type: ignore[no-any-return]

    def status(self) -> tuple[int, int]:
        return self._worker.status() if self._worker else (0, 0)

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        # Task states and logs are sent in the background, and the process is about to be killed.
        APILogHandler().flush()
        EventsWorker.drain_all()


def _portable(error: CorrigoError) -> CorrigoError:
    """Some subclasses cannot be unpickled."""
    kind = UserError if isinstance(error, UserError) else CorrigoError
    return kind(f"{error}")
