import asyncio

import pytest
import torch
from transformers import AutoModelForCausalLM

from corrigo.synth.engines.chat_template import load_tokenizer, render_prompt
from corrigo.synth.engines.protocol import RequestFailed
from tests.support.local import generated, open_engine, request
from tests.support.tiny_model import tiny_model

STORY = "Tom has 3 apples and buys 4 more.\n"
ANSWER = "The answer is \\boxed{7}."
# Short and long texts, which cross pages and steps, after no prefix and after shared ones.
ASKED = [
    (request(), ANSWER),
    (request(), STORY * 40),
    (request(prefix=STORY * 30), ANSWER),
    (request(prefix=STORY * 11), STORY + ANSWER),
    (request(prefix="Tom has 3 app"), "les"),
]


def scored(folder, asked, written=(), **settings):
    async def gather():
        engine = open_engine(folder, **settings)
        calls = [*(engine.score(*pair) for pair in asked), *map(engine.complete, written)]
        try:
            return await asyncio.gather(*calls, return_exceptions=True)
        finally:
            await engine.close()

    return asyncio.run(gather())


def expected(folder, asked):
    """By one plain pass of transformers, for each token that ends inside the text."""
    tokenizer = load_tokenizer(str(folder))
    model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    for r, text in asked:
        start = render_prompt(tokenizer, r.messages, thinking=False) + r.prefix
        encoded = tokenizer(start + text, return_offsets_mapping=True)
        ids = encoded.input_ids
        with torch.no_grad():
            lines = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        inside = [i for i, (_, end) in enumerate(encoded.offset_mapping) if end > len(start)]
        yield pytest.approx([lines[i - 1, ids[i]].item() for i in inside], abs=2e-3)


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_scores_equal_a_plain_pass_beside_rows_that_write(tmp_path, architecture):
    folder, written = tiny_model(tmp_path, architecture), [request("Why?"), request(STORY)]
    results = scored(folder, ASKED, written)
    assert [list(s.logprobs) for s in results[: len(ASKED)]] == list(expected(folder, ASKED))
    assert [c.text for c in results[len(ASKED) :]] == generated(folder, written)


def test_a_small_cache_changes_no_score(llama):
    results = scored(llama, ASKED, [request("Why?", max_tokens=150)], cache_gb=8 * 2**-16)
    assert [list(s.logprobs) for s in results[: len(ASKED)]] == list(expected(llama, ASKED))


def test_a_shared_prefix_is_read_once(llama):
    asked = [(request(prefix=STORY * kept), ANSWER) for kept in range(40, 0, -4)]
    (longest,), (bare,) = scored(llama, asked[:1]), scored(llama, [(request(), ANSWER)])
    read = sum(scores.prompt_tokens for scores in scored(llama, asked))
    assert longest.prompt_tokens < read <= longest.prompt_tokens + 9 * (len(bare.logprobs) + 1)


def test_an_empty_text_has_no_scores_and_a_long_one_costs_only_its_call(llama):
    empty, long, fine = scored(llama, [(request(), ""), (request(), STORY * 400), ASKED[0]])
    assert empty.logprobs == ()
    assert isinstance(long, RequestFailed) and "leave room for 2048" in str(long)
    assert fine.logprobs
