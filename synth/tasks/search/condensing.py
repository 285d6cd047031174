"""As in SimpleDeepSearcher, a second model cuts a search's results down to what matters."""

from collections.abc import Sequence
from dataclasses import dataclass

from corrigo.storage import spans
from corrigo.storage.errors import UserError
from corrigo.storage.records.problems import Problem
from corrigo.synth.engines.protocol import Finish, Request, Sampling
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.search.evidence import names_and_numbers, unseen
from corrigo.synth.tasks.search.passages import Passage
from corrigo.synth.tasks.search.tool import SearchTool, shown
from corrigo.synth.tasks.task import chat

_PROMPT = "search_condense"
_MOST_READ = 24_000


@dataclass(frozen=True)
class Condensed(SearchTool):
    kit: Kit

    def fingerprint(self, problem: Problem) -> object:
        return [self.kit.teacher and self.kit.teacher.model, self.kit.prompts.sources(_PROMPT)]

    async def show(self, found: Sequence[Passage], query: str) -> str:
        """The teacher sees only the query, so it cannot lead the policy to the answer."""
        if self.kit.teacher is None:
            raise UserError("task.passages.condense needs a teacher, and none runs here.")
        plain, whole = await super().show(found, query), shown(found, query, _MOST_READ)
        if not found:
            return plain
        request = Request(
            messages=chat(self.kit.prompts.render(_PROMPT, query=query, passages=whole)),
            sampling=Sampling(temperature=0, max_tokens=max(self.room // 4, 64)),
            purpose="condense",
        )
        reply = await self.kit.teacher.complete(request)
        summary = " ".join(spans.said(reply.text).split())
        # What it adds from its own memory would pass for retrieved.
        adds = unseen(names_and_numbers(summary), f"{query}\n{whole}")
        if adds or reply.finish is Finish.LENGTH or not 0 < len(summary) < len(plain):
            return plain
        return shown([Passage("", summary)], query, self.room)
