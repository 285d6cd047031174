"""RL on two ranks, which `accelerate launch` starts as CPU processes on loopback."""

import json
import os
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from corrigo.pipelines.gpu_check import training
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
# FSDP works on CPUs, but Accelerate turns it on only for GPUs.
SHARD_ON_CPUS = """
import os

if "RANK" in os.environ:
    from accelerate import DistributedType, PartialState
    from accelerate.state import AcceleratorState

    def start(self, *given, start=AcceleratorState.__init__, **named):
        start(self, *given, **named)
        if named.get("fsdp_plugin"):
            self.distributed_type, self.fsdp_plugin = DistributedType.FSDP, named["fsdp_plugin"]
            PartialState._shared_state["distributed_type"] = DistributedType.FSDP

    AcceleratorState.__init__ = start
"""


@pytest.fixture
def two_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = {"compute_environment": "LOCAL_MACHINE", "distributed_type": "MULTI_GPU"}
    config |= {"num_processes": 2, "main_process_ip": "127.0.0.1", "main_process_port": port}
    (tmp_path / "two.json").write_text(json.dumps(config))
    return TrainSettings(accelerate=str(tmp_path / "two.json"))


@pytest.mark.integration
def test_ranks_whose_episodes_differ_in_length_learn_together(tmp_path, monkeypatch, two_ranks):
    def on_two_ranks(job, _, on_step):
        halved = {"use_cpu": True, "per_device_train_batch_size": 32}
        launch(job.model_copy(update={"rl": job.rl.model_copy(update=halved)}), two_ranks, on_step)

    monkeypatch.setattr(training, "launch", on_two_ranks)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "the reward went" in training.grpo_with_tools(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["ran_on"]["ranks"] == 2


@pytest.mark.integration
def test_all_ranks_climb_together(tmp_path, two_ranks):
    (tmp_path / "ranked.py").write_text(REWARD)
    plugins.search_in(tmp_path)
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
    launch(job, two_ranks, lambda *_: None)
    golds = ["".join(dict.fromkeys((tmp_path / f"rank{n}").read_text())) for n in (0, 1)]
    assert golds == ["abc", "abc"]
    assert (job.weights / "model.safetensors").exists()


@pytest.mark.integration
def test_a_sharded_model_learns_and_is_saved_whole(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SHARD_ON_CPUS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "sharded over" in training.fsdp(tmp_path)
