"""Tell a slip that stands from one that the text itself takes back."""

import re
from bisect import bisect_left
from fractions import Fraction

from corrigo.synth.numerals import numbers
from corrigo.synth.tasks.maths.equations.reader import Equation, equations
from corrigo.synth.tasks.maths.equations.trees import leaves

_RETRACTS = re.compile(
    r"""\b(?:
      (?:wait|hold\ on|actually|sorry|hmm+)[,.!:—…] | but\ wait | oops | whoops | correction:
    | (?<=[.!?,—\n]\ )no[,.!] | (?<=\n)no[,.!] | scratch\ that | I\ meant? | miscalculat
    | (?:'s|’s|is|was|seems|looks)\ (?:wrong|incorrect|off|an?\ (?:mistake|error|slip)
        | not\ (?:right|correct))
    | (?:isn|wasn|can)['’]t\ (?:be\ )?(?:right|correct)
    | (?:my|made\ an?(?:\ \w+)?)\ (?:mistake|error|slip)
    | let\ me\ (?:re-?(?:check|calculate|compute|do)|correct|fix)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_CONTRASTS = re.compile(r"\b(?:but|should|rather|really|in fact)\b", re.IGNORECASE)
# Within about a sentence, such words are about the slip.
_NEAR = 120


def standing_slips(text: str) -> list[Equation]:
    """The false equations that the text never takes back.

    It takes one back by making the same calculation again, rightly. Or it says that it was wrong,
    at once or together with the right value, and builds nothing more on the wrong one.
    """
    found = equations(text)
    false = [equation for equation in found if not equation.holds]
    if not false:
        return []
    redone = {_calculation(e): e.start for e in found if e.holds}
    used = {leaf.number: e.start for e in found for leaf in leaves(e.tree)}
    mentions = numbers(text)
    mentioned = {number.value: number.start for number in mentions}
    retractions = [match.start() for match in _RETRACTS.finditer(text)]

    def is_taken_back(slip: Equation) -> bool:
        if redone.get(_calculation(slip), -1) >= slip.end:
            return True
        wrong, right = abs(slip.stated_value), abs(slip.value)
        if mentions[-1].value == wrong:
            return False
        # The first retraction after the wrong value was last built on.
        after = bisect_left(retractions, max(slip.end, used.get(wrong, 0)))
        if after < len(retractions):
            at = retractions[after]
            if at - slip.end <= _NEAR or mentioned.get(right, -1) > at:
                return True
        near = text[slip.end : slip.end + _NEAR]
        contrast = _CONTRASTS.search(near) if used.get(wrong, 0) < slip.end else None
        return bool(contrast and any(n.value == right for n in numbers(near[contrast.end() :])))

    return [slip for slip in false if not is_taken_back(slip)]


def retracts(text: str) -> bool:
    """Whether the text anywhere takes something back."""
    return _RETRACTS.search(text) is not None


def _calculation(equation: Equation) -> tuple[Fraction, frozenset[Fraction]]:
    """Equal for 12 × 7 and 7 × 12."""
    return equation.value, frozenset(leaf.number for leaf in leaves(equation.tree))
