"""Training in TRL's own trainers, on a tiny model."""

import json
from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from transformers import AutoModelForCausalLM, TrainerCallback

from corrigo.storage.errors import UserError
from corrigo.synth.tasks.task import Task
from corrigo.train.data import write_data
from corrigo.train.fitting import fit as fitting
from corrigo.train.fitting.arguments import check_keys
from corrigo.train.fitting.job import Job
from corrigo.train.masks import IGNORED
from corrigo.train.settings import SftSettings
from tests.support.tiny_model import tiny_model, tiny_tokenizer
from tests.train.corpora import ANSWER, FIX, GOOD, WAIT, WRONG
from tests.train.templates import END, trained_text

# Verifiers for a model that writes noise. A gold names the reward that a reply earns.
REWARDS = """
def rule(gold, response):
    if gold == "vowel":
        return response[:1] in tuple("aeiou")
    return {"always": True, "never": False, "unsure": None}[gold]
"""


@pytest.fixture
def job_for(apples, policy, tmp_path):
    def job_for(stage, lora=None, **settings):
        job = Job.model_validate(
            {"stage": stage, "folder": tmp_path, "model": policy, "lora": lora}
            | {stage: {"bf16": False, "save_steps": 1000, **settings}}
        )
        write_data(*apples, job.settings, policy, Task(), job.data)
        return job

    return job_for


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """An RL job on ladders of golds, for a model to which any token but a few ends its turn."""
    (tmp_path / "toy_rewards.py").write_text(REWARDS)
    monkeypatch.syspath_prepend(tmp_path)
    model = tiny_model(tmp_path / "toy", eos_token_id=list(range(len(tiny_tokenizer()))))

    def toy(ladders, folder="job", **settings):
        (tmp_path / folder).mkdir(exist_ok=True)
        rl = {"bf16": False, "max_completion_length": 1, "num_generations": 4, "promote_after": 4}
        rl |= {"per_device_train_batch_size": 4 * len(ladders), "gradient_accumulation_steps": 1}
        job = Job.model_validate(
            {"stage": "rl", "folder": tmp_path / folder, "model": str(model), "rl": rl | settings}
            | {"task": {"verifier": "toy_rewards:rule"}}
        )
        rows = [
            {"problem_id": name, "start": 0}
            | {
                "rungs": [
                    {"format": f"f{i}", "prompt": f"{name} at {i}", "answer": gold}
                    for i, gold in enumerate(golds)
                ]
            }
            for name, golds in ladders.items()
        ]
        pq.write_table(pa.Table.from_pylist(rows), job.data)
        return job

    return toy


@pytest.fixture
def drawn(monkeypatch):
    """The user messages that reach the model, as a set for each step."""
    from corrigo.train.fitting.grpo import LadderTrainer

    steps, generate = [], LadderTrainer._generate_single_turn

    def watched(self, prompt_ids, *more, **named):
        texts = self.processing_class.batch_decode(prompt_ids)
        steps.append({text.split("\n")[1].removesuffix(END) for text in texts})
        return generate(self, prompt_ids, *more, **named)

    monkeypatch.setattr(LadderTrainer, "_generate_single_turn", watched)
    return steps


def history(job):
    return json.loads(job.result.read_text())["history"]


def weights(folder):
    return AutoModelForCausalLM.from_pretrained(folder).state_dict()


@pytest.mark.parametrize("packing", [False, True])
def test_the_loss_is_that_of_the_trained_segments_alone(job_for, policy, packing):
    job = job_for("sft", packing=packing, per_device_train_batch_size=64)
    rows = pq.read_table(job.data).to_pylist()
    trainer = fitting.make_trainer(job)
    assert {trained_text(trainer.processing_class, row["labels"]) for row in rows} == {
        *(start + FIX + ANSWER + END for start in (GOOD, WAIT, "")),
        GOOD + FIX,
    }
    model, losses = AutoModelForCausalLM.from_pretrained(policy), []
    for row in rows:
        chances = model(torch.tensor([row["input_ids"]])).logits[0].log_softmax(-1)
        labelled = [(at, token) for at, token in enumerate(row["labels"]) if token != IGNORED]
        losses += [-chances[at - 1, token].item() for at, token in labelled]
    trainer.train()
    assert trainer.state.log_history[0]["loss"] == pytest.approx(fmean(losses), rel=1e-3)


def test_dpo_has_an_nll_term_and_gives_a_lone_step_no_end_token(job_for):
    trainer = fitting.make_trainer(job_for("dpo"))
    assert trainer.loss_types == ["sigmoid", "sft"]
    rows, decode = list(trainer.train_dataset), trainer.processing_class.decode
    assert all(decode(row["prompt_ids"]).endswith(GOOD) for row in rows)
    assert {(decode(row["chosen_ids"]), decode(row["rejected_ids"])) for row in rows} == {
        (FIX, WRONG),
        (FIX + ANSWER + END, WRONG + ANSWER.replace("7", "8") + END),
    }
    assert fitting.make_trainer(job_for("dpo", loss_type=["ipo"])).loss_types == ["ipo"]


@pytest.mark.parametrize(("stage", "lora"), [("sft", {"rank": 2}), ("dpo", None)])
def test_a_stage_leaves_whole_weights_that_have_moved(job_for, policy, stage, lora):
    job = job_for(stage, lora, max_steps=1, learning_rate="1e-2")
    fitting.fit(job)
    before, after = weights(policy), weights(job.weights)
    assert before.keys() == after.keys()
    key = "model.layers.0.mlp.up_proj.weight"
    assert not torch.equal(before[key], after[key])
    assert torch.equal(before["lm_head.weight"], after["lm_head.weight"]) == bool(lora)
    assert (job.weights / "tokenizer.json").exists()
    assert [entry["step"] for entry in history(job)] == [1]


@pytest.mark.parametrize("options", [{}, {"amplify": True, "pivot_mask": True}])
def test_grpo_raises_the_reward(toy, options):
    settings = {"num_generations": 48, "per_device_train_batch_size": 48, "save_steps": 1000}
    job = toy({"p": ["vowel"]}, max_steps=20, learning_rate=0.01, **settings | options)
    fitting.fit(job)
    rewards = [entry["reward"] for entry in history(job)]
    assert rewards[0] < 0.2 and fmean(rewards[-3:]) > 0.6


def test_promotion_changes_the_prompts_that_are_drawn(toy, drawn):
    ladders = {"a": ["always", "always", "never"], "b": ["never", "always"], "c": ["unsure"] * 2}
    fitting.fit(job := toy(ladders, max_steps=4))
    assert drawn == [{f"a at {rung}", "b at 0", "c at 0"} for rung in (0, 1, 2, 2)]
    last = history(job)[-1]
    assert (last["rung/f0"], last["rung/f1"], last["rung/f2"], last["no_signal"]) == (2, 0, 1, 1)


def test_a_killed_run_resumes_with_its_curriculum(toy, drawn, monkeypatch):
    job, make = toy({"a": ["always"] * 9}, max_steps=6, save_steps=2), fitting.make_trainer

    class Kill(TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            if state.global_step == 5:
                raise KeyboardInterrupt

    def doomed(job):
        trainer = make(job)
        trainer.add_callback(Kill())
        return trainer

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "make_trainer", doomed)
        fitting.fit(job)
    # As if the kill had come in the middle of the second save.
    (job.steps / "checkpoint-4" / "corrigo.json").unlink()
    assert not job.weights.exists()
    drawn.clear()
    fitting.fit(job)
    assert drawn == [{f"a at {rung}"} for rung in (2, 3, 4, 5)]
    assert [entry["step"] for entry in history(job)] == [1, 2, 3, 4, 5, 6]


def test_a_shared_start_is_read_but_gets_no_loss(toy, monkeypatch):
    trainer = fitting.make_trainer(toy({"p": ["vowel"]}, pivot_mask=True, amplify=True))
    a, b, x, y = trainer.processing_class.convert_tokens_to_ids(list("abxy"))
    rollouts = [[a, x, x], [a, x, y], [a, y], [b, x]]
    trainer.eos_token_ids = [x]
    monkeypatch.setattr(trainer, "_generate_single_turn", lambda *_: (rollouts, None, None))
    trainer.model.train()
    batch = trainer._generate_and_score_completions([{"problem_id": "p"}] * 4)
    assert batch["advantages"].tolist() == [1, -0.25, -0.25, -0.25]
    assert batch["completion_mask"].sum(1).tolist() == [3, 3, 2, 2]
    trained = batch["completion_mask"] * batch["tool_mask"]
    assert trained.tolist() == [[0, 0, 1], [0, 0, 1], [0, 1, 0], [1, 1, 0]]
    assert batch["num_items_in_batch"] == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rte": 1}, "learning_rate"),
        ({"output_dir": "x"}, "train.output"),
        ({"packing_strategy": "wrapped"}, "would cut rows"),
    ],
)
def test_a_key_that_trl_would_not_honour_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        check_keys("sft", SftSettings(**settings))


def test_diverged_weights_are_not_kept(job_for):
    job = job_for("sft", max_steps=3, learning_rate=1e30)
    with pytest.raises(UserError, match="diverged"):
        fitting.fit(job)
    assert not job.weights.exists()
