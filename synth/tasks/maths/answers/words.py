"""Read a word or an option's letter out of a response that marks no answer."""

import re

from corrigo.synth.tasks.maths.answers.exact import option_letters, phrase
from corrigo.synth.tasks.maths.answers.notation import MAX_ANSWER_CHARS, normalise
from corrigo.synth.tasks.maths.answers.prose import REFUSAL, Commitment, doubt, sentences
from corrigo.synth.tasks.maths.answers.quantities import read_quantity

_COPULA = re.compile(r"\b(?:is|are|was|be|choose|pick|select) ((?:[^\s,]{1,30} ?){1,4}?)[.!]?$")
_OPENING_WORD = re.compile(r"[\s*]{0,4}((?i:yes|no|true|false)(?=[.,!*]|$)|\(?[A-J][).](?=\s|$))")
_NAMED_OPTION = re.compile(
    r"""\b(?i:option|choice|ans(?:wer)?)s?[ \\_:.-]{0,3}[(\[]?([A-J])(?![^\W_])(?!\ ?=)
    | \b([A-J])\)?\ is\ (?:the\ )?(?:correct|right|best|answer)\b
    | (?<![\w)])\(([A-J])\)
    | ^([A-J])\.?$""",
    re.VERBOSE,
)
_REJECTING = re.compile(
    r"n't|\b(?:not|no|neither|none|wrong|incorrect|false|fails?|too|out|eliminat\w+|if|check\w*"
    r"|try|test\w*|consider\w*)\b|[不错?]|:$",
    re.IGNORECASE,
)


def is_option(answer: str | None) -> bool:
    return option_letters(normalise((answer or "")[:MAX_ANSWER_CHARS])) is not None


def is_words(answer: str) -> bool:
    if answer.isdecimal() or len(answer) > MAX_ANSWER_CHARS:
        return False
    text = normalise(answer)
    return read_quantity(text) is None and bool(option_letters(text) or phrase(text))


def read_words(text: str) -> Commitment | None:
    parts = sentences(text.replace("**", ""))
    if not parts or REFUSAL.search(parts[-1]):
        return None
    last = parts[-1][-400:]
    if opening := _OPENING_WORD.match(re.sub(r"(?i)^(?:so|therefore|thus),? ", "", last)):
        listed = len(parts) > 1 and _OPENING_WORD.match(parts[-2]) and not doubt(text)
        return Commitment(opening[1], sure=not listed)
    if option := named_option(text):
        return option
    opening = _OPENING_WORD.match(parts[0])
    goes_through = opening and "A" in opening[1] and any(re.match(r"\(?B[).]", p) for p in parts)
    if opening and not goes_through and not doubt(" ".join(parts[1:])):
        return Commitment(opening[1])
    if (claim := _COPULA.search(last)) and not re.search(r"n't|\b(?:not|than|if)\b", last):
        return Commitment(claim[1].strip(), tuple(re.findall(r"[^\W\d]{2,}", last)[:20]))
    return Commitment(last, tuple(re.findall(r"[^\W\d]+", last)[:20]))


def named_option(text: str) -> Commitment | None:
    """The one option that the last sentence speaks for, as in "which is option B"."""
    *_, before, last = "", "", *(part[-400:] for part in sentences(text.replace("**", "")))
    found = list(_NAMED_OPTION.finditer(last))
    letters = {match[match.lastindex or 0] for match in found}
    if len(letters) != 1:
        return None
    # After "the answer is option B:" comes that option's own text.
    declared = re.search(r"(?:answer|solution) is $", last[: found[-1].start()])
    if _REJECTING.search(last[: found[-1].end()] if declared else last):
        return None
    (letter,) = letters
    if re.match(r"\W{0,2}(?:,|and|or|&|/) \(?[A-J]\b", last[found[-1].end() :]):
        return None
    # A response that goes through the options in turn ends on the last, whatever it chose.
    earlier = _NAMED_OPTION.search(before)
    in_turn = earlier and ord(earlier[earlier.lastindex or 0]) == ord(letter) - 1
    return Commitment(letter, sure=not in_turn or bool(re.search("correct|right|answer", last)))
