"""What needs no Prefect server. tests/integration has the rest."""

import sys
import threading
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from corrigo.cli import app
from corrigo.flows import build, scheduled, temporary_server
from corrigo.flows.summary import summary_markdown
from corrigo.pipelines.distributed.settings import gpus_needed
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.stages.commit import ChecksFailed
from corrigo.storage.errors import UserError
from tests.support import sums


@pytest.fixture
def recipe(tmp_path):
    sums.write_sums(tmp_path / "problems.jsonl", [1, 2])
    (tmp_path / "recipe.yaml").write_text("problems: problems.jsonl")
    return str(tmp_path / "recipe.yaml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cron", "nightly"], "--cron `nightly`"),
        (["--timezone", "Mars/Olympus"], "--timezone Mars"),
        (["--name", "a/b"], "--name a/b"),
        (["--train"], "nothing to train"),
        (["--set", "checks=[FROM nowhere]"], "nowhere"),
        (["--set", "tag=latest"], "cannot be a tag"),
        (["--set", "ray.address=ray://head:10001"], "host:port"),
    ],
)
def test_what_would_fail_every_run_is_refused_at_once(recipe, tmp_path, options, message):
    words = ["schedule", recipe, "--cron", "0 2 * * *", "--corpus", str(tmp_path / "c"), *options]
    with pytest.raises(UserError, match=message):
        CliRunner().invoke(app, words, catch_exceptions=False)


def test_a_server_with_no_revision_draws_a_warning():
    policy = {"model": "m", "base_url": "http://127.0.0.1:1/v1"}
    roles = {"policy": policy, "teacher": {**policy, "revision": "7"}}
    (warning,) = scheduled.vet(load_recipe({"problems": "p", **roles}), "corpus", train=False)
    assert warning.startswith("`policy` has no `revision`")


def test_training_follows_only_a_new_version_that_passed(recipe, tmp_path, monkeypatch):
    trained = []
    training = SimpleNamespace(train_flow=lambda recipe, corpus, at, progress: trained.append(at))
    monkeypatch.setitem(sys.modules, "corrigo.flows.train", training)
    monkeypatch.setattr("corrigo.pipelines.training.stages.check_training", lambda *_: None)
    monkeypatch.setattr(build, "as_flow", lambda name, work, **_: work())
    monkeypatch.setattr(build, "publish_summary", lambda *_: None)
    changes = ["train={sft: {}}", "checks=[(SELECT count(*) FROM problems) < 4]"]

    def run(problems):
        sums.write_sums(tmp_path / "problems.jsonl", range(problems))
        return scheduled.scheduled_build.fn(recipe, str(tmp_path / "corpus"), changes, train=True)

    assert [run(2), run(2), run(3)] == ["v1", "v1", "v2"]
    with pytest.raises(ChecksFailed):
        run(4)
    assert trained == ["v1", "v2"]


def test_a_checks_text_stays_text_in_the_summary(builder, recipe, tmp_path):
    checks = {"a | <img src=x> ![b](c)": "true"}
    outcome = builder.build({"problems": str(tmp_path / "problems.jsonl"), "checks": checks})
    lines = summary_markdown(outcome).splitlines()
    assert r"| a \| \<img src=x\> \!\[b\](c) | passed |  |" in lines
    assert "## Committed v1" in lines and "| problems | 2 |" in lines


@pytest.mark.parametrize(
    ("policy", "without", "with_gpus"),
    [
        ({"base_url": "http://127.0.0.1:1/v1"}, 0, 0),
        ({}, 0, 1),
        ({"device": "cpu"}, 0, 0),
        ({"device": "cuda:1"}, 2, 2),
        ({"engine": "vllm", "tensor_parallel_size": 2, "data_parallel_size": 2}, 4, 4),
        ({"engine": "vllm", "gpus": [2, 3], "tensor_parallel_size": 2}, 4, 4),
    ],
)
def test_a_worker_asks_for_the_gpus_that_its_model_needs(policy, without, with_gpus):
    model = load_recipe({"problems": "p", "policy": {"model": "m", **policy}}).policy
    assert (gpus_needed(model, False), gpus_needed(model, True)) == (without, with_gpus)


def test_a_scheduler_that_fails_in_the_server_s_log_is_reported(tmp_path):
    log, warnings = tmp_path / "log", []
    log.write_text("01:33:02 | ERROR   | docket - [281ms] schedule_recent_deployments()\n")
    ended = threading.Event()
    (deadline := threading.Timer(30, ended.set)).start()
    temporary_server._watch(log, ended, warnings.append)
    deadline.cancel()
    assert len(warnings) == 1 and str(log) in warnings[0]
