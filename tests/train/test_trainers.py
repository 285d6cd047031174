"""Each export takes a step in TRL's own trainer."""

import datasets
import pytest
import torch
import trl
from trl.rewards import accuracy_reward

from corrigo.train.exports import Options, dataset, export
from corrigo.train.fitting.cpu import WholeLogits, suited_to_cpu
from corrigo.train.rewards import Correctness
from tests.train.corpora import ANSWER, FIX, GOOD, WAIT
from tests.train.templates import END, trained_text


@pytest.fixture
def trainer_for(apples, policy, tmp_path):
    def trainer_for(format, kind, settings=None, **arguments):
        export(*apples, format, tmp_path / "data", Options())
        data = datasets.load_dataset(str(tmp_path / "data"), cache_dir=str(tmp_path / "cache"))
        config = getattr(trl, f"{kind}Config")(
            output_dir=str(tmp_path / "run"),
            max_steps=1,
            per_device_train_batch_size=4,
            learning_rate=1e-2,
            bf16=False,
            use_cpu=True,
            gradient_checkpointing=False,
            report_to=[],
            save_strategy="no",
            **settings or {},
        )
        trainer = getattr(trl, f"{kind}Trainer")
        return trainer(model=policy, args=config, train_dataset=data["train"], **arguments)

    return trainer_for


def a_step_moves_the_weights(trainer):
    before = trainer.model.lm_head.weight.detach().clone()
    trainer.train()
    after = trainer.model.lm_head.weight
    return bool(after.isfinite().all()) and not torch.equal(before, after)


@pytest.mark.parametrize(
    ("format", "unfinished"), [("trl-sft", {(GOOD + FIX).strip()}), ("prompt-completion", set())]
)
def test_sft_puts_its_loss_on_the_intended_tokens(trainer_for, format, unfinished):
    trainer = trainer_for(format, "SFT")
    rows = [row for batch in trainer.get_train_dataloader() for row in batch["labels"].tolist()]
    assert {trained_text(trainer.processing_class, row).strip() for row in rows} == {
        *(start + FIX + ANSWER + END for start in (GOOD, WAIT, "")),
        *unfinished,
    }
    assert a_step_moves_the_weights(trainer)


def test_dpo_reads_the_pairs_as_they_were_written(trainer_for):
    trainer = trainer_for("trl-dpo", "DPO")
    for row in trainer.train_dataset:
        for part in ("prompt", "chosen", "rejected"):
            assert trainer.processing_class.decode(row[f"{part}_ids"]) == row[part]
        assert row["chosen"].count(END) == 1
    assert a_step_moves_the_weights(trainer)


@pytest.mark.parametrize(("format", "kind"), [("trl-sft", "SFT"), ("trl-dpo", "DPO")])
def test_a_cpu_scores_only_the_trained_tokens_and_gets_the_same_gradient(
    trainer_for, monkeypatch, format, kind
):
    trainer, scored, whole = trainer_for(format, kind), [], WholeLogits.apply
    batch = next(iter(trainer.get_train_dataloader()))

    def gradient():
        loss = trainer.compute_loss(trainer.model.train(), dict(batch))
        return torch.autograd.grad(loss, trainer.model.lm_head.weight)

    def counted(hidden, *others):
        scored.append(len(hidden))
        return whole(hidden, *others)

    usual = gradient()
    monkeypatch.setattr(WholeLogits, "apply", counted)
    with suited_to_cpu(trainer):
        torch.testing.assert_close(gradient(), usual, atol=1e-5, rtol=1e-3)
    trained = batch["labels"] != -100 if kind == "SFT" else batch["completion_mask"]
    assert set(scored) == {int(trained.sum())}


def test_grpo_learns_from_the_verifier_s_reward(trainer_for):
    def rollouts(prompts, trainer):
        """A model with random weights is never right, so its answers are given."""
        tokenizer = trainer.processing_class
        replies = [f"\\boxed{{{7 + n % 2}}}{END}" for n in range(len(prompts))]
        return {
            "prompt_ids": tokenizer.apply_chat_template(prompts, add_generation_prompt=True)[
                "input_ids"
            ],
            "completion_ids": tokenizer(replies)["input_ids"],
            "logprobs": None,
        }

    settings = {"num_generations": 2, "max_completion_length": 8, "logging_steps": 1}
    sampling = trainer_for("trl-grpo", "GRPO", settings, reward_funcs=Correctness())
    assert sampling.train().global_step == 1
    given = trainer_for(
        "trl-grpo", "GRPO", settings, reward_funcs=Correctness(), rollout_func=rollouts
    )
    assert a_step_moves_the_weights(given)
    assert given.state.log_history[0]["rewards/correctness/mean"] == 0.5


def test_trl_s_own_reward_can_read_the_solution_column(apples):
    solutions = dataset(*apples, "trl-grpo")[:2]["solution"]
    completions = [[{"content": ANSWER}], [{"content": "\\boxed{8}"}]]
    assert accuracy_reward(completions, solutions) == [1.0, 0.0]
