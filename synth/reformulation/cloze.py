"""Cloze: the answer with half to four fifths of its digits blanked."""

import math
import random
from dataclasses import dataclass

from corrigo.synth.reformulation.forms import Form, form_of

PLAIN_BLANK = "_"
# In LaTeX an underscore would start a subscript.
LATEX_BLANK = r"{\square}"


@dataclass(frozen=True)
class Cloze:
    pattern: str
    blank: str
    chance: float


def make_cloze(gold: str, seed: str) -> Cloze | None:
    """None for an answer with fewer than two digits, which leaves nothing to show."""
    form, rng = form_of(gold), random.Random(f"{seed}/cloze")
    digits = [
        (i, j) for i, number in enumerate(form.numbers) for j, c in enumerate(number) if c != "."
    ]
    if len(digits) < 2:
        return None
    hidden = set(rng.sample(digits, rng.randint(math.ceil(len(digits) / 2), len(digits) * 4 // 5)))
    blank = LATEX_BLANK if set(str(form)) & set("\\^_{") else PLAIN_BLANK
    numbers = tuple(
        "".join(blank if (i, j) in hidden else c for j, c in enumerate(number))
        for i, number in enumerate(form.numbers)
    )
    # A number does not start with a zero, so a first digit is one of nine.
    chance = math.prod(
        1 / 9 if j == 0 and form.numbers[i][0] != "0" else 1 / 10 for i, j in sorted(hidden)
    )
    return Cloze(str(Form(form.texts, numbers)), blank, chance)
