"""How full a whole build keeps a server's slots when latency is log-normal (sigma 1).

The build samples, diagnoses, corrects and makes ladders. It is run twice: as it is, and with a
budget that it cannot reach, which holds it to one stage at a time. Time counts from the start of
the process.
"""

import asyncio
import math
import random
import tempfile
from pathlib import Path
from time import monotonic
from typing import Any

from benchmarks.harness import arguments, print_table, run_measured
from benchmarks.serving import Replay, build_command, checksums, gsm8k
from tests.support.server import ScriptedServer

STAGES: dict[str, Any] = {"diagnose": {}, "correct": {}, "reformulate": {}}
ORDERS: dict[str, dict[str, Any]] = {
    "a stage at a time": {"budget": {"tokens": 10**12}},
    "as it is": {},
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--limit", type=int, default=1319, help="how many problems")
    parser.add_argument("--slots", type=int, default=256)
    parser.add_argument("--median", type=float, default=0.5, help="the latency, in seconds")
    parser.add_argument("--no-ladders", action="store_true", help="end with the corrections")
    options = parser.parse_args()
    stages = STAGES | ({"reformulate": None} if options.no_ladders else {})
    replay, rows, results = Replay(options.data), [], []
    spans: list[tuple[float, float]] = []

    async def slowly(call: Any) -> str:
        draw = random.Random(call.body.get("seed", 0))
        latency = draw.lognormvariate(math.log(options.median), 1)
        await asyncio.sleep(latency)
        # The planned end, so that a server that is itself late earns the client no credit.
        spans.append((call.arrived, min(call.arrived + latency, monotonic())))
        return replay.by_seed(call)

    def share_full(start: float, end: float) -> str:
        busy = sum(min(left, end) - came for came, left in spans if came < end)
        return f"{busy / options.slots / (end - start):.1%}"

    for name, sections in ORDERS.items():
        spans.clear()
        with ScriptedServer(slowly, keep_calls=False) as server, tempfile.TemporaryDirectory() as f:
            recipe = stages | sections | {"limit": options.limit}
            command = build_command(
                Path(f), gsm8k(options.data), server.url, options.slots, **recipe
            )
            start, cost = monotonic(), run_measured(command)
            rows.append(checksums(Path(f)))
        last_tenth = sorted(spans)[len(spans) * 9 // 10][0]
        results.append(
            {
                "build": name,
                "calls": len(spans),
                "tokens": server.totals.prompt_tokens + server.totals.completion_tokens,
                "same rows": rows[-1] == rows[0],
                "seconds": cost.seconds,
                "CPU seconds": cost.cpu_seconds,
                "full, up to the last tenth of the calls": share_full(start, last_tenth),
                "of the time": share_full(start, start + 0.9 * cost.seconds),
                "to the end": share_full(start, start + cost.seconds),
            }
        )
    print_table(results)


if __name__ == "__main__":
    main()
