"""GRPO with tools, on a model that can write only a call, two letters and the end of its turn."""

import asyncio
import json
from dataclasses import asdict
from statistics import fmean
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from transformers import AutoModelForCausalLM, TrainerCallback

from corrigo.storage.errors import UserError
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.local.rows import Row
from corrigo.synth.engines.local.vocabulary import Vocabulary
from corrigo.synth.engines.protocol import Finish, Message, Request, Sampling
from corrigo.synth.tasks.trace import Exchange, as_turns, reply
from corrigo.train.chat_layout import ChatLayout
from corrigo.train.fitting import fit as fitting
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.transcript import Token, Transcript
from corrigo.train.masks import Masker
from tests.support.tiny_model import tiny_model, tiny_tokenizer

CALLS = {
    "tags": "<search>it</search>",
    "native": '<tool_call>{"name": "search", "arguments": {}}</tool_call>',
}
# Both problems read alike, so only the tool can tell which letter is wanted.
KIND = """
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.tasks.kind import Ruling, TaskKind

class Search:
    declaration = {"type": "function", "function": {"name": "search"}}

    async def run(self, call, earlier, problem):
        if problem.answer == "outage":
            raise RequestFailed("the index is down")
        return problem.answer * 12

class Letters(TaskKind):
    def tools(self):
        return [Search()]

    def judge(self, problem, episode):
        return episode.response.endswith(problem.answer)

class Retrieved(Letters):
    def judge(self, problem, episode):
        return bool(episode.turns) and episode.response.endswith(problem.answer)

class Graded(Letters):
    partial_credit = True

    def judge(self, problem, episode):
        return Ruling("wrong", score=float(problem.spec))
"""


@pytest.fixture(scope="module")
def terse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terse")
    (tokenizer := tiny_tokenizer()).add_tokens(list(CALLS.values()))
    tiny_model(folder, "phi", vocab_size=len(tokenizer), initializer_range=0.05)
    model = AutoModelForCausalLM.from_pretrained(folder)
    for style, call in CALLS.items():
        model.lm_head.bias.data.fill_(-30)
        model.lm_head.bias.data[tokenizer.convert_tokens_to_ids([call, "X", "Y", "<|im_end|>"])] = 0
        model.save_pretrained(folder / style)
        tokenizer.save_pretrained(folder / style)
    return folder


@pytest.fixture
def job_for(terse, tmp_path, monkeypatch):
    (tmp_path / "toy_letters.py").write_text(KIND)
    monkeypatch.syspath_prepend(tmp_path)

    def job_for(style="tags", golds="XY", *, folder="job", kind="Letters", history=None, **rl):
        (tmp_path / folder).mkdir(exist_ok=True)
        usual = {"bf16": False, "max_completion_length": 6, "num_generations": 8, "max_steps": 1}
        usual |= {"per_device_train_batch_size": 16, "gradient_accumulation_steps": 1}
        job = Job.model_validate(
            {"stage": "rl", "folder": tmp_path / folder, "model": str(terse / style)}
            | {"lora": rl.pop("lora", None), "rl": usual | {"save_steps": 1000} | rl}
            | {"task": {"kind": f"toy_letters:{kind}", "tools": {"style": style}}}
        )
        known = json.dumps({"question": "?", "spec": "0.25"})
        rows = [
            {"problem_id": gold, "start": 0, "history": history}
            | {"rungs": [{"format": "open", "prompt": "?", "answer": gold, "problem_json": known}]}
            for gold in golds
        ]
        pq.write_table(pa.Table.from_pylist(rows), job.data)
        return job

    return job_for


def one_batch(trainer, golds="XY"):
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = 1
    return trainer._generate_and_score_completions(
        [{"problem_id": gold} for gold in golds for _ in range(8)]
    )


def history(job):
    return json.loads(job.result.read_text())["history"]


@pytest.mark.parametrize(("style", "lora"), [("tags", None), ("native", {"rank": 2})])
def test_each_trained_id_was_sampled_after_the_very_ids_before_it(
    job_for, monkeypatch, style, lora
):
    sampled, append = set(), Row.append

    def watched(row, token):
        sampled.add((*row.tokens, token))
        append(row, token)

    monkeypatch.setattr(Row, "append", watched)
    trainer = fitting.make_trainer(job_for(style, lora=lora))
    batch, decode = one_batch(trainer), trainer.processing_class.decode
    trained, untrained = batch["completion_mask"] * batch["tool_mask"], set()
    for prompt, ids, mask, size in zip(
        batch["prompt_ids"].tolist(),
        batch["completion_ids"].tolist(),
        trained.tolist(),
        batch["completion_mask"].sum(1),
        strict=True,
    ):
        for at in range(size):
            assert not mask[at] or (*prompt, *ids[: at + 1]) in sampled
        untrained.add(decode([id for id, on in zip(ids[:size], mask, strict=False) if not on]))
    assert trained.sum() > 16
    output = {
        "tags": "\n<information>XXXXXXXXXXXX</information>\n",
        "native": "\n<|im_start|>tool\nXXXXXXXXXXXX\n<|im_end|>\n<|im_start|>assistant\n",
    }
    assert any(text.endswith(output[style]) for text in untrained)


@pytest.mark.parametrize("pivot_mask", [False, True])
def test_tool_output_gets_no_gradient(job_for, monkeypatch, pivot_mask):
    trainer = fitting.make_trainer(job_for(pivot_mask=pivot_mask))
    batch, read, logprobs = one_batch(trainer), trainer._get_per_token_logps_and_entropies, []

    def watched(*given, **named):
        found = read(*given, **named)
        found[0].retain_grad()
        logprobs.append(found[0])
        return found

    monkeypatch.setattr(trainer, "_get_per_token_logps_and_entropies", watched)
    trainer._compute_loss(trainer.model, batch).backward()
    decode, moved = trainer.processing_class.decode, logprobs[0].grad != 0
    texts = [decode(ids[on]) for ids, on in zip(batch["completion_ids"], moved, strict=True)]
    assert "<information>" in decode(batch["completion_ids"].flatten())
    assert CALLS["tags"] in "".join(texts)
    for text in texts:
        assert len(text.replace(CALLS["tags"], "c").replace("<|im_end|>", "e")) <= 6
    assert moved[:, 0].all() != pivot_mask


def test_the_reward_rises_beyond_what_guessing_earns(job_for):
    job = job_for(
        kind="Retrieved",
        max_steps=40,
        learning_rate=0.004,
        call_caps=[1],
        max_completion_length=3,
        num_generations=16,
        per_device_train_batch_size=32,
    )
    fitting.fit(job)
    steps = history(job)
    assert steps[0]["reward"] < 0.3 and fmean(step["reward"] for step in steps[-3:]) > 0.8
    assert steps[0]["called"] < 0.7 and steps[-1]["called"] > 0.9


def test_a_killed_run_resumes_to_the_same_weights_and_the_cap_rises(job_for, monkeypatch):
    settings = {"max_steps": 3, "save_steps": 1, "learning_rate": 0.01}
    whole, killed, make = job_for(**settings), job_for(folder="b", **settings), fitting.make_trainer
    fitting.fit(whole)
    begun = []

    class Kill(TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            begun.append(state.global_step)
            if begun == [0, 1, 2]:
                raise KeyboardInterrupt

    def doomed(job):
        (trainer := make(job)).add_callback(Kill())
        return trainer

    monkeypatch.setattr(fitting, "make_trainer", doomed)
    with pytest.raises(KeyboardInterrupt):
        fitting.fit(killed)
    fitting.fit(killed)
    assert begun == [0, 1, 2, 2]
    assert [step["call_cap"] for step in history(killed)] == [2, 3, 4]
    one, other = (AutoModelForCausalLM.from_pretrained(j.weights) for j in (whole, killed))
    torch.testing.assert_close(one.state_dict(), other.state_dict())


@pytest.mark.parametrize("lora", [None, {"rank": 2}])
def test_a_step_runs_in_bfloat16(job_for, lora):
    fitting.fit(job := job_for(bf16=True, lora=lora))
    assert history(job)[0]["grad_norm"] > 0 and history(job)[0]["called"] > 0


def test_a_recovery_prompt_goes_on_from_the_error_with_calls_of_its_own(job_for):
    failed = Exchange(CALLS["native"], (reply("ValueError: no\n", Role.TOOL),))
    turns = json.dumps([asdict(segment) for segment in as_turns([failed])])
    trainer = fitting.make_trainer(job_for("native", history=turns, call_caps=[1]))
    batch, decode = one_batch(trainer, "XY" * 4), trainer.processing_class.decode
    asked = decode(batch["prompt_ids"][0])
    assert asked.endswith("tool\nValueError: no\n<|im_end|>\n<|im_start|>assistant\n")
    assert "X" * 12 in decode(batch["completion_ids"].flatten())
    logged = {name: values[0] for name, values in trainer._metrics["train"].items()}
    assert (logged["stumbled"], logged["failed_calls"]) == (1, 0)
    assert 0 < logged["recovered"] == logged["reward"] and logged["called"] < 1


def test_a_kind_with_partial_credit_is_rewarded_with_its_score_of_the_spec(job_for):
    trainer = fitting.make_trainer(job_for(kind="Graded"))
    one_batch(trainer)
    assert {*trainer._rewards} == {0, 0.25}  # An episode that is cut off earns nothing.


def test_an_episode_that_is_lost_to_an_outage_goes_unscored(job_for):
    trainer = fitting.make_trainer(job_for(golds=["X", "outage"]))
    one_batch(trainer, ["X", "outage"])
    assert None not in trainer._rewards[:8] and {*trainer._rewards[8:]} == {0, None}
    with pytest.raises(UserError, match="the index is down"):
        trainer.correctness(problem_id=["X"], rung=[None], episode=["the index is down"])


def test_vllm_is_given_ids_and_its_logprobs_line_up(job_for):
    """As vLLM does, it writes to one length for all, and ignores a stop in a special token."""
    trainer, asked = fitting.make_trainer(job_for(call_caps=[1])), []
    call, x, end = trainer.processing_class.convert_tokens_to_ids(
        [CALLS["tags"], "X", "<|im_end|>"]
    )

    def generate(prompts, images, num_generations):
        asked.append((prompts[0], dict(trainer.vllm_generation.generation_kwargs)))
        ids = [x, end] if call in prompts[0] else [call, x, x]
        return prompts, [ids] * len(prompts), [[[-id] for id in ids]] * len(prompts), None, None

    trainer.use_vllm, trainer._last_loaded_step = True, 0
    trainer.vllm_generation = SimpleNamespace(generate=generate, generation_kwargs={})
    batch = one_batch(trainer)
    ids, mask = batch["completion_ids"][0], batch["tool_mask"][0]
    assert ids[mask == 1].tolist() == [call, x, end]
    assert torch.equal(batch["sampling_per_token_logps"][0], -ids * mask.float())
    (first, limits), (second, later) = asked
    assert second == first + ids[:-2].tolist()
    assert (limits, later["max_tokens"]) == ({"max_tokens": 6, "stop": ["</search>"]}, 5)
    assert trainer.args.vllm_max_model_length < 1000


@pytest.mark.parametrize(
    ("wrote", "held", "kept"),
    [
        ("There are ```\nmore", "There are ```\nOUT", "There are ```\n"),
        ("é€ call and more<|im_end|>", "é€ call\nOUT", "é€ call"),
        ("```python\n1<|im_end|>", "```python\n1\n```\nOUT", "```python\n1"),
    ],
)
def test_an_unusual_spelling_stays_and_what_the_loop_drops_goes(wrote, held, kept):
    tokenizer = tiny_tokenizer()
    vocabulary, given = Vocabulary(tokenizer, set()), []

    def spelt(text):
        text, end, _ = text.partition("<|im_end|>")
        return [id for part in (*text, end) for id in vocabulary.encode(part)]

    async def draw(asked):
        given.append(asked.tokens)
        return [Token(id) for id in spelt("." if given[1:] else wrote)]

    transcript = Transcript(draw, Masker(ChatLayout(tokenizer, thinking=False)), vocabulary, 99)
    for prefix in ("", held, held + "." + "€" * 40):
        messages, sampling = (Message(Role.USER, "?"),), Sampling(stop=("```\n",))
        request = Request(messages=messages, prefix=prefix, sampling=sampling, purpose="rl")
        last = asyncio.run(transcript.complete(request))
    ids = [token.id for token in transcript.tokens]
    assert [token.id for token in transcript.tokens if token.sampled] == spelt(kept + ".")
    assert vocabulary.decode(ids) == held + "." and given[1] == transcript.prompt + ids[:-1]
    # The last output overran the context.
    assert (len(given), last.finish) == (2, Finish.LENGTH)
