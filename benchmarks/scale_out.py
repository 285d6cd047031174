"""What Ray and S3 add to a build, and what a second worker with its own server gains."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import CORRIGO, arguments, print_table
from benchmarks.serving import Replay, gsm8k, prefect_up
from tests.support.fake_vllm import SLOW_SECONDS, SLOW_SLOTS
from tests.support.server import ScriptedServer
from tests.support.services import BUCKET, free_ports, ray_node, s3_server


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("server", choices=["instant", "slow"])
    options = parser.parse_args()
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        os.environ.update(stack.enter_context(prefect_up()))
        recipe: dict[str, object] = {"problems": str(gsm8k(options.data))}
        if options.server == "slow":
            print(f"Each server answers {SLOW_SLOTS} calls at a time, in {SLOW_SECONDS} s each.\n")
            recipe |= {"policy": _stand_in_for_vllm(folder), "generate": {"samples": 2}}
        else:
            replay = ScriptedServer(Replay(options.data).by_seed, keep_calls=False)
            policy = {"model": "m", "base_url": stack.enter_context(replay).url, "concurrency": 256}
            recipe |= {"policy": policy, "generate": {"samples": 4}}
        for head in (True, False):
            stack.enter_context(
                ray_node(folder, address, "--num-cpus=1", "--num-gpus=1", head=head)
            )

        # A new Prefect server is slow at first, which would count against the baseline alone.
        _build(folder, {**recipe, "limit": 5}, str(folder / "warm-up"))
        builds = {"local": _build(folder, recipe, str(folder / "local"))}
        for count in (1, 2):
            spread = {**recipe, "runner": "ray", "ray": {"address": address, "workers": count}}
            builds[f"Ray, workers: {count}"] = _build(folder, spread, str(folder / str(count)))
        if options.server == "instant" and shutil.which("weed"):
            (folder / "s3").mkdir()
            os.environ.update(stack.enter_context(s3_server(folder / "s3")))
            # One of a new SeaweedFS's first writes takes many seconds.
            _build(folder, {**recipe, "limit": 5}, f"s3://{BUCKET}/warm-up")
            builds["local, on S3"] = _build(folder, recipe, f"s3://{BUCKET}/corpus")
    print_table(
        [
            {
                "build": name,
                "whole process, s": round(whole, 1),
                "against local": f"{whole / builds['local'][0]:.2f}×",
                "first to last reply, s": round(replying, 1) if replying else "",
            }
            for name, (whole, replying) in builds.items()
        ]
    )


def _stand_in_for_vllm(folder: Path) -> dict[str, object]:
    """Each worker starts this command for itself, as it would vLLM."""
    command, root = folder / "bin" / "vllm", Path(__file__).parents[1]
    for made in (command.parent, folder / "slow"):
        made.mkdir()
    command.write_text(
        f'#!/bin/sh\ncd "{root}"\nexec "{sys.executable}" -m tests.support.fake_vllm "$@"\n'
    )
    command.chmod(0o755)
    for file in ("config.json", "model.safetensors"):
        (folder / "slow" / file).write_text("{}")
    (folder / "starts").touch()
    os.environ["FAKE_VLLM_STARTS"] = str(folder / "starts")
    os.environ["PATH"] = f"{command.parent}{os.pathsep}{os.environ['PATH']}"
    return {"engine": "vllm", "model": str(folder / "slow"), "concurrency": 2 * SLOW_SLOTS}


def _build(folder: Path, recipe: dict[str, object], corpus: str) -> tuple[float, float]:
    """The seconds of the whole process, and those during which a journal on disk grew."""
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    command = [CORRIGO, "build", str(folder / "recipe.yaml"), "--corpus", corpus]
    first_seen: dict[int, float] = {}
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if size := sum(file.stat().st_size for file in Path(corpus).glob("journal/*")):
                first_seen.setdefault(size, time.monotonic())
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    times = sorted(first_seen.values()) or [0]
    return time.monotonic() - started, times[-1] - times[0]


if __name__ == "__main__":
    main()
