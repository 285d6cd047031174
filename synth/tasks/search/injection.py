"""AEGIS's injection: spoil one turn of a right trace, so that the failure has an exact label.

It shares no rule with the locator, which is measured on what it makes.
"""

import random
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.locator import Finding
from corrigo.synth.tasks.search.names import names_in
from corrigo.synth.tasks.search.passages import carried_by
from corrigo.synth.tasks.search.tool import gist, queries_in
from corrigo.synth.tasks.trace import Exchange

Run = Callable[[Sequence[Exchange], str], Awaitable[Exchange]]
"""Runs the calls in a turn's words, after the turns before it."""

_NUMBER = re.compile(r"\d+")
_LABELS = re.compile(r"Doc \d+ ?|\(Title: |^Observation ?\d*:|</?\w+>", re.MULTILINE)
_OPPOSITES = {"yes": "no", "no": "yes"}
_WAYS = {
    "answer too soon": ("early_answer", "I replied before I had found what is asked."),
    "other answer": ("ignored_evidence", "That is not what the results show."),
    "invented answer": ("invented_information", "None of the results says that."),
    "repeated query": ("repeated_query", "I had already searched for that."),
    "malformed call": ("failed_call", "That call was malformed, so it found nothing."),
    "vague query": ("poor_query", "That query does not name what I am looking for."),
    "other name in the query": ("poor_query", "That is not the name that I need to look up."),
    "invented name in the query": ("invented_information", "I have not seen that name anywhere."),
}


@dataclass(frozen=True)
class Spoiler:
    problem: Problem
    trace: Sequence[Exchange]
    answer: str
    """As the last turn writes it."""
    rng: random.Random
    run: Run | None = None
    """Without it, no new query is tried: a result is never made up."""

    async def versions(self) -> AsyncIterator[tuple[list[Exchange], Finding]]:
        """One for each way that this trace can be spoilt, in random order."""
        *searches, last = self.trace
        asked = [tuple(gist(query)) for exchange in searches for query in queries_in(exchange)]
        is_clean = len({*asked}) == len(asked) and not any(e.failed for e in searches)
        # The label is exact only if nothing before the spoilt turn is wrong.
        if not (asked and is_clean and self.answer and self.answer in last.said):
            return
        for way in self.rng.sample([*_WAYS], len(_WAYS)):
            if made := await self._spoilt(way):
                (error_type, explanation), (trace, turn) = _WAYS[way], made
                yield (
                    trace,
                    Finding(
                        step=turn,
                        confidence=1.0,
                        explanation=explanation,
                        error_type=error_type,
                        description=way.capitalize(),
                        evidence={"kind": way},
                    ),
                )

    async def _spoilt(self, way: str) -> tuple[list[Exchange], int] | None:
        *searches, last = self.trace
        if way in ("other answer", "invented answer"):
            wrong = self._other_answer(searches) if way == "other answer" else self._invented()
            said = wrong and _swapped(last.said, self.answer, wrong)
            return ([*searches, Exchange(said)], len(searches)) if said else None
        # What comes after the answer's arrival no longer decides the outcome.
        arrival = next((at for at, e in enumerate(searches) if _has(e.output, self.answer)), None)
        if arrival is None or self._is_choice():
            arrival = len(searches) - 1
        earliest = {"answer too soon": arrival, "repeated query": min(arrival, 1)}.get(way, 0)
        turn = self.rng.randint(earliest, arrival)
        trace = searches[:turn]
        if way != "answer too soon":
            if (new := await self._spoilt_search(way, turn)) is None:
                return None
            trace.append(new)
        if not (wrong := self._other_answer(trace)):
            return None
        # The rest of the last turn may speak of what this trace never finds.
        line = last.said[last.said.rfind("\n", 0, last.said.rindex(self.answer)) + 1 :]
        return [*trace, Exchange(_swapped(line, self.answer, wrong))], turn

    async def _spoilt_search(self, way: str, turn: int) -> Exchange | None:
        before, exchange = self.trace[:turn], self.trace[turn]
        if way == "repeated query":
            if not before:
                return None
            return await self.run(before, before[-1].said) if self.run else before[-1]
        if self.run is None or len(exchange.calls) != 1 or not queries_in(exchange):
            return None
        (query,), (call,) = queries_in(exchange), exchange.calls
        names = [name for name in _names(f"For {query}") if name in call.text]
        if way == "malformed call":
            spoilt = call.text.replace('"query"', '"q"') if call.native else None
            said = exchange.reasoning + (spoilt or call.text.replace(query, "", 1))
        elif not names:
            return None
        elif way == "vague query":
            bare = " ".join(re.sub("|".join(map(re.escape, names)), "", query).split())
            said = exchange.reasoning + call.text.replace(query, bare, 1)
        else:
            others = self._seen(before) if way == "other name in the query" else self._unseen()
            if not (others := [name for name in others if not _has(query, name)]):
                return None
            said = exchange.said.replace(max(names, key=len), self.rng.choice(others))
        new = await self.run(before, said)
        is_harmless = new.output == exchange.output or _has(new.output, self.answer)
        return None if is_harmless or new.failed != (way == "malformed call") else new

    def _is_choice(self) -> bool:
        return self.answer.lower() in _OPPOSITES or _has(self.problem.question, self.answer)

    def _other_answer(self, searches: Sequence[Exchange]) -> str | None:
        """Something like the answer, from the latest result that has any, or from the question."""
        if self.answer.lower() in _OPPOSITES:
            return _OPPOSITES[self.answer.lower()]
        texts = [] if self._is_choice() else [e.output for e in searches[::-1] if not e.failed]
        for text in (*texts, self.problem.question):
            is_number = self.answer[0].isdigit()
            found = _NUMBER.findall(_LABELS.sub("", text)) if is_number else _names(text)
            if others := [one for one in found if {*gist(one)}.isdisjoint(gist(self.answer))]:
                return self.rng.choice(others)
        return None

    def _invented(self) -> str | None:
        if number := _NUMBER.search(self.answer):
            shifted = int(number[0][:20]) + self.rng.randint(1, 9)
            wrong = self.answer.replace(number[0], str(shifted))
            return None if any(wrong in exchange.output for exchange in self.trace) else wrong
        names = [] if self._is_choice() else self._unseen()
        return self.rng.choice(names) if names else None

    def _seen(self, before: Sequence[Exchange]) -> list[str]:
        return [name for e in before for name in _names(e.output) if not _has(self.answer, name)]

    def _unseen(self) -> list[str]:
        """Names from the problem's other passages, or else two names' halves put together."""
        seen = " ".join([self.problem.question, *(e.said + e.output for e in self.trace)])
        names = [name for passage in carried_by(self.problem) for name in _names(passage.text)]
        long = [word for name in _names(seen) for word in name.split() if word[5:].isalpha()]
        blends = [one[:3] + other[3:] for one, other in pairwise(long)]
        return [name for name in names or blends if not _has(seen, name)]


def _names(text: str) -> list[str]:
    lines = _LABELS.sub("\n", text).splitlines()
    return [name for line in lines for name in names_in(line) if name[3:]]


def _has(text: str, phrase: str) -> bool:
    return f" {' '.join(gist(phrase))} " in f" {' '.join(gist(text))} "


def _swapped(text: str, old: str, new: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _: new, text, flags=re.IGNORECASE)
