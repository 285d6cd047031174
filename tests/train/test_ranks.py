"""RL on two ranks, which `accelerate launch` starts as CPU processes on loopback."""

import json
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corrigo.synth import plugins
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.launch import launch
from corrigo.train.settings import TrainSettings
from tests.support.tiny_model import tiny_model, tiny_tokenizer

# Each rank has half of a group. Only rank 0's half is right, so alone rank 1 would never promote.
REWARD = """
import os

def on_rank_0(gold, response):
    with open(os.path.join(os.path.dirname(__file__), "rank" + os.environ["RANK"]), "a") as seen:
        seen.write(gold)
    return os.environ["RANK"] == "0"
"""


@pytest.mark.integration
def test_all_ranks_climb_together(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    (tmp_path / "ranked.py").write_text(REWARD)
    plugins.search_in(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = {"compute_environment": "LOCAL_MACHINE", "distributed_type": "MULTI_GPU"}
    config |= {"num_processes": 2, "main_process_ip": "127.0.0.1", "main_process_port": port}
    (tmp_path / "two.json").write_text(json.dumps(config))
    model = tiny_model(tmp_path / "toy", eos_token_id=list(range(len(tiny_tokenizer()))))
    rl = {"use_cpu": True, "bf16": False, "max_steps": 3, "max_completion_length": 1}
    rl |= {"num_generations": 4, "promote_after": 4, "amplify": True, "pivot_mask": True}
    rl |= {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 1}
    job = Job.model_validate(
        {"stage": "rl", "folder": tmp_path, "model": str(model), "rl": rl}
        | {"lora": {"rank": 2}, "task": {"verifier": "ranked:on_rank_0"}}
    )
    rungs = [{"format": name, "prompt": name, "answer": name} for name in "abcd"]
    pq.write_table(
        pa.Table.from_pylist([{"problem_id": "p", "start": 0, "rungs": rungs}]), job.data
    )
    launch(job, TrainSettings(accelerate=str(tmp_path / "two.json")), lambda *_: None)
    golds = ["".join(dict.fromkeys((tmp_path / f"rank{n}").read_text())) for n in (0, 1)]
    assert golds == ["abc", "abc"]
    assert (job.weights / "model.safetensors").exists()
