"""One `vllm serve` process: start it, wait until it is healthy, say why it died, stop it."""

import asyncio
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from time import monotonic, sleep

import psutil

from corrigo.storage.errors import UserError
from corrigo.storage.secrets import hide_keys
from corrigo.synth.engines.server.health_check import fetch

_GUARD = Path(__file__).with_name("guard.py")
_LOG_LINES, _LOG_BYTES = 30, 1 << 18
_EXIT_PATIENCE = 20.0


@dataclass(frozen=True)
class Launch:
    """How a server is started. Models with equal launches share one."""

    command: tuple[str, ...]
    gpus: tuple[int, ...] | None
    memory_share: float

    def crowds(self, other: "Launch") -> bool:
        """Whether the two cannot run at once."""
        apart = self.gpus and other.gpus and not set(self.gpus) & set(other.gpus)
        return self != other and not apart and self.memory_share + other.memory_share > 0.95


def listening_flags(port: int) -> list[str]:
    return ["--host", "127.0.0.1", "--port", str(port)]


def environment(launch: Launch, key: str) -> dict[str, str]:
    # Other users of the host can read a command line, so the key is not on it.
    variables = {"VLLM_NO_USAGE_STATS": "1", **os.environ, "VLLM_API_KEY": key}
    if launch.gpus:
        # A scheduler that gives a job some of a host's GPUs numbers them so.
        allotted = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
        if allotted and max(launch.gpus) >= len(allotted):
            raise UserError(
                f"`gpus` names GPU {max(launch.gpus)}, but CUDA_VISIBLE_DEVICES allows only "
                f"{len(allotted)}. Count those from 0."
            )
        names = (allotted[gpu] if allotted else str(gpu) for gpu in launch.gpus)
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(names)
    return variables


class VllmProcess:
    def __init__(self, launch: Launch, model: str, start_timeout: float) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.root, self.key = f"http://127.0.0.1:{port}", secrets.token_urlsafe()
        self.healthy = False
        self.calls, self.last_used = 0, monotonic()
        self._model, self._start_timeout, self._keep_log = model, start_timeout, False
        variables = environment(launch, self.key)
        with tempfile.NamedTemporaryFile(
            prefix="corrigo-vllm-", suffix=".log", delete=False
        ) as log:
            self._log = Path(log.name)
            guard = [sys.executable, "-I", str(_GUARD), str(os.getpid())]
            self._guard = subprocess.Popen(
                [*guard, *launch.command, *listening_flags(port)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**variables, "PYTHONUNBUFFERED": "1"},
                start_new_session=True,
            )

    async def wait_until_healthy(self) -> None:
        while not self.healthy:
            if self._guard.poll() is not None:
                raise self.failure("stopped while starting")
            if monotonic() - self.last_used > self._start_timeout:
                raise self.failure(
                    f"was not ready within `start_timeout`, {self._start_timeout:g} s"
                )
            with suppress(OSError, HTTPException):
                status, _ = await asyncio.to_thread(fetch, f"{self.root}/health", self.key, 2)
                if status == 200:
                    self.healthy, self.last_used = True, monotonic()
                    return
            await asyncio.sleep(0.1)

    def failure(self, what: str) -> UserError:
        self._keep_log = True
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - _LOG_BYTES))
            lines = hide_keys(log.read().decode(errors="replace"), [self.key]).splitlines()
        # The cause comes from a worker, and the front end's traceback pushes it out of the tail.
        causes = [line for line in lines[:-_LOG_LINES] if "Error: " in line][:3]
        shown = [*causes, "..."] if causes else []
        return UserError(
            f"vLLM for `{self._model}` {what}. Finished completions are kept. From {self._log}:\n"
            + "\n".join(f"  {line[:400]}" for line in shown + lines[-_LOG_LINES:])
        )

    def stop(self) -> None:
        """Return once its processes are gone, and so their GPU memory is free."""
        family = []
        if self._guard.poll() is None:
            with suppress(psutil.Error):
                family = psutil.Process(self._guard.pid).children(recursive=True)
            self._guard.terminate()
            self._guard.wait()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)  # In case the guard itself was killed.
        deadline = monotonic() + _EXIT_PATIENCE
        for member in family:
            with suppress(psutil.Error):
                member.kill()
                while member.status() != psutil.STATUS_ZOMBIE and monotonic() < deadline:
                    sleep(0.02)
        if not self._keep_log:
            self._log.unlink(missing_ok=True)
