"""How full a build keeps 256 slots when latency is log-normal (median 0.5 s, sigma 1)."""

import asyncio
import math
import random
import tempfile
from pathlib import Path
from time import monotonic
from typing import Any

from benchmarks.harness import arguments, print_table, run_measured
from benchmarks.serving import Replay, build_command, gsm8k
from tests.support.server import ScriptedServer

SLOTS = 256


def main() -> None:
    options = arguments(__doc__).parse_args()
    replay, draw = Replay(options.data), random.Random(0)
    spans: list[tuple[float, float]] = []

    async def slowly(call: Any) -> str:
        latency = draw.lognormvariate(math.log(0.5), 1)
        await asyncio.sleep(latency)
        # The planned end, so that a server that is itself late earns the client no credit.
        spans.append((call.arrived, min(call.arrived + latency, monotonic())))
        return replay.in_turn(call)

    with ScriptedServer(slowly) as server, tempfile.TemporaryDirectory() as folder:
        run_measured(build_command(Path(folder), gsm8k(options.data), server.url))

    spans.sort()
    first, last = spans[0][0], spans[-1][0]
    busy = sum(min(end, last) - start for start, end in spans)
    latencies = [end - start for start, end in spans]
    batches = [latencies[i : i + SLOTS] for i in range(0, len(latencies), SLOTS)]
    batched = sum(latencies) / SLOTS / sum(map(max, batches))
    print_table(
        [
            {
                "requests": len(spans),
                "most in flight": server.totals.most_in_flight,
                "slots full until the last is sent": f"{busy / SLOTS / (last - first):.1%}",
                "batches of 256 would fill": f"{batched:.1%}",
            }
        ]
    )


if __name__ == "__main__":
    main()
