"""Tell whether a reworded reflection still claims what its draft did.

A weak teacher keeps the numbers and turns their sense around: "23 is not the amount" comes back as
"the amount was actually 23". The test is strict, since the draft can always stand.
"""

import re
from fractions import Fraction

from corrigo.synth.numerals import numbers

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_DENIAL = re.compile(
    r"n['’]t\b|\b(?:not|no|never|nothing|nowhere|neither|without|rather than|instead of)\b", re.I
)
_OPERATION = re.compile(r"\b(?:add|subtract|multipl|divi[ds])", re.I)


def keeps_the_facts(draft: str, rewording: str) -> bool:
    """The same numbers in the same order, denied where they were, and no other operation."""
    asked, said = ({name[:3].lower() for name in _OPERATION.findall(t)} for t in (draft, rewording))
    return _claims(draft) == _claims(rewording) and said <= asked


def _claims(text: str) -> list[tuple[Fraction, bool]]:
    return [
        (number.value, bool(_DENIAL.search(sentence)))
        for sentence in _SENTENCE_END.split(text)
        for number in numbers(sentence)
    ]
