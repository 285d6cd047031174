"""Checks on a variant, whoever made it."""

import asyncio
import re
from collections.abc import Sequence
from itertools import combinations

from corrigo.synth.reformulation.forms import form_of
from corrigo.synth.verifier import Verifier


async def confusable_options(verifier: Verifier, options: Sequence[str]) -> list[str]:
    """The options that the verifier cannot prove unequal to an earlier one."""
    pairs = list(combinations(options, 2))
    same = await asyncio.gather(*(verifier.aequal(first, second) for first, second in pairs))
    return [second for (_, second), equal in zip(pairs, same, strict=True) if equal is not False]


async def choice_fault(verifier: Verifier, gold: str, options: Sequence[str]) -> str | None:
    if confusable := await confusable_options(verifier, options):
        return f"the option {confusable[0]} may equal another"
    right = await asyncio.gather(*(verifier.aequal(gold, option) for option in options))
    return None if right.count(True) == 1 else f"{right.count(True)} options equal the gold"


def cloze_fault(gold: str, pattern: str, blank: str) -> str | None:
    if blank not in pattern:
        return "nothing is blanked"
    fitting = re.compile(
        r"\d".join(re.escape(part) for part in pattern.replace(" ", "").split(blank))
    )
    if not any(fitting.fullmatch(text.replace(" ", "")) for text in (gold, str(form_of(gold)))):
        return f"{pattern} does not fit the gold {gold}"
    return None
