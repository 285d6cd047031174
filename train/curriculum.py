"""Cog-DRIFT's curriculum: each problem climbs its ladder by accuracy alone, and never descends."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Rung:
    format: str
    prompt: str
    answer: str
    problem_json: str | None = None
    """On the open rung, what the reward needs besides the gold."""


@dataclass(frozen=True, slots=True)
class Ladder:
    problem_id: str
    rungs: tuple[Rung, ...]
    """From the easiest to the open form."""
    start: int
    history: str | None = None
    """Of a recovery prompt, as JSON: the segments up to a failed call's error."""


class Curriculum:
    def __init__(self, ladders: Iterable[Ladder], promote_at: float, promote_after: int) -> None:
        self._ladders = {ladder.problem_id: ladder for ladder in ladders}
        self._promote_at, self._promote_after = promote_at, promote_after
        # For each problem: its rung, and the successes and decided rollouts there since it was last
        # judged.
        self._places = {key: (ladder.start, 0, 0) for key, ladder in self._ladders.items()}
        self._counts = self._count()

    def rung(self, problem_id: str) -> Rung:
        return self._ladders[problem_id].rungs[self._places[problem_id][0]]

    def record(self, rollouts: Iterable[tuple[str, bool | None]]) -> None:
        """Take one step's outcomes. A problem moves up at most one rung. None is undecided."""
        seen = set()
        for problem_id, correct in rollouts:
            if correct is not None:
                rung, successes, decided = self._places[problem_id]
                self._places[problem_id] = rung, successes + correct, decided + 1
                seen.add(problem_id)
        for problem_id in seen:
            rung, successes, decided = self._places[problem_id]
            if decided >= self._promote_after:
                has_room = rung + 1 < len(self._ladders[problem_id].rungs)
                earned = successes / decided >= self._promote_at
                self._counts[self.rung(problem_id).format] -= 1
                self._places[problem_id] = rung + (earned and has_room), 0, 0
                self._counts[self.rung(problem_id).format] += 1

    def counts(self) -> dict[str, int]:
        """The problems on each format of rung, empty ones included."""
        return dict(self._counts)

    def state(self) -> dict[str, tuple[int, int, int]]:
        return dict(self._places)

    def restore(self, state: Mapping[str, Any]) -> None:
        self._places = {key: tuple(state[key]) for key in self._ladders}
        self._counts = self._count()

    def _count(self) -> Counter[str]:
        formats = (rung.format for ladder in self._ladders.values() for rung in ladder.rungs)
        counts = Counter(dict.fromkeys(formats, 0))
        counts.update(self.rung(problem_id).format for problem_id in self._ladders)
        return counts
