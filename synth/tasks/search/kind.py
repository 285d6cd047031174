"""The `search` kind: a short answer, to be found by searching passages."""

import random
from collections.abc import AsyncIterator, Sequence
from functools import cached_property

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.locator import Finding
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import Rollout
from corrigo.synth.tasks.qa import ShortAnswers
from corrigo.synth.tasks.search.condensing import Condensed
from corrigo.synth.tasks.search.curation import CURATION
from corrigo.synth.tasks.search.easier import first_hops, rivals_in
from corrigo.synth.tasks.search.evidence import Evidence
from corrigo.synth.tasks.search.gates import (
    SearchCase,
    early_fact,
    grounded,
    real_results,
    unsupported_answer,
)
from corrigo.synth.tasks.search.injection import Spoiler
from corrigo.synth.tasks.search.locator import ERROR_TYPES, LOCATOR
from corrigo.synth.tasks.search.passages import CARRIED, SUPPORT, supporting
from corrigo.synth.tasks.search.retrievers import Retriever, open_retriever
from corrigo.synth.tasks.search.settings import PassageSettings
from corrigo.synth.tasks.search.tool import SearchTool
from corrigo.synth.tasks.trace import Episode, Exchange
from corrigo.synth.tools.toolbox import Tool


class Search(ShortAnswers):
    instruction = (
        "Search for each fact that you need. Then reply in this exact format:\n"
        "Answer: <a few words>"
    )
    optional = (*ShortAnswers.optional, *CARRIED, *SUPPORT, "question_decomposition")
    by_turn = True
    curation = CURATION
    error_types = {**ShortAnswers.error_types, **ERROR_TYPES}
    case = SearchCase
    locators = (LOCATOR,)
    gates = {"grounded": grounded, "results": real_results}
    flags = {
        **ShortAnswers.flags,
        "unsupported_answer": unsupported_answer,
        "early_fact": early_fact,
    }

    @cached_property
    def retriever(self) -> Retriever:
        return open_retriever(self.task.passages or PassageSettings(), self.journal)

    def check(self) -> str | None:
        return super().check() or self.retriever.check()

    def tools(self) -> Sequence[Tool]:
        assert self.task.tools is not None
        return [SearchTool(self.retriever, self.task.tools.output_characters)]

    def offered(self, kit: Kit | None = None) -> Sequence[Tool]:
        tools = super().offered(kit)
        if not (kit and self.task.passages and self.task.passages.condense):
            return tools
        return [
            Condensed(t.retriever, t.room, kit) if isinstance(t, SearchTool) else t for t in tools
        ]

    def steps(self, episode: Episode) -> tuple[str, ...]:
        return super().steps(episode) if episode.turns else (episode.response,)

    async def spoilt(
        self, kit: Kit, problem: Problem, attempt: Attempt, rng: random.Random
    ) -> AsyncIterator[tuple[Sequence[Exchange], Finding]]:
        is_live = kit.policy is not None and attempt.source is None
        run = Rollout(kit, kit.continuation(attempt, "", 0), problem).run if is_live else None
        trace = Evidence.of(problem, attempt).trace
        async for version in Spoiler(problem, trace, attempt.answer or "", rng, run).versions():
            yield version

    async def rivals(self, problem: Problem) -> Sequence[str] | None:
        if await super().rivals(problem) is None:
            return None
        found = await self.retriever.search(problem.question, problem)
        return rivals_in(problem, [*supporting(problem), *found])

    def known_facts(self, problem: Problem) -> Sequence[str]:
        return first_hops(problem)
