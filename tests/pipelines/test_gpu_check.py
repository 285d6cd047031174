"""`corrigo gpu-check`, on the CPU."""

import os

import pytest
import torch
from typer.testing import CliRunner

from corrigo.cli import app
from corrigo.pipelines.gpu_check import inference, training
from corrigo.pipelines.gpu_check.__main__ import run
from corrigo.pipelines.gpu_check.running import CHECKS
from corrigo.storage.errors import UserError
from corrigo.synth.engines.local import attention


def statuses(result):
    return dict(line.split()[:2] for line in result.stdout.splitlines() if " s  " in line)


def on_the_path(folder, monkeypatch, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_without_a_gpu_all_is_skipped_and_a_driver_that_cannot_be_used_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_the_path(tmp_path, monkeypatch, "nvidia-smi", "exit 9")
    result = CliRunner().invoke(app, ["gpu-check"])
    assert (result.exit_code, statuses(result)) == (0, dict.fromkeys(CHECKS, "skipped"))
    on_the_path(tmp_path, monkeypatch, "nvidia-smi", "echo 470.1")
    result = CliRunner().invoke(app, ["gpu-check", "sft"])
    assert (result.exit_code, statuses(result)) == (1, {"driver": "failed", "sft": "skipped"})
    with pytest.raises(UserError, match="grpo"):
        CliRunner().invoke(app, ["gpu-check", "gpro"], catch_exceptions=False)
    listed = CliRunner().invoke(app, ["gpu-check", "--help"]).stdout
    assert all(name.partition("-")[0] in listed for name in CHECKS)


def test_an_engine_that_forgets_its_context_fails(tmp_path, monkeypatch):
    assert run("local", tmp_path)[0] == "passed"
    attend = attention._attend_long
    monkeypatch.setattr(attention, "_attend_long", lambda *given: attend(*given[:4], 2, None))
    assert run("local", tmp_path)[0] == "failed"


def test_a_wrong_search_fails(tmp_path, monkeypatch):
    assert run("faiss", tmp_path)[0] == "passed"
    search = inference.flat_search
    monkeypatch.setattr(inference, "flat_search", lambda q, v, count: search(-q, v, count))
    assert run("faiss", tmp_path) == ("failed", "An exact search is wrong.")


def test_a_vllm_that_does_not_start_fails_with_the_end_of_its_log(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    on_the_path(tmp_path, monkeypatch, "vllm", "echo No CUDA runtime is found; exit 1")
    status, reason = run("vllm", tmp_path)
    assert status == "failed" and "No CUDA runtime" in reason


def test_training_that_learns_nothing_fails(tmp_path, monkeypatch):
    from corrigo.train.fitting.fit import fit

    def too_slowly(job, *_):
        fit(job.model_copy(update={"sft": job.sft.model_copy(update={"learning_rate": 1e-6})}))

    monkeypatch.setattr(training, "launch", too_slowly)
    status, reason = run("sft", tmp_path)
    assert status == "failed" and "The loss went from" in reason


@pytest.mark.integration
def test_every_check_runs_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    on_the_path(tmp_path, monkeypatch, "vllm", "exit 1")
    result = CliRunner().invoke(app, ["gpu-check", "--cpu"])
    expected = dict.fromkeys(CHECKS, "passed") | {"vllm": "failed", "fsdp": "skipped"}
    assert (result.exit_code, statuses(result)) == (1, expected), result.stdout
    assert "Two ranks trained" in result.stdout
