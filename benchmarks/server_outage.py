"""Take the server away in the middle of a build, and compare the rows with a clean build's."""

import asyncio
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.harness import arguments, print_table, timed
from benchmarks.server_recovery import Trial
from benchmarks.serving import Replay, prefect_up
from tests.support.server import CUT_OFF, Raw, ScriptedServer, error

# None stands for a closed port. Several faults share the outage's time, in order.
_NOT_FOUND = Raw("404 page not found", 404)
OUTAGES: dict[str, list[object]] = {
    "refuses connections": [None],
    "cuts replies off": [CUT_OFF],
    "returns 503": [error(503)],
    "returns 404": [_NOT_FOUND],
    "does each in turn": [CUT_OFF, None, _NOT_FOUND, error(503)],
}


class Restartable:
    """A server that keeps its address and its counts through a restart."""

    def __init__(self, replay: Replay) -> None:
        self._replay, self._running = replay, ExitStack()
        self._fault: object = None
        first = self._running.enter_context(ScriptedServer(self._script, keep_calls=False))
        self.url, self._port, self.totals = first.url, first.port, first.totals

    def fail(self, fault: object, seconds: float) -> None:
        self._fault = fault
        if fault is None:
            self.close()
        time.sleep(seconds)
        if fault is None:
            server = ScriptedServer(self._script, port=self._port, keep_calls=False)
            server.totals = self.totals
            self._running.enter_context(server)
        self._fault = None

    def close(self) -> None:
        self._running.close()

    async def _script(self, call: Any) -> object:
        await asyncio.sleep(0.05)
        return self._fault or self._replay.by_seed(call)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--limit", type=int, default=200, help="how many problems")
    parser.add_argument("--seconds", type=float, default=60, help="the length of an outage")
    options = parser.parse_args()
    server, results = Restartable(Replay(options.data)), []
    with prefect_up() as prefect, tempfile.TemporaryDirectory() as root:
        clean = Trial(Path(root, "clean"), options.data, server, prefect)
        _, seconds = timed(lambda: clean.build(options.limit))
        calls, rows = clean.calls(), clean.rows()
        print(f"A clean build makes {calls:,} calls in {seconds:.1f} s.\n")
        for number, (name, faults) in enumerate(OUTAGES.items()):
            trial = Trial(Path(root, str(number)), options.data, server, prefect)
            process = trial.start(options.limit)
            # Alternately in `generate` and in `correct`.
            while trial.calls() < (calls // 2 if number % 2 else options.limit):
                if process.poll() is not None:
                    raise RuntimeError(process.communicate()[1])
                time.sleep(0.01)
            for fault in faults:
                server.fail(fault, options.seconds / len(faults))
            back, answered = time.monotonic(), trial.calls()
            while trial.calls() < answered + 10 and process.poll() is None:
                time.sleep(0.01)
            resumed = time.monotonic() - back
            messages = process.communicate()[1]
            results.append(
                {
                    f"for {options.seconds:g} s the server": name,
                    "same rows": process.returncode == 0 and trial.rows() == rows,
                    "said it was waiting": "Waiting up to" in messages,
                    "seconds to resume": round(resumed, 1),
                    "extra calls": trial.calls() - calls,
                }
            )
    server.close()
    print_table(results)


if __name__ == "__main__":
    main()
