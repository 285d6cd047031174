"""Sample the model that is being trained, from tokens to tokens: in the local engine or in vLLM."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from threading import Event
from typing import Any, TypeVar

import torch
from accelerate.utils import gather_object

from corrigo.synth.engines.local.attention import IMPLEMENTATION
from corrigo.synth.engines.local.batch import ContinuousBatch
from corrigo.synth.engines.local.fallback import GenerateBatch
from corrigo.synth.engines.local.machine import free_memory
from corrigo.synth.engines.local.pages import pages_for
from corrigo.synth.engines.local.rows import Row
from corrigo.synth.engines.local.weights import Model
from corrigo.train.fitting.transcript import Draw, Token

Sampler = Callable[[Sequence[Draw]], list[list[Token]]]
_T = TypeVar("_T")
_Asked = tuple[Draw, "asyncio.Future[list[Token]]"]
_SHARE_FOR_CACHE = 0.4


@contextmanager
def local_sampler(model: Model, width: int) -> Iterator[Sampler]:
    """Its cache lasts while the weights do, so a prompt is read once for all its group's turns."""
    network, batch = model.network, _batch(model, width)

    def sample(draws: Sequence[Draw]) -> list[list[Token]]:
        rows = [Row(d.request, model.vocabulary, model.context, tokens=d.tokens) for d in draws]
        for row in (running := list(rows)):
            batch.add(row)
        while running:
            batch.step()
            for row in [row for row in running if row.outcome]:
                batch.remove(row)
                running.remove(row)
        return [[Token(id) for id in row.sampled] for row in rows]

    own, training = network.config._attn_implementation, network.training
    network.eval().set_attn_implementation(IMPLEMENTATION if model.page_bytes else own)
    try:
        with torch.no_grad():
            yield sample
    finally:
        network.train(training).set_attn_implementation(own)


def _batch(model: Model, width: int) -> ContinuousBatch | GenerateBatch:
    if model.page_bytes is None:
        return GenerateBatch(model, width, Event())
    pages = int(_SHARE_FOR_CACHE * free_memory(model.network.device) / model.page_bytes)
    return ContinuousBatch(model, width, max(pages, pages_for(model.context)))


@contextmanager
def vllm_sampler(generation: Any) -> Iterator[Sampler]:
    """`generation` is TRL's `VLLMGeneration`, which takes one length and one set of stops."""

    def sample(draws: Sequence[Draw]) -> list[list[Token]]:
        asked = [draw.request.sampling for draw in draws]
        generation.generation_kwargs |= {
            "max_tokens": max((sampling.max_tokens for sampling in asked), default=1),
            "stop": sorted({stop for sampling in asked for stop in sampling.stop}),
        }
        prompts = [draw.tokens for draw in draws]
        _, ids, logprobs, *_ = generation.generate(prompts, images=None, num_generations=1)
        return [
            [Token(id, logprob=top[0]) for id, top in zip(*reply, strict=True)]
            for reply in zip(ids, logprobs or (), strict=True)
        ]

    yield sample


class Rounds:
    """A round starts when every episode has asked for more or has ended.

    Ranks that share a vLLM must call it together, so each takes part until none has more to ask.
    """

    def __init__(self, sample: Sampler) -> None:
        self._sample = sample
        self._news: asyncio.Queue[_Asked | None] = asyncio.Queue()

    async def draw(self, draw: Draw) -> list[Token]:
        reply: asyncio.Future[list[Token]] = asyncio.get_running_loop().create_future()
        self._news.put_nowait((draw, reply))
        return await reply

    async def run(self, episodes: Sequence[Coroutine[Any, Any, _T]]) -> list[_T]:
        tasks = [asyncio.create_task(episode) for episode in episodes]
        for task in tasks:
            task.add_done_callback(lambda _: self._news.put_nowait(None))
        running = len(tasks)
        while True:
            asked = [news for _ in range(running) if (news := await self._news.get())]
            if not any(gather_object([running := len(asked)])):
                return list(await asyncio.gather(*tasks))
            replies = self._sample([draw for draw, _ in asked])
            for (_, reply), tokens in zip(asked, replies, strict=True):
                reply.set_result(tokens)
