"""`corrigo train --dry-run`, with models that have a configuration and no weights."""

import json
import os

import pytest
import torch
from typer.testing import CliRunner

from corrigo.cli import app
from corrigo.pipelines.recipe.files import load_recipe, ready_recipes
from corrigo.pipelines.training import dry_run
from corrigo.pipelines.training.dry_run import review_training
from corrigo.storage.errors import UserError
from corrigo.storage.stores.store import open_store
from corrigo.train.fitting import arguments
from corrigo.train.fitting.hardware import Hardware
from corrigo.train.fitting.memory import Shape
from tests.support.building import Messages
from tests.support.tiny_model import tiny_tokenizer
from tests.train.corpora import add_version, ladder, problem

# Qwen3-8B's shape. Its card gives 8.2 billion parameters.
LARGE = {"model_type": "qwen3", "hidden_size": 4096, "intermediate_size": 12288}
LARGE |= {"num_hidden_layers": 36, "num_attention_heads": 32, "num_key_value_heads": 8}
LARGE |= {"vocab_size": 151936, "max_position_embeddings": 40960}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    for name, changes in {"large": {}, "short": {"max_position_embeddings": 40}}.items():
        tiny_tokenizer().save_pretrained(folder / name)
        (folder / name / "config.json").write_text(json.dumps(LARGE | changes))
    records = [r for n in range(6) for r in problem(n, "train" if n < 4 else "validation")]
    add_version(open_store(folder / "corpus"), records + ladder(0), {})
    return folder


@pytest.fixture
def review(place, monkeypatch):
    """On a host with GPUs and vLLM. TRL itself would see that there are none."""
    monkeypatch.setattr(dry_run, "configuration", lambda *_: None)
    monkeypatch.setattr(dry_run, "identify", lambda _: None)
    monkeypatch.setattr(arguments, "_installed", lambda name: name == "vllm")

    def review(train, gb=80, gpus=1, model="large", corpus="not built", **policy):
        hardware = Hardware(gpus=gpus, name="A100", memory=gb << 30, bf16=True)
        monkeypatch.setattr(Hardware, "here", lambda: hardware)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        fields = {"policy": {"model": str(place / model), **policy}, "train": train}
        recipe = load_recipe(fields, building=False)
        return review_training(recipe, str(place / corpus), "latest", Messages())

    return review


def test_a_shape_is_read_from_the_configuration(place):
    from transformers import AutoConfig

    shape = Shape.of(AutoConfig.from_pretrained(place / "large"))
    assert round(shape.parameters / 1e9, 1) == 8.2
    assert shape.to_serve(1001) - shape.to_serve(1000) == 36 * 2 * 8 * 128 * 2


LORA = {"lora": {}, "sft": {}}
VLLM, BUILT = {"engine": "vllm"}, {"corpus": "corpus"}


@pytest.mark.parametrize(
    ("train", "host", "fault"),
    [
        ({"sft": {}}, {}, "`train.sft` needs at least 12"),
        ({"sft": {}, "processes": 2}, {"gpus": 2}, "needs at least 12"),
        ({"sft": {}, "processes": 2, "accelerate": "fsdp"}, {"gpus": 2}, None),
        (LORA | {"dpo": {}, "rl": {}}, VLLM | BUILT, None),
        (LORA | {"rl": {}}, {"gb": 40}, "Raise `vllm_gpu_memory_utilization`"),
        (LORA | {"rl": {"vllm_gpu_memory_utilization": 0.7}}, {"gb": 40}, "`train.rl` needs"),
        (LORA, VLLM | {"gb": 22}, "a context of 40,960 tokens"),
        (LORA, VLLM | {"gb": 22, "max_model_len": 4096}, None),
        (LORA, VLLM | {"max_model_len": 50000}, "over the model's context"),
        (LORA, VLLM | {"tensor_parallel_size": 2}, "evaluates on 2 GPUs, and PyTorch finds 1"),
        (LORA, {"model": "short"} | BUILT, "the context holds 40. Lower `train.sft.max_length`"),
        ({"lora": {}, "rl": {"vllm_max_model_length": 512}}, {}, "the context holds 512"),
        ({"lora": {}, "sft": {"report_to": ["wandb"]}}, {}, "pip install wandb"),
        ({"lora": {}, "sft": {"optim": "paged_adamw_8bit"}}, {}, "needs bitsandbytes"),
        ({"lora": {}, "rl": {"where": "false"}}, BUILT, "nothing to train on"),
    ],
)
def test_what_cannot_run_is_found(review, train, host, fault):
    faults = review(train, **host).faults
    assert len(faults) == bool(fault) and all(fault in found for found in faults)


def test_a_curriculum_that_is_too_short_to_climb_is_found(review):
    rl = {"gradient_accumulation_steps": 2}
    short = review({"lora": {}, "rl": rl | {"max_steps": 6}}, **BUILT)
    (warning,) = short.warnings
    assert "1.5 times" in warning and "`train.rl.num_train_epochs` to at least 2" in warning
    enough = review({"lora": {}, "rl": rl | {"num_train_epochs": 2}}, **BUILT)
    assert not enough.warnings and (enough.stages[0].rows, enough.stages[0].steps) == (4, 8)


@pytest.mark.parametrize("name", ready_recipes())
def test_a_ready_recipe_draws_each_problem_often_enough_to_climb(name):
    recipe = load_recipe(name)
    # The recipes for a CPU take only a few steps, to show how training works.
    if recipe.policy.engine == "vllm" and recipe.reformulate and (rl := recipe.train.rl):
        assert "max_steps" not in rl.passed_on()
        assert rl.passed_on()["num_train_epochs"] > len(recipe.reformulate.formats)


@pytest.mark.parametrize(
    ("cuda", "fault"), [("13.0", "535.104.05, .* needs 580"), (None, "built for CPUs only")]
)
def test_the_command_lists_every_fault_and_writes_nothing(
    place, tmp_path, monkeypatch, cuda, fault
):
    (smi := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 535.104.05\n")
    smi.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    train = {"model": str(place / "large"), "rl": {"generation_batch_size": 6}}
    (recipe := tmp_path / "recipe.yaml").write_text(json.dumps({"train": train}))
    before = sorted(place.rglob("*"))
    command = ["train", str(recipe), "--dry-run", "--corpus", str(place / "corpus")]
    with pytest.raises(UserError, match=f"(?s){fault}.*TRL refuses"):
        CliRunner().invoke(app, command, catch_exceptions=False)
    assert sorted(place.rglob("*")) == before
