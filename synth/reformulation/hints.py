"""Hints: the start of the reference, short of its answer (GHPO, SEELE)."""

import math
import re

from corrigo.storage.records.problems import Problem
from corrigo.synth.numerals import numbers
from corrigo.synth.reformulation.forms import form_of
from corrigo.synth.steps import split_steps

_MOST_LENGTHS = 4


def hints_for(problem: Problem) -> list[str]:
    """Ever longer prefixes of the reference, in whole steps. None of them states the answer."""
    steps = split_steps(re.sub(r"<<[^<>]*>>", "", problem.reference or ""))
    safe = next((i for i, step in enumerate(steps) if _gives_away(step, problem)), len(steps) - 1)
    lengths = {math.ceil(safe * part / _MOST_LENGTHS) for part in range(1, _MOST_LENGTHS + 1)}
    return ["".join(steps[:length]).strip() for length in sorted(lengths) if length > 0]


def _gives_away(step: str, problem: Problem) -> bool:
    gold = form_of(problem.answer)
    if r"\boxed" in step or "####" in step:
        return True
    if any(n.value == gold.value for side in step.split("=")[1:] for n in numbers(side)[:1]):
        return True
    if gold.value is not None and len(gold.numbers) == 1:
        # A number that the question gives is no leak.
        values = {number.value for number in numbers(step)}
        given = {number.value for number in numbers(problem.question)}
        return bool({gold.value, abs(gold.value)} & values - given)
    return str(gold).replace(" ", "").lower() in str(form_of(step)).replace(" ", "").lower()
