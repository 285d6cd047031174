"""A Prefect server that lasts for one command: for Ray's tasks, or for a schedule.

Prefect can start one itself, but that one shares a SQLite file between concurrent runs, writes to
our terminal, has no scheduler, and outlives a parent that is killed. This is the same application
with a database of its own, and it ends when its standard input closes.
"""

import gc
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from corrigo.flows.blank_database import copy_blank, keep_blank
from corrigo.storage.errors import CorrigoError
from corrigo.storage.local_files import alone_in

_START_SECONDS = 180
_USUAL_PORT = 4200
_SCHEDULER_ERROR = re.compile(r"\| ERROR .*schedule\w*_deployments")


@contextmanager
def temporary_server() -> Iterator[str]:
    """For one build: no UI, no scheduler, and nothing kept. Gives the API's address."""
    home = Path(tempfile.mkdtemp(prefix="corrigo-prefect-"))
    try:
        migrated = copy_blank(database := home / "prefect.db")
        with _running(home, socket.create_server(("127.0.0.1", 0)), whole=False) as url:
            if not migrated:
                keep_blank(database)
            yield url
    finally:
        shutil.rmtree(home, ignore_errors=True)


@contextmanager
def scheduling_server(home: Path, warn: Callable[[str], None]) -> Iterator[str]:
    """With the scheduler and the UI. The history of runs stays in `home` for the next start."""
    home.mkdir(parents=True, exist_ok=True)
    with alone_in(home, f"Another process is serving `{home.name}`. Stop it first."):
        try:
            listener = socket.create_server(("127.0.0.1", _USUAL_PORT))
        except OSError:
            listener = socket.create_server(("127.0.0.1", 0))
        with _running(home, listener, whole=True) as url:
            ended = threading.Event()
            threading.Thread(target=_watch, args=(home / "log", ended, warn), daemon=True).start()
            try:
                yield url
            finally:
                ended.set()


def _watch(log: Path, ended: threading.Event, warn: Callable[[str], None]) -> None:
    """A scheduler that fails says so only in the server's log, and no run ever starts."""
    with log.open(errors="replace") as lines:
        while not ended.wait(1):
            if any(_SCHEDULER_ERROR.search(line) for line in lines):
                warn(
                    f"Prefect's scheduler failed, so runs may not start. The cause is in {log}. "
                    "With Prefect 3.7, `pip install 'sqlalchemy<2.1'`."
                )
                return


@contextmanager
def _running(home: Path, listener: socket.socket, *, whole: bool) -> Iterator[str]:
    # The socket listens from the start: no race for the port, and the first request simply waits.
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
    environment = {name: v for name, v in os.environ.items() if not name.startswith("PREFECT_")} | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_UI_ENABLED": str(whole),
        "PREFECT_SERVER_UI_API_URL": url,
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "DO_NOT_TRACK": "1",
    }
    with listener, open(home / "log", "wb") as log:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), *["whole"] * whole],
            cwd=home,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    try:
        _wait_for(url, home / "log")
        yield url
    finally:
        server.kill()
        server.communicate()


def _wait_for(url: str, log: Path) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"{url}/health", timeout=_START_SECONDS).close()
    except OSError as error:
        raise CorrigoError(
            f"Prefect's server did not start ({error}). Its log ends:\n"
            + log.read_text(errors="replace")[-2000:]
        ) from None


def _end_with_parent(whole: bool) -> None:
    sys.stdin.buffer.read()
    if not whole:
        shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)
    os._exit(0)


def _serve(descriptor: int, whole: bool) -> None:
    threading.Thread(target=_end_with_parent, args=(whole,), daemon=True).start()
    gc.set_threshold(50_000)  # Collecting among the objects of these imports takes a second.
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(ephemeral=not whole, final=True), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]), "whole" in sys.argv[2:])
