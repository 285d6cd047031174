"""`train` and `eval` from end to end, with a tiny model in the real engine and real trainers."""

import json
import shutil

import pytest
from typer.testing import CliRunner

import corrigo
from corrigo.cli import app
from corrigo.pipelines.recipe.files import load_recipe, ready_recipes
from corrigo.pipelines.training import stages
from corrigo.pipelines.training.sequence import train
from corrigo.storage.errors import UserError
from corrigo.storage.stores.store import open_store
from tests.support.building import Messages
from tests.support.embedding import BagOfWords
from tests.support.tiny_model import tiny_model
from tests.train.corpora import add_version, ladder, problem, question

QUICK = {"max_steps": 1, "bf16": False}


@pytest.fixture
def corpus(tmp_path):
    records = [r for n in range(6) for r in problem(n, "train" if n < 4 else "validation")]
    recipe = {"policy": {"engine": "transformers", "model": str(tiny_model(tmp_path / "tiny"))}}
    add_version(
        open_store(tmp_path / "corpus"),
        records + ladder(0),
        recipe | {"generate": {"max_tokens": 4}},
    )
    return str(tmp_path / "corpus")


def recipe(tmp_path, **train):
    fields = {"policy": {"model": str(tmp_path / "tiny")}, "generate": {"max_tokens": 4}}
    return load_recipe(fields | {"train": train, "evaluate": {"samples": 2}}, building=False)


def in_this_process(monkeypatch):
    from corrigo.train.fitting.fit import fit

    jobs = []
    monkeypatch.setattr(stages, "launch", lambda job, *_: jobs.append(job) or fit(job))
    return jobs


def test_each_stage_starts_from_the_last_and_is_a_run(corpus, tmp_path, monkeypatch):
    jobs = in_this_process(monkeypatch)
    settings = {
        "lora": {"rank": 2},
        "sft": QUICK,
        "dpo": QUICK,
        "rl": QUICK | {"num_generations": 2},
    }
    runs = train(recipe(tmp_path, **settings), corpus, "latest", Messages())
    assert [run.stage for run in runs] == ["eval", "sft", "eval", "dpo", "eval", "rl", "eval"]
    assert [run.model for run in runs[2::2]] == [run.checkpoint for run in runs[1::2]]
    assert [job.model for job in jobs[1:]] == [str(job.weights) for job in jobs[:-1]]
    assert all(run.checkpoint.startswith(corpus) for run in runs[1:])
    assert json.loads(runs[5].metrics)["rungs"] == {"choice4": 0, "cloze": 1, "open": 3}
    last = json.loads(runs[-1].metrics)
    assert last["against"] == runs[0].id and last["branching_factor"] > 1
    assert {score.problem_id for score in runs[-1].scores} == {"p4", "p5"}
    stored = corrigo.open(corpus).sql("SELECT id, version FROM runs ORDER BY finished")
    assert stored.rows() == [(run.id, "v1") for run in runs]

    assert train(recipe(tmp_path, **settings), corpus, "latest", Messages()) == runs
    settings["rl"] |= {"learning_rate": 0.5}
    train(recipe(tmp_path, **settings), corpus, "latest", Messages())
    assert [job.stage for job in jobs] == ["sft", "dpo", "rl", "rl"]


def test_training_runs_in_a_process_of_its_own_beside_a_user_s_train_py(
    corpus, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in ("train.py", "trl.py"):
        (tmp_path / name).write_text("raise SystemExit(3)")
    (_, run, _) = train(recipe(tmp_path, sft=QUICK, output="weights"), corpus, "v1", Messages())
    assert run.checkpoint.startswith(str(tmp_path / "weights"))
    assert json.loads(run.metrics)["rows"] == 16


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sft": QUICK, "rl": {"where": "false"}}, "`train.rl` has nothing to train on"),
        ({"sft": {"max_length": 3}}, "16 left out: the length is over 3"),
        ({"rl": {"num_generation": 2}}, "num_generations"),
        ({"processes": 99}, "asks for 99 GPUs"),
        ({"model": "./nowhere"}, "train.model"),
        ({"sft": {"hub_token": "secret"}}, "HF_TOKEN"),
    ],
)
def test_a_mistake_is_found_before_anything_runs(corpus, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        train(recipe(tmp_path, **settings), corpus, "latest", Messages())
    assert corrigo.open(corpus).sql("FROM runs").is_empty()


@pytest.mark.parametrize("name", ready_recipes())
def test_a_ready_recipe_trains_with_keys_that_trl_knows(name):
    from corrigo.train.fitting.arguments import check_keys

    sections = load_recipe(name).train.stages()
    assert sections
    for stage, section in sections.items():
        check_keys(stage, section)


def test_eval_compares_two_models_and_warns_of_overlap(corpus, tmp_path, builder, monkeypatch):
    BagOfWords(monkeypatch)
    rows = [{"question": text, "answer": 7} for text in (question(1), "What is the fourth prime?")]
    other = shutil.copytree(tmp_path / "tiny", tmp_path / "other")
    command = ["eval", str(other), "--against", str(tmp_path / "tiny"), "--corpus", corpus]
    command += ["--problems", builder.write("test.jsonl", rows), "--samples", "2"]
    result = CliRunner().invoke(app, [*command, "--format", "json"], catch_exceptions=False)
    assert "1 of the 2 evaluation problems overlap" in result.stderr
    _, second = json.loads(result.stdout)
    assert (second["problems"], second["gain"], second["mean_tokens"]) == (2, 0, 4)
    assert "+0.0 points of pass@1" in CliRunner().invoke(app, command).stdout
    assert corrigo.open(corpus).sql("SELECT id FROM problems").height == 6
