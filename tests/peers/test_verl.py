from contextlib import closing

import pytest

from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.chat_template import load_tokenizer
from corrigo.train.exports import Options, dataset, export
from corrigo.train.rewards import Correctness
from tests.peers.conftest import CALL, THOUGHT, run_in
from tests.train.corpora import ANSWER, FIX, GOOD, WAIT, add_version, problem, question

END = "<|im_end|>"
TEMPLATES = ["qwen3", "smollm3", "opens_thought"]
TURNS = [
    '</think><tool_call>{"name": "python", "arguments": {"code": "print(7**3)"}}</tool_call>' + END,
    f"</think>{ANSWER}{END}",
]
REPLIES = [
    (None, ANSWER, 1),
    (None, "It is \\boxed{8}.", 0),
    (None, THOUGHT, 1),
    (None, "<think>\nPerhaps \\boxed{7}, or", 0),
    ("\\sqrt{8}", "\\boxed{2\\sqrt{2}}", 1),
    ("\\sqrt{8}", "\\boxed{2\\sqrt{3}}", 0),
    ("(x+1)^2", "\\boxed{x^2+2x+1}", 1),
    ("(0,\\frac{\\pi}{2}]", "\\boxed{(0, \\pi/2)}", 0),
]


@pytest.fixture(scope="module")
def loaded(corpus, tokenizers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("verl")
    for format in ("verl-sft", "verl-rl", "hf"):
        export(*corpus, format, folder / format, Options())
    store = open_store(tmp_path_factory.mktemp("agents"))
    version = add_version(store, problem(0), {"task": {"tools": {"style": "native"}}})
    export(store, version, "verl-rl", folder / "agents", Options())
    job = {"tokenizers": tokenizers, "replies": [r[:2] for r in REPLIES], "turns": TURNS}
    return run_in("verl", folder, job)


@pytest.mark.parametrize("template", TEMPLATES)
def test_verl_s_agent_loop_runs_python_and_trains_on_the_model_s_turns(loaded, template):
    prompt, response, trained, score = loaded[template]["agent"]
    assert "Run Python" in prompt and question(0) in prompt
    assert "343" in response and trained == "".join(TURNS) and score == 1


@pytest.mark.parametrize("template", TEMPLATES)
def test_verl_s_loss_falls_on_the_trained_segments_and_their_end(loaded, tokenizers, template):
    decode = load_tokenizer(tokenizers[template]).decode
    trained = {method: decode(row["trained"]) for method, row in loaded[template]["hf"].items()}
    assert trained == {
        "plain": GOOD + FIX + ANSWER + END,
        "reflection": WAIT + FIX + ANSWER + END,
        "rollback": FIX + ANSWER + END,
        "intervention": GOOD + FIX,
        "thought": THOUGHT + END,
        "mended_thought": f"No, 7.\n</think>\n\n7{END}",
        "tool": f"{CALL}{END}So 7.{END}",
    }
    whole = dict(loaded[template]["hf"])
    del whole["intervention"]
    assert loaded[template]["verl-sft"] == whole


@pytest.mark.parametrize("template", TEMPLATES)
def test_verl_reads_the_tokens_that_trl_does(loaded, corpus, tokenizers, template):
    ours = dataset(*corpus, "trl-sft", tokenizer=tokenizers[template])
    theirs = {method: row["ids"] for method, row in loaded[template]["hf"].items()}
    assert theirs == {row["method"]: row["input_ids"] for row in ours}


@pytest.mark.parametrize("template", TEMPLATES)
def test_verl_asks_the_starting_rung_and_scores_as_corrigo_does(loaded, template):
    rl = loaded[template]["verl-rl"]
    assert rl["prompt"] == [{"role": "user", "content": f"As cloze: {question(0)}"}]
    with closing(Correctness()) as reward:
        ours = [reward.score(gold or "7", reply) for gold, reply, _ in REPLIES]
    assert rl["scores"] == ours == [score for *_, score in REPLIES]
