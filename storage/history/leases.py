"""Leases: how a running build tells `gc` that its work folder and its parent are in use."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass

import psutil
from pydantic import TypeAdapter

from corrigo.storage.errors import CorrigoError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.ownership import is_own
from corrigo.storage.stores.files import File
from corrigo.storage.stores.store import Store

_RENEW_SECONDS = 60
_LAPSE_SECONDS = 3600


@dataclass(frozen=True)
class Lease:
    host: str
    pid: int
    parent: int | None


_DAMAGED = Lease("", 0, None)


@contextmanager
def leased(store: Store, folder: str, parent: Manifest | None) -> Iterator[None]:
    """Hold a work folder. At the end it is deleted, and so is a corpus folder made only for it."""
    lease = Lease(socket.gethostname(), os.getpid(), parent.number if parent else None)
    made = [path for path in ("work", "") if not store.exists(path)]
    over = threading.Event()

    def write() -> None:
        store.write(f"{folder}/lease.json", json.dumps(asdict(lease)).encode())

    def renew() -> None:
        while not over.wait(_RENEW_SECONDS):
            with suppress(OSError, CorrigoError):
                write()

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        write()
        yield
    finally:
        over.set()
        renewer.join()
        store.delete(folder)
        for path in made:
            store.remove_if_empty(path)


def live_leases(store: Store) -> dict[str, Lease]:
    """The leases of the builds that are running, by work folder."""
    live = {}
    for file in store.list("work"):
        folder, _, name = file.path.rpartition("/")
        if name == "lease.json" and is_own(file.path):
            with suppress(FileNotFoundError):
                lease = _parse(store.read(file.path))
                if _is_held(lease, file):
                    live[folder] = lease
    return live


def _parse(data: bytes) -> Lease:
    try:
        return TypeAdapter(Lease).validate_json(data)
    except ValueError:
        return _DAMAGED


def _is_held(lease: Lease, file: File) -> bool:
    if lease is _DAMAGED:  # A running build would soon write it anew.
        return time.time() - file.modified < 2 * _RENEW_SECONDS
    if lease.host != socket.gethostname():
        return time.time() - file.modified < _LAPSE_SECONDS
    try:
        # A process that is younger than the lease only has the same number.
        return bool(psutil.Process(lease.pid).create_time() < file.modified + _RENEW_SECONDS)
    except psutil.NoSuchProcess:
        return False
