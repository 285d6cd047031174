"""Wrong answers made by rule: the gold's own form, with one of its numbers changed."""

import functools
import random
import re

from corrigo.synth.reformulation.forms import Form, form_of

_FACTORS = (2, 3, 4, 5, 10)
_ABSTRACT = re.compile(r"\\[A-Za-z(\[]|[=^]|\$[A-Za-z(]|\b(?:negative|integers?|real numbers?)\b")


def may_be_negative(question: str) -> bool:
    """Whether it is mathematics in symbols, and not a story about amounts."""
    return bool(_ABSTRACT.search(question))


def perturbations(
    gold: Form, count: int, rng: random.Random, *, signed: bool = False
) -> tuple[list[Form], list[Form]]:
    """Up to `count` answers with a smaller number, and as many with a larger one.

    All differ in the same place. If each differed somewhere else, the gold would be the one option
    that has most in common with the rest.
    """
    places = [i for i, text in enumerate(gold.texts[:-1]) if not text.endswith(("^", "^{"))]
    if not gold.numbers:
        return [], []
    place = rng.choice(places or range(len(gold.numbers)))
    whole = int(gold.numbers[place].replace(".", ""))
    smaller: list[Form] = []
    larger: list[Form] = []
    for value in _neighbours(whole, count, rng):
        side = smaller if value < whole else larger
        # Zero is a poor distractor, taken only where little else lies below the gold.
        wanted = len(side) < count and (value or (len(gold.numbers) == 1 and whole < count))
        if wanted and (other := _changed(gold, place, value)):
            side.append(other)
    if signed and str(gold).isdecimal():
        # Without these, a gold such as 1 would nearly always be the smallest option.
        smaller += [form_of(str(-n)) for n in range(1, 1 + count - len(smaller))]
    return smaller, larger


@functools.lru_cache(maxsize=4096)
def _changed(gold: Form, place: int, digits: int) -> Form | None:
    """The gold with these digits in one place, unless that would look unlike an answer."""
    written = gold.numbers[place]
    number = _written_like(written, digits)
    other = gold.with_number(place, number)
    padded = "." in number and number.endswith("0") and not written.endswith("0")
    return other if other != gold and not padded and other.oddities <= gold.oddities else None


def _neighbours(value: int, count: int, rng: random.Random) -> list[int]:
    """Numbers around a value in random order, on a grid that the value is on too."""
    grids = [
        m * 10**p for p in range(len(str(value))) for m in (1, 2, 5) if value % (m * 10**p) == 0
    ]
    step = rng.choice([grids[-1], *grids[-4:]]) if value else 1
    reach = max(count + 1, min(3 * count, value // step // 2))
    near = [value + step * k for k in range(-reach, reach + 1)]
    if rng.random() < 0.3:
        near += [value * k for k in _FACTORS] + [value // k for k in _FACTORS if value % k == 0]
    rng.shuffle(near)
    # For forms that refuse many numbers, as a fraction does those that share a factor.
    far = [value + step * k for k in range(reach + 1, 4 * reach)]
    return [n for n in dict.fromkeys(near + far) if n >= 0 and n != value]


def _written_like(model: str, value: int) -> str:
    """Digits with the model's decimal point and leading zeros."""
    before, point, after = model.partition(".")
    if not point:
        return str(value).zfill(len(model) if model.startswith("0") else 1)
    digits = str(value).zfill(len(after) + bool(before))
    return f"{digits[: -len(after)]}.{digits[-len(after) :]}"
