"""Kill a build, interrupt it, feed it faults and add problems, and compare with a clean build."""

import asyncio
import os
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from benchmarks.harness import arguments, print_table
from benchmarks.serving import Replay, build_command, checksums, gsm8k, prefect_up, query
from tests.support.server import CUT_OFF, Raw, ScriptedServer, error

FAULTS = (error(429, retry_after=1), error(500), CUT_OFF, Raw('{"choices": [{"mess'), Raw({}))
# No embedding model: it is not behind the server, and each build would load it.
STAGES: dict[str, Any] = {"screen": {"semantic": None}, "diagnose": {}, "correct": {}, "select": {}}
KILLED_IN = ("ingest", "screen", "generate", "diagnose", "correct", "select", "commit")
_TOKENS = "SELECT sum(prompt_tokens + completion_tokens) FROM usage"


class Trial:
    """Builds of one corpus against one server."""

    def __init__(self, folder: Path, data: Path, server: Any, prefect: dict[str, str]) -> None:
        self.folder, self._server, self._prefect = folder, server, prefect
        self._command = build_command(folder, gsm8k(data), server.url, **STAGES)
        self._calls, self._tokens = server.totals.completions, self._server_tokens()

    def start(self, limit: int) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [*self._command, "--limit", str(limit)],
            env={**os.environ, **self._prefect},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def build(self, limit: int) -> None:
        process = self.start(limit)
        messages = process.communicate()[1]
        if process.returncode:
            raise RuntimeError(messages)

    def calls(self) -> int:
        return int(self._server.totals.completions - self._calls)

    def rows(self) -> list[Any]:
        return checksums(self.folder)

    def unaccounted_tokens(self) -> int:
        return self._server_tokens() - self._tokens - int(query(self.folder, _TOKENS)[0][0])

    def _server_tokens(self) -> int:
        return int(self._server.totals.prompt_tokens + self._server.totals.completion_tokens)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--limit", type=int, default=400, help="how many problems")
    options = parser.parse_args()
    limit, replay, draw = options.limit, Replay(options.data), random.Random(0)
    fault_rate = 0.0

    async def script(call: Any) -> object:
        await asyncio.sleep(0.05)
        return draw.choice(FAULTS) if draw.random() < fault_rate else replay.by_seed(call)

    with (
        ScriptedServer(script, keep_calls=False) as server,
        prefect_up() as prefect,
        tempfile.TemporaryDirectory() as root,
    ):

        def new_trial() -> Trial:
            return Trial(Path(tempfile.mkdtemp(dir=root)), options.data, server, prefect)

        clean, started = new_trial(), time.monotonic()
        clean.build(limit)
        seconds, calls, rows = time.monotonic() - started, clean.calls(), clean.rows()
        clean.build(limit + limit // 10)
        print(f"A clean build makes {calls:,} calls in {seconds:.1f} s.")
        print(f"Adding 10% more problems adds {clean.calls() / calls - 1:.1%} more calls.\n")

        def outcome(name: str, trial: Trial, note: str = "") -> dict[str, object]:
            trial.build(limit)
            return {
                "trial": name,
                "same rows": trial.rows() == rows,
                "calls repeated": trial.calls() - calls,
                "tokens not in `usage`": trial.unaccounted_tokens(),
                "note": note,
            }

        results = []
        with httpx.Client(base_url=prefect["PREFECT_API_URL"], timeout=60) as client:
            for stage in KILLED_IN:
                trial = new_trial()
                note = _kill_in(stage, trial, limit, client)
                results.append(outcome(f"kill -9 in {stage}", trial, note))

        trial = new_trial()
        process = trial.start(limit)
        _wait_until(lambda: trial.calls() > calls // 4 or process.poll() is not None)
        started = time.monotonic()
        process.send_signal(signal.SIGINT)
        hint = "resume" in process.communicate()[1]
        note = f"exited in {time.monotonic() - started:.1f} s; says how to resume: {hint}"
        results.append(outcome("Ctrl-C", trial, note))

        fault_rate = 0.1
        results.append(outcome("10% faults", new_trial()))
    print_table(results)


def _kill_in(stage: str, trial: Trial, limit: int, prefect: httpx.Client) -> str:
    """In a stage that asks the model, the kill waits for some replies."""
    filters = {"flow_runs": {"name": {"any_": [stage]}, "state": {"type": {"any_": ["RUNNING"]}}}}

    def running() -> int:
        return int(prefect.post("flow_runs/count", json=filters).json())

    before, process = running(), trial.start(limit)
    _wait_until(lambda: running() > before or process.poll() is not None)
    if stage in ("generate", "correct"):
        enough = trial.calls() + limit
        _wait_until(lambda: trial.calls() > enough or process.poll() is not None)
    process.kill()
    process.communicate()
    return f"after {trial.calls():,} calls" + (
        "" if running() > before else "; the stage had ended"
    )


def _wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.01)


if __name__ == "__main__":
    main()
