import asyncio
import json
import random
from dataclasses import replace

import pytest

from corrigo.pipelines.models import Models
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.errors import UserError
from corrigo.storage.journal import Journal
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.chat_template import load_tokenizer
from corrigo.synth.engines.local import batch, weights
from corrigo.synth.engines.protocol import Finish, RequestFailed
from tests.support.local import ask, open_engine, request
from tests.support.tiny_model import tiny_model

STORY = "Tom has 3 apples and buys 4 more. "
# The tiny model's cache takes 256 bytes a token.
SIX_PAGES = 6 * 64 * 256 / 2**30


@pytest.fixture
def steps(monkeypatch):
    """The spans of each step that the model takes."""
    seen, forward = [], batch.forward

    def spy(network, cache, spans, copies):
        seen.append(spans)
        return forward(network, cache, spans, copies)

    monkeypatch.setattr(batch, "forward", spy)
    return seen


def test_a_sample_depends_on_neither_batch_mates_nor_memory(llama):
    rng = random.Random(0)
    requests = [
        request(
            STORY * rng.choice([0, 5, 6, 11]) + rng.choice(["Why?", "How many?"]),
            prefix=rng.choice(["", "There are ", "Wait.\n\n"]),
            sample=n,
            temperature=rng.choice([0, 0.5, 1]),
            top_p=rng.choice([0.6, 1]),
            max_tokens=rng.choice([1, 10, 90]),
        )
        for n in range(16)
    ]
    alone = [ask(llama, [r])[0] for r in requests]
    assert ask(llama, requests) == alone
    assert ask(llama, requests[::-1], concurrency=5) == alone[::-1]
    assert ask(llama, requests, cache_gb=SIX_PAGES) == alone


def test_a_row_sent_back_for_lack_of_memory_resumes_its_text(llama, steps):
    requests = [request(f"{n}?", temperature=0.3, max_tokens=200) for n in range(3)]
    roomy = ask(llama, requests)
    steps.clear()
    assert ask(llama, requests, cache_gb=SIX_PAGES) == roomy
    assert any(len(span.tokens) > 30 for spans in steps[10:] for span in spans)


def test_samples_differ_and_share_one_reading_of_their_prompt(llama, steps):
    requests = [request(STORY * 9, sample=n, temperature=1, max_tokens=3) for n in range(8)]
    completions = ask(llama, requests)
    assert len({c.text for c in completions}) > 4
    computed = sum(len(span.tokens) for spans in steps for span in spans)
    assert computed < completions[0].prompt_tokens + 8 * 5


def test_progress_counts_the_tokens_of_unfinished_rows(llama, tmp_path, monkeypatch):
    recipe = Recipe.model_validate({"problems": "unread.jsonl", "policy": {"model": str(llama)}})
    models = Models(recipe, Journal(open_store(str(tmp_path))))
    counts, forward = [], batch.forward

    def spy(*arguments):
        counts.append(models.generated_tokens())
        return forward(*arguments)

    async def generate():
        async with models.open("generate") as engines:
            return await engines["policy"].complete(request("Go on.", max_tokens=8))

    monkeypatch.setattr(batch, "forward", spy)
    assert asyncio.run(generate()).completion_tokens == models.generated_tokens() == 8
    assert counts[0] == 0 < counts[1] <= counts[-1] < 8


def test_a_finished_row_is_replaced_at_once(llama, steps):
    requests = [request("Go on.", max_tokens=40)] + [
        request(f"{n}", max_tokens=4) for n in range(5)
    ]
    ask(llama, requests, concurrency=2)
    assert [len(spans) for spans in steps[:20]] == [2] * 20


def test_text_ends_before_the_first_stop_string(llama):
    [whole] = ask(llama, [request(max_tokens=60)])
    assert (whole.finish, whole.completion_tokens, whole.stopped_at) == (Finish.LENGTH, 60, None)
    stops = [whole.text[i : i + 4] for i in range(8, len(whole.text) - 4)]
    stop = next(stop for stop in stops if "\ufffd" not in stop)
    [cut] = ask(llama, [request(max_tokens=60, stop=("never", "", stop))])
    assert (cut.text, cut.stopped_at) == (whole.text.partition(stop)[0], stop)
    assert cut.finish is Finish.STOP and cut.completion_tokens < 60


def test_every_declared_end_token_ends_a_row(tmp_path):
    folder = tiny_model(tmp_path)
    ends = list(range(len(load_tokenizer(str(folder)))))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": ends}))
    [completion] = ask(folder, [request()])
    assert (completion.text, completion.finish, completion.completion_tokens) == ("", "stop", 1)


def test_a_bad_prompt_costs_its_own_row_only(tmp_path):
    folder = tiny_model(tmp_path, max_position_embeddings=64)
    long, broken, fits = ask(
        folder, [request(STORY * 9), request("\ud83d"), request(max_tokens=1000)]
    )
    assert isinstance(long, RequestFailed) and "1 to 63" in str(long)
    assert isinstance(broken, RequestFailed)
    assert fits.finish is Finish.LENGTH and fits.prompt_tokens + fits.completion_tokens == 64


@pytest.mark.parametrize("prefix", ["", '{"step": '])
def test_even_random_weights_keep_to_a_schema(llama, prefix):
    schema = {
        "type": "object",
        "properties": {
            "step": {"type": "integer", "minimum": 0, "maximum": 9},
            "ok": {"enum": [1]},
        },
        "required": ["step", "ok"],
        "additionalProperties": False,
    }
    asked = request(prefix=prefix, schema=schema, temperature=1, max_tokens=60)
    for completion in ask(llama, [replace(asked, sample=n) for n in range(6)]):
        reply = json.loads(prefix + completion.text)
        assert completion.finish is Finish.STOP and reply["step"] in range(10) and reply["ok"] == 1


async def test_a_cancelled_call_leaves_the_batch(llama, steps):
    engine = open_engine(llama, concurrency=1)
    endless = asyncio.create_task(engine.complete(request(max_tokens=1500)))
    waiting = asyncio.create_task(engine.complete(request("Next", max_tokens=2)))
    while not steps:
        await asyncio.sleep(0.001)
    endless.cancel()
    assert (await waiting).completion_tokens == 2 and len(steps) < 100
    await engine.close()


async def test_closing_drops_the_calls_in_flight(llama, steps):
    engine = open_engine(llama)
    call = asyncio.create_task(engine.complete(request(max_tokens=1500)))
    while not steps:
        await asyncio.sleep(0.001)
    await engine.close()
    await asyncio.wait([call])
    assert call.cancelled() and asyncio.all_tasks() == {asyncio.current_task()}


async def test_two_models_take_turns(llama, tmp_path):
    policy, teacher = open_engine(llama), open_engine(tiny_model(tmp_path, seed=1))
    await asyncio.gather(policy.complete(request()), teacher.complete(request()))
    slow = asyncio.create_task(policy.complete(request(max_tokens=1500)))
    assert (await teacher.complete(request(max_tokens=5))).completion_tokens == 5
    assert not slow.done()
    await asyncio.gather(policy.close(), teacher.close())


def test_weights_load_once_for_all_stages_and_in_silence(tmp_path, monkeypatch, capfd):
    folder, loads, read = tiny_model(tmp_path, seed=2), [], weights.read_network
    monkeypatch.setattr(weights, "read_network", lambda *args: loads.append(args) or read(*args))
    capfd.readouterr()
    assert ask(folder, [request()]) == ask(folder, [request()])
    assert len(loads) == 1 and capfd.readouterr() == ("", "")
    weights.unload_models()
    ask(folder, [request()])
    assert len(loads) == 2


def test_what_stops_the_model_fails_every_call_with_a_clear_message(llama, tmp_path):
    cut = tiny_model(tmp_path / "cut")
    (cut / "model.safetensors").write_bytes(b"half a file")
    deeper = tiny_model(tmp_path / "deeper")
    config = json.loads((deeper / "config.json").read_text())
    (deeper / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    for folder, settings, message in [
        (cut, {}, "Cannot load the model"),
        (deeper, {}, "lack 9 weights"),
        (llama, {"cache_gb": 1e-9}, "Raise `cache_gb`"),
        (llama, {"device": "cuda:99"}, "device: auto"),
    ]:
        for error in ask(folder, [request(), request("Other")], **settings):
            assert isinstance(error, UserError) and message in str(error)
