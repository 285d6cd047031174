"""Connect to a Ray cluster through prefect-ray, or start one that stays on this machine."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import ray
from prefect_ray import RayTaskRunner

from corrigo.storage.errors import UserError

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


@contextmanager
def ray_cluster(address: str | None) -> Iterator[None]:
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    options = {"address": address, "logging_level": logging.ERROR, "log_to_driver": False}
    with ExitStack() as connected:
        with ExitStack() as starting:
            starting.enter_context(_keeping_sigterm())
            if address == "local":
                starting.enter_context(_without_usage_reports())
            elif address != "auto":
                _check_reachable(address)
            if address == "local" or address.rpartition(":")[0] in _LOOPBACK:
                starting.enter_context(_on_loopback())
            try:
                connected.enter_context(RayTaskRunner(init_kwargs=options))
            except (ConnectionError, RuntimeError) as error:
                ray.shutdown()
                raise UserError(
                    f"Cannot use the Ray cluster ({address}): {error}\nBuild on one of its nodes, "
                    "with the same Ray and Python as the others."
                ) from None
        yield


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise UserError(
            f"No Ray head answers at {address} ({error}). Start one with `ray start --head`, or "
            "leave out `ray.address` for a cluster on this machine."
        ) from None


@contextmanager
def _without_usage_reports() -> Iterator[None]:
    """Leave out Ray's dashboard process.

    Even with the dashboard and usage statistics both off, that process asks the metadata addresses
    of three clouds where it is. Ray has no setting for it. If a later Ray renames this method, the
    patch fails and no cluster starts.
    """
    with (
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Ray's way on laptops. Otherwise it swaps 127.0.0.1 for the machine's outward address."""
    with (
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        yield


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray takes over the signal by which Prefect cancels a run."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
