"""Whole-process time to generate and verify GSM8K x 4 from a server with no latency.

`--peers DIR` holds a virtual environment for any of the peers, with these packages:

    peer-distilabel   distilabel[openai] requests
    peer-curator      bespokelabs-curator
    peer-datatrove    datatrove httpx aiofiles aiosqlite orjson
"""

import json
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import Cost, arguments, print_table, run_measured
from benchmarks.server_scale import write_problems
from benchmarks.serving import MODELS, Replay, build_command, gsm8k, prefect_up, query
from tests.support.server import ScriptedServer

PEERS = ("distilabel", "curator", "datatrove")
OFFLINE = {
    "TELEMETRY_ENABLED": "false",
    "CURATOR_VIEWER": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}
_COUNTS = "SELECT count(*), count(*) FILTER (verdict = 'correct') FROM attempts"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peers", type=Path, help="the folder of the peers' environments")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--problems", type=int, help="so many, by repeating GSM8K's")
    parser.add_argument("--no-prefect", action="store_true", help="leave out the build as a flow")
    options = parser.parse_args()
    pythons = {"aiohttp": Path(sys.executable)}
    if options.peers:
        found = {name: options.peers / f"peer-{name}/bin/python" for name in PEERS}
        pythons |= {name: python for name, python in found.items() if python.exists()}
    costs: dict[str, list[Cost]] = defaultdict(list)
    counts = {}

    replay = ScriptedServer(Replay(options.data).in_turn, models=MODELS, keep_calls=False)
    with replay as server, prefect_up() as prefect, tempfile.TemporaryDirectory() as root:
        problems = gsm8k(options.data)
        if options.problems:
            write_problems(problems, options.problems, problems := Path(root, "problems.jsonl"))
        ours = {"Corrigo": {**prefect, "PREFECT_API_URL": ""}, "Corrigo, with Prefect": prefect}
        if options.no_prefect:
            del ours["Corrigo, with Prefect"]
        for _ in range(options.repeats):
            for name, environment in ours.items():
                with tempfile.TemporaryDirectory() as folder:
                    command = build_command(Path(folder), problems, server.url)
                    costs[name].append(run_measured(command, environment))
                    (counts[name],) = query(Path(folder), _COUNTS)
            for name, python in pythons.items():
                with tempfile.TemporaryDirectory() as folder:
                    module = f"benchmarks.peers.with_{name}"
                    peer = [str(python), "-m", module, str(problems), server.url]
                    homes = {"CURATOR_CACHE_DIR": folder, "HF_DATASETS_CACHE": folder}
                    costs[name].append(run_measured([*peer, folder], OFFLINE | homes))
                    counts[name] = json.loads(Path(folder, "result.json").read_text())

    seconds = {name: [cost.seconds for cost in each] for name, each in costs.items()}
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    fastest = min((medians[name] for name in PEERS if name in medians), default=medians["aiohttp"])
    print_table(
        [
            {
                "tool": name,
                "samples": counts[name][0],
                "correct": counts[name][1],
                "median s": median,
                "range": f"{min(seconds[name]):.1f}-{max(seconds[name]):.1f}",
                "to fastest peer": median / fastest,
                "CPU s": statistics.median(cost.cpu_seconds for cost in costs[name]),
                "peak GB": max(cost.peak_gb for cost in costs[name]),
            }
            for name, median in medians.items()
        ]
    )


if __name__ == "__main__":
    main()
