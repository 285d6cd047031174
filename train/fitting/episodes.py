"""One step's episodes, run by the loop that builds run. Their requests are sampled in rounds."""

import asyncio
from collections.abc import Coroutine, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from accelerate.utils import gather_object

from corrigo.storage.records.problems import Problem
from corrigo.synth.engines.protocol import Request, RequestFailed
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import Rollout
from corrigo.synth.tasks.trace import Episode, Exchange
from corrigo.train.fitting.samplers import Sampler
from corrigo.train.fitting.transcript import Draw, Token

_T = TypeVar("_T")
_Asked = tuple[Draw, "asyncio.Future[list[Token]]"]


async def play(
    kit: Kit, problem: Problem, request: Request, history: Sequence[Exchange], calls: int
) -> Episode | RequestFailed:
    """An episode that goes on from `history`, with so many `calls` more, or why it was lost."""
    assert kit.task.tools is not None
    calls += sum(len(exchange.calls) for exchange in history)
    tools = kit.task.tools.model_copy(update={"max_calls": calls})
    rollout = Rollout(
        replace(kit, task=kit.task.model_copy(update={"tools": tools})), request, problem
    )
    try:
        return rollout.episode(await rollout.finish(history))
    except RequestFailed as failure:
        return failure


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
