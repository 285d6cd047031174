from corrigo.train.exports import Options, export
from tests.peers.conftest import CALL, THOUGHT, run_in
from tests.train.corpora import ANSWER, FIX, GOOD, WAIT

END = "<|im_end|>\n"


def test_llamafactory_loads_every_row_and_trains_no_wrong_step(corpus, tokenizers, tmp_path):
    export(*corpus, "sharegpt", tmp_path / "sharegpt", Options())
    job = {"tokenizer": tokenizers["qwen3"], "templates": ["qwen3", "chatml"]}
    replies = [
        *(start + FIX + ANSWER for start in (GOOD, WAIT, "")),
        THOUGHT,
        "<think>\nNo, 7.\n</think>\n\n7",
        f"{CALL}{END}So 7.",
    ]
    trained = run_in("llamafactory", tmp_path, job)
    for template in job["templates"]:
        assert sorted(trained[template]) == sorted(reply + END for reply in replies)
