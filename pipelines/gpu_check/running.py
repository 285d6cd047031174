"""Run each check in a process of its own: a crash, a hang or held memory then costs no other."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from corrigo.pipelines.gpu_check.outcome import Outcome
from corrigo.storage.errors import UserError, did_you_mean
from corrigo.synth.plugins import load_function

_HERE = "corrigo.pipelines.gpu_check"
CHECKS = {
    "local": "inference:local_engine",
    "embeddings": "inference:embeddings",
    "faiss": "inference:neighbours",
    "vllm": "inference:vllm",
    "sft": "training:sft",
    "dpo": "training:dpo",
    "grpo": "training:grpo",
    "grpo-tools": "training:grpo_with_tools",
    "fsdp": "training:fsdp",
}
_MOST_SECONDS = 900


def run_checks(names: Sequence[str], folder: Path, *, on_cpu: bool) -> Iterator[Outcome]:
    """With no `names`, all of them. Each leaves its log in `folder`."""
    from corrigo.train.fitting.hardware import Hardware, driver_fault

    if unknown := next((name for name in names if name not in CHECKS), None):
        raise UserError(f"There is no check `{unknown}`. {did_you_mean(unknown, CHECKS)}")
    fault = None if on_cpu else driver_fault()
    if fault:
        yield Outcome("driver", "failed", fault)
    for name in dict.fromkeys(names or CHECKS):
        if on_cpu or Hardware.here().gpus:
            yield _in_a_process(name, folder / name, on_cpu)
        else:
            yield Outcome(name, "skipped", "PyTorch finds no GPU. --cpu runs it without one.")


def check_named(name: str) -> Callable[[Path], str]:
    return load_function(f"{_HERE}.{CHECKS[name]}")


def _in_a_process(name: str, folder: Path, on_cpu: bool) -> Outcome:
    folder.mkdir(parents=True)
    log, result, started = folder / "check.log", folder / "outcome.json", time.monotonic()
    try:
        with log.open("wb") as file:
            status = subprocess.run(
                [sys.executable, "-P", "-m", _HERE, name],
                cwd=folder,
                env=os.environ | ({"CUDA_VISIBLE_DEVICES": ""} if on_cpu else {}),
                stdout=file,
                stderr=file,
                timeout=_MOST_SECONDS,
                check=False,
            ).returncode
        fault = f"Its process ended with status {status}."
    except subprocess.TimeoutExpired:
        fault = f"It did not end within {_MOST_SECONDS} seconds."
    if not result.exists():
        return Outcome(name, "failed", fault, time.monotonic() - started)
    verdict, reason = json.loads(result.read_text())
    return Outcome(name, verdict, reason, time.monotonic() - started)
