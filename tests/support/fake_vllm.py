"""Stands in for the `vllm` command. It has a worker process that ignores SIGTERM, as a stuck one
would, and notes each start in `$FAKE_VLLM_STARTS`. A model's name chooses what goes wrong.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil

from tests.support.server import ScriptedServer

SLOW_SLOTS, SLOW_SECONDS = 48, 0.5


def install(folder, monkeypatch):
    """Put the command on the PATH. Gives a function that lists the starts so far."""
    command, starts = folder / "bin" / "vllm", folder / "starts.jsonl"
    command.parent.mkdir()
    command.write_text(
        f'#!/bin/sh\ncd "{Path(__file__).parents[2]}"\nexec "{sys.executable}" -m {__name__} "$@"\n'
    )
    command.chmod(0o755)
    starts.touch()
    monkeypatch.setenv("PATH", f"{command.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_VLLM_STARTS", str(starts))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return lambda: _read(starts)


def running(start):
    """Those of a start's processes that are still there."""
    alive = []
    for pid in start["pids"]:
        try:
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                alive.append(pid)
        except psutil.NoSuchProcess:
            pass
    return alive


def _read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def main(arguments):
    model, starts = Path(arguments[1]).name, Path(os.environ["FAKE_VLLM_STARTS"])
    worker = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"])
    start = {
        "model": model,
        "arguments": arguments,
        "pids": [os.getpid(), worker.pid],
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "beside": [other["model"] for other in _read(starts) if running(other)],
    }
    with starts.open("a") as file:
        print(json.dumps(start), file=file)
    if model == "too-big":
        print("torch.OutOfMemoryError: CUDA out of memory", *["a traceback"] * 100, sep="\n")
        sys.exit(1)

    def script(call):
        if model == "crashes":
            print("EngineDeadError: an illegal memory access", flush=True)
            os._exit(1)
        reply = f"{call.body['model']} says \\boxed{{4}}"
        return in_turn(reply) if model == "slow" else reply

    slots = asyncio.Semaphore(SLOW_SLOTS)

    async def in_turn(reply):
        async with slots:
            return await asyncio.sleep(SLOW_SECONDS, reply)

    if model != "hangs":
        port = int(arguments[arguments.index("--port") + 1])
        ScriptedServer(script, key=os.environ["VLLM_API_KEY"], port=port).__enter__()
    threading.Event().wait()


if __name__ == "__main__":
    main(sys.argv[1:])
