"""The `search` tool, and the words in which it shows what it found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.search.index import terms
from corrigo.synth.tasks.search.passages import SENTENCE_END, Passage
from corrigo.synth.tasks.search.retrievers import Retriever
from corrigo.synth.tasks.trace import Exchange
from corrigo.synth.tools.calls import SEARCH, Call
from corrigo.synth.tools.toolbox import Used

NOTHING = "No passage matches this query."
REPEATED = "ValueError: You have searched for this already. Search for something else, or answer."
MALFORMED = "TypeError: The function takes the words to look for as text, in the argument `query`."
_GAP = " ... "


@dataclass(frozen=True)
class SearchTool:
    retriever: Retriever
    room: int
    """The characters that one output may take."""

    @property
    def declaration(self) -> dict[str, Any]:
        function = {
            "name": SEARCH,
            "description": "Find passages on one person, place or thing.",
            "parameters": {
                "type": "object",
                "properties": {"query": {"type": "string"}},
                "required": ["query"],
            },
        }
        return {"type": "function", "function": function}

    async def run(self, call: Call, earlier: Sequence[Used], problem: Problem) -> str:
        query = call.arguments.get("query")
        if not isinstance(query, str) or not gist(query):
            return MALFORMED
        run = (used for used, output in earlier if used.name == SEARCH and MALFORMED not in output)
        if any(gist(query_of(used)) == gist(query) for used in run):
            return REPEATED
        query = " ".join(query.split())
        return await self.show(await self.retriever.search(query, problem), query)

    async def show(self, found: Sequence[Passage], query: str) -> str:
        return shown(found, query, self.room)


def queries_in(exchange: Exchange) -> list[str]:
    return [query for call in exchange.calls if (query := query_of(call))]


def query_of(call: Call) -> str:
    """Other harnesses give the argument other names, and some take a list of queries."""
    given = call.arguments.get("query", next(iter(call.arguments.values()), ""))
    return " ".join(map(str, given)) if isinstance(given, list) else str(given).strip()


def gist(query: str) -> list[str]:
    """Equal for queries that differ only in case, spacing or punctuation."""
    return re.findall(r"\w+[+#]*", query.casefold())


def shown(passages: Sequence[Passage], query: str, room: int) -> str:
    """A line for each passage. Short ones leave the rest of their share to the long ones."""
    lines = {}
    by_length = sorted(enumerate(passages, 1), key=lambda pair: len(pair[1].text))
    for done, (rank, (title, text)) in enumerate(by_length):
        share = room // (len(passages) - done) - 1
        heading = f"Doc {rank} (Title: {title[:120]}) " if title else f"Doc {rank} (Untitled) "
        lines[rank] = (heading + _excerpt(text, query, share - len(heading)))[:share]
        room -= len(lines[rank]) + 1
    return "\n".join(lines[rank] for rank in sorted(lines)) or NOTHING


def _excerpt(text: str, query: str, room: int) -> str:
    """The first sentence, which says what the passage is about, and those most like the query."""
    if len(text) <= room:
        return text
    sentences = [sentence for sentence in SENTENCE_END.split(text) if sentence]
    if len(sentences[0]) + len(_GAP) > room:
        return text[: max(room - len(_GAP), 0)] + _GAP.rstrip()
    wanted = {*terms(query)} - {*terms(sentences[0])}
    matches = [len(wanted & {*terms(sentence)}) for sentence in sentences]
    kept, left = [], room
    for at in sorted(range(len(sentences)), key=lambda at: (at > 0, -matches[at])):
        if (size := len(sentences[at]) + len(_GAP)) <= left:
            kept.append(at)
            left -= size
    parts = (f"{_GAP if at and at - 1 not in kept else ' '}{sentences[at]}" for at in sorted(kept))
    return "".join(parts).strip()
