"""A Prefect server that lasts for one build.

Prefect can start one itself, but that one shares a SQLite file between concurrent runs, writes to
our terminal, and outlives a parent that is killed. This is the same application with a database of
its own, and it ends when its standard input closes.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from corrigo.storage.errors import CorrigoError

_START_SECONDS = 180


@contextmanager
def temporary_server() -> Iterator[str]:
    """Start the server, and give its API's address once it answers."""
    home = Path(tempfile.mkdtemp(prefix="corrigo-prefect-"))
    environment = {name: v for name, v in os.environ.items() if not name.startswith("PREFECT_")} | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_UI_ENABLED": "false",
        "DO_NOT_TRACK": "1",
    }
    # The socket listens from the start: no race for the port, and the first request simply waits.
    with socket.create_server(("127.0.0.1", 0)) as listener, open(home / "log", "wb") as log:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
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
        shutil.rmtree(home, ignore_errors=True)


def _wait_for(url: str, log: Path) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"{url}/health", timeout=_START_SECONDS).close()
    except OSError as error:
        raise CorrigoError(
            f"Prefect's temporary server did not start ({error}). Its log ends:\n"
            + log.read_text(errors="replace")[-2000:]
        ) from None


def _end_with_parent() -> None:
    sys.stdin.buffer.read()
    shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)
    os._exit(0)


def _serve(descriptor: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
