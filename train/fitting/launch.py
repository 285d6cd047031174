"""Start a job's processes and watch them. When they end, all their GPU memory is free again."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.local_files import alone_in
from corrigo.synth import plugins
from corrigo.train.fitting.job import Job
from corrigo.train.settings import TrainSettings

FSDP = Path(__file__).parent / "fsdp.yaml"
_MODULE = "corrigo.train.fitting"


def launch(job: Job, settings: TrainSettings, on_step: Callable[[int, int], None]) -> None:
    """Run the job to its end. `on_step` is told the step reached, and how many there are."""
    refusal = f"Another process is already training in {job.folder}."
    with alone_in(job.folder, refusal), open(job.log, "ab") as log:
        job.status.unlink(missing_ok=True)
        arguments = [str(job.save()), *map(str, plugins.searched())]
        process = subprocess.Popen(
            [sys.executable, "-P", *_launcher(settings), _MODULE, *arguments],
            # Not the user's folder, whose `train.py` or `trl/` could shadow a module.
            cwd=job.folder,
            env={**os.environ, **_devices(settings)},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
                if "step" in (status := _status(job)):
                    on_step(status["step"], status["total"])
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
    if error := _status(job).get("error"):
        raise UserError(error)
    if not job.weights.is_dir():
        ending = job.log.read_text(errors="replace")[-2000:]
        raise CorrigoError(
            f"Training ({job.stage}) ended with status {process.returncode}. The same command "
            f"resumes it. {job.log} ends:\n{ending}"
        )


def _launcher(settings: TrainSettings) -> list[str]:
    if settings.processes == 1 and settings.accelerate is None:
        return ["-m"]
    command = ["-m", "accelerate.commands.launch", "--module"]
    if settings.accelerate_file:
        # The user's own file says how many processes there are, unless the recipe does.
        count = ["--num_processes", str(settings.processes)] * (settings.processes > 1)
        return [*command, "--config_file", settings.accelerate_file, *count]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command += ["--num_processes", str(settings.processes)]
    command += ["--main_process_ip", "127.0.0.1", "--main_process_port", str(port)]
    if settings.accelerate:
        return [*command, "--config_file", str(FSDP)]
    return [*command, "--multi_gpu", "--num_machines", "1"]


def _devices(settings: TrainSettings) -> dict[str, str]:
    """A lone process that sees several GPUs would copy the model to each, which TRL cannot use."""
    if settings.processes > 1 or settings.accelerate:
        return {}
    return {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}


def _status(job: Job) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        return dict(json.loads(job.status.read_text()))
    return {}
