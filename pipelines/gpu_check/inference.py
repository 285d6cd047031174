"""Checks of the engines, the embeddings and the search, each against plain code on the CPU."""

import asyncio
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoModelForCausalLM

from corrigo.pipelines.gpu_check.outcome import Skipped, require
from corrigo.pipelines.gpu_check.tiny_models import SUITS_KERNELS, tiny_model
from corrigo.storage.stores.store import open_store
from corrigo.synth.embeddings import Embedder, EmbeddingSettings
from corrigo.synth.engines import choice
from corrigo.synth.engines.chat_template import load_tokenizer, tokens_to_score
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Request, Sampling, Unreachable
from corrigo.synth.engines.settings import ModelSettings
from corrigo.synth.engines.vllm.settings import VllmSettings
from corrigo.synth.neighbours import flat_search, inverted_search, load_faiss
from corrigo.synth.tasks.task import chat

_TEXTS = [f"Tom has {n} apples. " * n + "How many does he have?" for n in range(1, 9)]
# Half precision moves these models' log-probabilities by hundredths, and a wrong context by ones.
_TOLERANCE = 0.25


def local_engine(folder: Path) -> str:
    return _engine(TransformersSettings(model=_model(folder), cache_gb=0.25))


def vllm(folder: Path) -> str:
    settings = VllmSettings(model=_model(folder), gpu_memory_utilization=0.3, start_timeout=600)
    try:
        choice.identify(settings)
    except Unreachable:
        raise Skipped("vLLM is not installed. `make gpu` installs it.") from None
    return _engine(settings)


def embeddings(folder: Path) -> str:
    model = str(tiny_model(folder / "model", "bert"))
    Path(model, "chat_template.jinja").unlink()  # sentence-transformers would apply it.
    found = Embedder(EmbeddingSettings(model=model), open_store(folder / "cache")).encode(_TEXTS)
    network, tokenizer = AutoModel.from_pretrained(model), load_tokenizer(model)
    with torch.no_grad():
        states = [network(torch.tensor([tokenizer.encode(text)]))[0][0] for text in _TEXTS]
    expected = torch.nn.functional.normalize(torch.stack([state.mean(0) for state in states]))
    least = float((found * expected.numpy()).sum(axis=1).min())
    require(least > 0.999, f"A vector has a cosine of {least:.3f} with the right one.")
    return f"{len(_TEXTS)} vectors match those of transformers."


def neighbours(_: Path) -> str:
    if torch.cuda.is_available() and not load_faiss().get_num_gpus():
        raise Skipped("This FAISS is built for CPUs only. `make gpu` installs faiss-gpu.")
    vectors = np.random.default_rng(0).standard_normal((3000, 64), dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    best = -np.sort(-(vectors[:50] @ vectors.T))
    # The second is more neighbours than FAISS gives on a GPU.
    for count in (10, len(vectors)):
        scores, _found = flat_search(vectors[:50], vectors, count)
        require(np.allclose(scores, best[:, :count], atol=1e-2), "An exact search is wrong.")
    _scores, found = inverted_search(vectors, vectors, 2)
    require((found[:, 0] == np.arange(len(vectors))).all(), "A vector did not find itself.")
    return "Exact and inverted searches agree with NumPy."


def _model(folder: Path) -> str:
    return str(tiny_model(folder / "model", initializer_range=0.1, **SUITS_KERNELS))


def _engine(settings: ModelSettings) -> str:
    greedy = Sampling(temperature=0, max_tokens=24)
    asked = [Request(messages=chat(text), sampling=greedy, purpose="check") for text in _TEXTS]
    drawn = [replace(asked[0], sampling=Sampling(max_tokens=24), sample=n) for n in range(4)]
    try:
        replies, scores = asyncio.run(_ask(settings, [*asked, *drawn], asked))
    finally:
        choice.release(settings)
    require(len({reply.text for reply in replies[-len(drawn) :]}) > 1, "All samples are alike.")

    network = AutoModelForCausalLM.from_pretrained(settings.model)
    tokenizer, errors = load_tokenizer(settings.model), []
    for request, reply, score in zip(asked, replies, scores, strict=False):
        ids, given = tokens_to_score(tokenizer, request, _TEXTS[-1])
        with torch.no_grad():
            chances = network(torch.tensor([ids])).logits[0, given - 1 : -1].log_softmax(-1)
        expected = chances[range(len(chances)), ids[given:]].tolist()
        errors += [abs(a - b) for a, b in zip(score.logprobs, expected, strict=True)]
        likeliest = (chances[0] > chances[0].max() - _TOLERANCE).nonzero()[:, 0].tolist()
        # A token may be part of a character, or end the turn.
        starts = [tokenizer.decode([id], skip_special_tokens=True) for id in likeliest]
        starts = [start.rstrip("\ufffd") for start in starts]
        require(reply.text.startswith(tuple(starts)), "A greedy reply starts with the wrong token.")
    error = fmean(errors)
    require(error < _TOLERANCE, f"Log-probabilities are {error:.2f} from those of transformers.")
    return f"{len(replies)} replies. Log-probabilities are {error:.4f} from those of transformers."


async def _ask(
    settings: ModelSettings, written: list[Request], scored: list[Request]
) -> tuple[list[Any], list[Any]]:
    engine = choice.open_engine(settings)
    try:
        replies = await asyncio.gather(*map(engine.complete, written))
        return replies, await asyncio.gather(*(engine.score(r, _TEXTS[-1]) for r in scored))
    finally:
        await engine.close()
