"""Doubts about what passed for right, and the one that holds for any kind: a guessed option."""

import re
from dataclasses import dataclass
from math import comb

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.options import options_in

MIN_AGREEING = 3
_SIGNIFICANT = 0.05
_LETTER = re.compile(r"\(?([A-J])\)?")


@dataclass(frozen=True, kw_only=True)
class Dissent:
    """An attempt whose answer is not the gold."""

    id: str
    answer: str
    response: str
    faulted: bool
    """Whether a locator that does not lean on the gold or the reference found an error in it."""


@dataclass(frozen=True)
class Doubt:
    reason: str
    match_id: str | None = None
    score: float | None = None


def doubt_choice(problem: Problem, attempt: Attempt, successes: int, samples: int) -> Doubt | None:
    """Whether the samples that pick the right option are no more than guessing would give."""
    options = count_options(problem.question, problem.answer)
    if options is None or successes == samples:
        return None
    ways = sum(
        comb(samples, right) * (options - 1) ** (samples - right)
        for right in range(successes, samples + 1)
    )
    if (chance := ways / options**samples) <= _SIGNIFICANT:
        return None
    reason = f"Only {successes} of {samples} samples pick the right option, as guessing might."
    return Doubt(reason, score=round(chance, 3))


def count_options(question: str, gold: str) -> int | None:
    """For a question that is answered by a letter, how many there are to choose from."""
    letter = _LETTER.fullmatch(gold.strip())
    options = options_in(question) if letter else {}
    return len(options) if letter and letter[1] in options else None
