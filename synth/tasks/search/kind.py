"""The `search` kind: a short answer, to be found by searching passages."""

from collections.abc import Sequence
from functools import cached_property

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.qa import ShortAnswers
from corrigo.synth.tasks.search.curation import CURATION
from corrigo.synth.tasks.search.easier import first_hops, rivals_in
from corrigo.synth.tasks.search.passages import CARRIED, SUPPORT, supporting
from corrigo.synth.tasks.search.retrievers import Retriever, open_retriever
from corrigo.synth.tasks.search.settings import PassageSettings
from corrigo.synth.tasks.search.tool import SearchTool
from corrigo.synth.tools.toolbox import Tool


class Search(ShortAnswers):
    instruction = (
        "Search for each fact that you need. Then give only the short answer, in <answer> tags."
    )
    optional = (*ShortAnswers.optional, *CARRIED, *SUPPORT, "question_decomposition")
    by_turn = True
    curation = CURATION

    @cached_property
    def retriever(self) -> Retriever:
        return open_retriever(self.task.passages or PassageSettings(), self.journal)

    def check(self) -> str | None:
        return super().check() or self.retriever.check()

    def tools(self) -> Sequence[Tool]:
        assert self.task.tools is not None
        return [SearchTool(self.retriever, self.task.tools.output_characters)]

    async def rivals(self, problem: Problem) -> Sequence[str] | None:
        if await super().rivals(problem) is None:
            return None
        found = await self.retriever.search(problem.question, problem)
        return rivals_in(problem, [*supporting(problem), *found])

    def known_facts(self, problem: Problem) -> Sequence[str]:
        return first_hops(problem)
