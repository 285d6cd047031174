"""A corpus with tools, as RL reads it: in `corrigo train`, and in verl."""

import asyncio
import json
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from corrigo.pipelines.comparison.results import result_of
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.training import stages
from corrigo.pipelines.training.problem_sets import problem_set
from corrigo.pipelines.training.sequence import train
from corrigo.storage.errors import UserError
from corrigo.storage.records.training import Run, Score
from corrigo.storage.stores.store import open_store
from corrigo.synth.tasks.task import Task
from corrigo.terminal.run_summary import print_evaluations
from corrigo.train.data import read_ladders, write_data
from corrigo.train.exports import dataset
from corrigo.train.fitting.verl_episodes import VerlEpisodes
from corrigo.train.metrics import ToolUse, tool_rates
from corrigo.train.settings import RlSettings
from tests.support.building import Messages
from tests.support.tiny_model import tiny_tokenizer
from tests.support.tooling import block, needs_sandbox, output
from tests.train.corpora import FAILED, add_version, problem, stumble

TASK = {"tools": {}}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, policy):
    store = open_store(tmp_path_factory.mktemp("agents"))
    splits = ["train"] * 4 + ["validation"]
    records = [r for n, split in enumerate(splits) for r in (*problem(n, split), stumble(n))]
    return store, add_version(store, records, {"task": TASK, "policy": {"model": policy}})


@pytest.mark.parametrize(
    ("settings", "recoveries"),
    [
        ({}, 1),
        ({"recovery": 0}, 0),
        ({"recovery": 0.9}, 4),
        ({"recovery": 0.9, "where": "problem_id < 'p2'"}, 2),
    ],
)
def test_recovery_prompts_take_their_share_from_the_trained_problems(
    corpus, tmp_path, settings, recoveries
):
    write_data(*corpus, RlSettings(**settings), "", Task(**TASK), tmp_path / "rows.parquet")
    ladders = read_ladders(pq.read_table(tmp_path / "rows.parquet"))
    given = [ladder for ladder in ladders if ladder.history]
    assert len(given) == recoveries
    assert all("NameError" in json.loads(ladder.history)[-1]["text"] for ladder in given)
    assert all("```python" in ladder.rungs[-1].prompt for ladder in ladders if not ladder.history)


@needs_sandbox
def test_train_runs_rl_with_tools_and_reports_their_use(corpus, policy, monkeypatch, capsys):
    from corrigo.train.fitting.fit import fit

    monkeypatch.setattr(stages, "launch", lambda job, *_: fit(job))
    rl = {"max_steps": 1, "bf16": False, "num_generations": 2, "gradient_accumulation_steps": 5}
    fields = {"policy": {"model": policy}, "generate": {"max_tokens": 4}, "train": {"rl": rl}}
    recipe = load_recipe(fields | {"evaluate": {"samples": 1, "branching": 0}}, building=False)
    before, run, after = train(recipe, str(corpus[0].local), "latest", Messages())
    metrics = json.loads(run.metrics)
    assert (metrics["stumbled"], metrics["recovered"], metrics["called"]) == (0.2, 0, 0)
    assert metrics["rungs"] == {"open": 4, "recovery": 1}
    print_evaluations([before, after], ["base", "rl"])
    assert "calls a reply" in " ".join(capsys.readouterr().out.split())


def test_a_task_with_recorded_rewards_is_refused_for_rl_and_evaluation(corpus):
    recipe = load_recipe({"task": {"kind": "recorded"}, "train": {"rl": {}}}, building=False)
    with pytest.raises(UserError, match="reward for new episodes"):
        stages.check_training(recipe, corpus[0])
    with pytest.raises(UserError, match="Evaluation needs a reward"):
        problem_set(recipe, *corpus, Messages())


def test_a_comparison_pools_recovery_over_the_replies_that_had_a_failure():
    stumbled, clean = ToolUse(2, 1, True, True), ToolUse(1, 0, False, True)
    seeds = [[stumbled, clean, clean, clean], [ToolUse(1, 1, True, False)] * 3 + [clean]]
    scores = tuple(Score(problem_id=str(n), samples=1, successes=1) for n in range(4))
    usual = {"mean_tokens": 1, "truncated": 0, "no_answer": 0}
    named = {"id": "", "stage": "eval", "model": "", "finished": "", "seconds": 0}
    runs = [Run(**named, scores=scores, metrics=json.dumps(usual | tool_rates(s))) for s in seeds]
    result = result_of("plain", {"base": runs, "plain": runs})
    assert (result["stumbled"], result["recovered"]) == (0.5, 0.25)
    assert result["failed_calls"] == pytest.approx(4 / 9)


@needs_sandbox
@pytest.mark.parametrize(
    ("view", "length", "score"), [(None, 99, 1), ("recovery_prompts", 99, 1), (None, 30, 0)]
)
def test_verl_gets_agent_rows_and_whole_episodes(corpus, view, length, score):
    row = dataset(*corpus, "verl-rl", view=view)[0]
    assert row["agent_name"] == "tool_agent"
    assert row["extra_info"]["tools_kwargs"]["python"]["create_kwargs"]["ground_truth"] == "7"
    tokenizer, texts = tiny_tokenizer(), [block("print(3 + 4)"), "So \\boxed{7}.<|im_end|>"]
    replies = iter(texts)

    async def generate(prompt_ids, sampling_params):
        ids = tokenizer.encode(next(replies))[: sampling_params["max_tokens"]]
        return SimpleNamespace(token_ids=ids, log_probs=None, extra_fields={})

    episodes = VerlEpisodes(TASK, {}, tokenizer, length)
    made = asyncio.run(episodes.run(generate, {}, row | {"raw_prompt": row["prompt"]}))
    assert made["reward_score"] == score and len(made["response_ids"]) <= length
    assert tokenizer.decode(made["prompt_ids"]).endswith(FAILED if view else "assistant\n")
    if score:
        assert tokenizer.decode(made["response_ids"]) == texts[0] + output(7) + texts[1]
        masked = zip(made["response_ids"], made["response_mask"], strict=True)
        assert tokenizer.decode([id for id, trained in masked if not trained]) == output(7)
