"""Give flows a Prefect server to report to, and keep Prefect off the terminal."""

import logging
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler
from prefect.settings import (
    PREFECT_API_URL,
    PREFECT_LOGGING_TO_API_ENABLED,
    get_current_settings,
    temporary_settings,
)

from corrigo.flows.temporary_server import temporary_server
from corrigo.storage.errors import UserError


@contextmanager
def prefect_server() -> Iterator[None]:
    """Use the server that Prefect's settings name, or else a temporary one."""
    _quieten()
    with ExitStack() as stack:
        if url := get_current_settings().api.url:
            check_reachable(url)
            stack.callback(_wait_for, APILogHandler().flush)
        else:
            url = stack.enter_context(temporary_server())
            # Nobody can read a temporary server's logs.
            stack.enter_context(
                temporary_settings({PREFECT_API_URL: url, PREFECT_LOGGING_TO_API_ENABLED: False})
            )
            # Prefect keeps one sender of events for a process. Left running, it would wait for this
            # server when the next build has another, and keep Python from exiting.
            stack.callback(_wait_for, EventsWorker.drain_all, at_exit=False)
        yield


def _wait_for(drain: Callable[..., object], **options: object) -> None:
    # In a thread that runs an event loop, as a notebook's does, Prefect would not wait.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(drain, **options).result()


def is_watched() -> bool:
    """Whether anyone could read logs and artifacts."""
    return get_current_settings().logging.to_api.enabled


def without_password(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def check_reachable(url: str) -> None:
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise UserError(
                without_password(f"The Prefect server at {url} does not answer ({error}). ")
                + "Start it, or unset PREFECT_API_URL to have Corrigo start one."
            )


def _quieten() -> None:
    """Runs still log to the server. On the terminal they would repeat our errors as tracebacks."""
    logger = logging.getLogger("prefect")
    if logger.propagate:
        logger.addHandler(logging.NullHandler())
        logger.propagate = False
