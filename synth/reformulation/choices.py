"""Multiple choice: distractors that are plausible, proved wrong, and no clue to the gold."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from corrigo.storage.records.segments import Origin
from corrigo.synth.reformulation.forms import Form, form_of
from corrigo.synth.reformulation.gates import confusable_options
from corrigo.synth.reformulation.option_bias import draw_fairly
from corrigo.synth.reformulation.perturbation import perturbations
from corrigo.synth.verifier import Verifier

_SETS_PER_OPTION = 12
_REDRAWS = 6
_MERIT = {Origin.POLICY: 2.0, Origin.TEACHER: 1.0}
_PLAIN_NUMBER = re.compile(
    r"-?(?:\\?\$)?-?#(?: ?\\?%| ?\^\{?\\circ\}?"
    r"| ?\\(?:text|mbox)\{[^{}]*\}(?:\^\d)?|(?: [a-z]{2,})+)?"
)


@dataclass(frozen=True)
class Choices:
    options: tuple[str, ...]
    origins: tuple[str, ...]
    """For each option: `gold`, or where the distractor came from."""


async def make_choices(
    verifier: Verifier,
    gold: str,
    offered: Mapping[str, Origin],
    count: int,
    seed: str,
    *,
    signed: bool = False,
) -> Choices | None:
    """`offered` are models' wrong answers, best first. None if too few distractors can be had.

    If `signed`, a small whole number may get negative distractors.
    """
    rng, form = random.Random(f"{seed}/{count}"), form_of(gold)
    if not await verifier.aequal(gold, str(form)):
        return None
    origins: dict[Form, Origin] = {}
    for answer, origin in offered.items():
        if (styled := in_style_of(form, answer)) and styled != form:
            origins.setdefault(styled, origin)
    sets = [
        _propose(form, list(origins), count, rng, signed) for _ in range(_SETS_PER_OPTION * count)
    ]
    unproved: set[str] = set()
    for _ in range(_REDRAWS):
        sets = [s for s in sets if len(s) == count and unproved.isdisjoint(map(str, s))]
        if not sets:
            break
        merits = [sum(_MERIT[origins[o]] for o in options if o in origins) for options in sets]
        options = sets[draw_fairly(sets, merits, rng)]
        confusable = await confusable_options(verifier, [gold, *map(str, options[1:])])
        if not confusable:
            rng.shuffle(options)
            return Choices(
                tuple(map(str, options)),
                tuple("gold" if o == form else origins.get(o, Origin.TEMPLATE) for o in options),
            )
        unproved.update(confusable)
    return None


def in_style_of(gold: Form, answer: str) -> Form | None:
    """A model's answer as the gold's writer would have put it, or None if it would stand out."""
    form = form_of(answer)
    if _is_plain_number(gold):
        if not _is_plain_number(form) or form.value is None or gold.value is None:
            return None
        places = len(gold.numbers[0].partition(".")[2])
        scaled = abs(form.value) * 10**places
        if scaled.denominator > 1 or not scaled or (form.value < 0) != (gold.value < 0):
            return None
        whole, rest = divmod(int(scaled), 10**places)
        return gold.with_number(0, f"{whole}.{rest:0{places}}" if places else str(whole))
    if _outline(form) == _outline(gold):
        return Form(gold.texts, form.numbers) if form.oddities <= gold.oddities else None
    if words := re.fullmatch(r"(?:\\text\{)?([^\W\d_][a-zA-Z ]{2,30})\}?", str(form)):
        wrapped = re.fullmatch(r"(\\text\{)?[^\W\d_][a-zA-Z ]{2,30}(\})?", str(gold))
        if wrapped:
            cased = str.capitalize if wrapped[0].removeprefix(r"\text{")[0].isupper() else str.lower
            return form_of(f"{wrapped[1] or ''}{cased(words[1])}{wrapped[2] or ''}")
        return None
    return form if gold.value is None and _marks(form) == _marks(gold) else None


def _is_plain_number(form: Form) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch("#".join(form.texts)))


def _outline(form: Form) -> list[str]:
    return [text.replace(" ", "") for text in form.texts]


def _marks(form: Form) -> set[str]:
    """The commands, variables and brackets that give an expression its look."""
    return set(re.findall(r"\\[a-zA-Z]+|[a-zA-Z=,(\[]", str(form)))


def _propose(
    gold: Form, offered: Sequence[Form], count: int, rng: random.Random, signed: bool
) -> list[Form]:
    """The gold, then some of the offered answers, then perturbations to make up the number."""
    share = rng.choice((1.0, 1.0, 0.5, 0.0))
    options = [gold, *(form for form in offered if rng.random() < share)][:count]
    smaller, larger = perturbations(gold, count - 1, rng, signed=signed)
    below = rng.randint(0, count - len(options))
    return list(dict.fromkeys([*options, *smaller[:below], *larger, *smaller]))[:count]
