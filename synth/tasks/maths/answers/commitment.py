"""Find the answer that a response finally commits to."""

import re
from dataclasses import dataclass, replace

from corrigo.storage import spans
from corrigo.synth.tasks.boxes import Box, boxes
from corrigo.synth.tasks.maths.answers.exact import option_letters, phrase, same_exactly
from corrigo.synth.tasks.maths.answers.notation import MAX_ANSWER_CHARS, normalise
from corrigo.synth.tasks.maths.answers.prose import (
    REFUSAL,
    Commitment,
    read_ending,
    read_sentence,
    restates,
    sentences,
)
from corrigo.synth.tasks.maths.answers.quantities import read_quantity

_PROSE_CHARS = 12_000
_TAG = re.compile(r"<(answer|final_answer|solution)>", re.IGNORECASE)
_LAST_LINE = re.compile(r"(?:####|A:|Answer:) ?(-?[0-9]{1,100}(?:,[0-9]{3}){0,9}(?:\.[0-9]+)?)")
_MARKER = re.compile(
    r"""(?P<label>^[ \t]{0,8}A:|(?<!\#)\#\#\#\#(?!\#)
        (?![ *]{0,4}(?i:step|final|answer|solution|\d+\.\ )))
    | (?i:\banswer\b[*_]{0,2}[ ]?
        (?:[:：=]|(?<=final\ answer)(?=\n)|(?<=\*\*)(?=\n)|(?<=\#\ answer)$))
    | (?i:\b(?:answer|correct\ (?:option|choice))(?:\ to\ [a-z' ]{1,30}?)?
        \ (?:is|should\ be|would\ be|must\ be|will\ be|becomes)\b(?!\ not\b|n't)
        (?:,?\ (?:therefore|thus|then|actually|indeed|still|simply|clearly|really),?)?:?)
    | 答案(?:是|为)?[:：]?""",
    re.VERBOSE | re.MULTILINE,
)
_ADMISSION = re.compile(
    r"\b(?:(?:that|this|it|which|answer|above)(?:'s| is| was) "
    r"(?:wrong|incorrect|not (?:right|correct)|an? (?:mistake|error))"
    r"|(?:i|we)(?:'ve| have)? (?:made an? \w{0,12} ?(?:mistake|error)|w(?:as|ere) wrong"
    r"|forgot|missed|overlooked|mis[a-z]{3,12})"
    r"|my (?:mistake|error)|correction|oops|scratch that)\b",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!?\n,;:(—])[ *$]{0,4}(?:but |oh,? |no,? )?"
    r"(?:wait|actually|hold on|hmm+|sorry|no(?=[,.:!;]| [-–—])|nope"
    r"|or rather|i mean|however|but (?:that|this)"
    r"|on second thought|on reflection|let me (?:redo|re[a-z]{4,12}|correct|fix|try again))\b",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"however|but th", re.IGNORECASE)
_CHECKING = re.compile(r"\b(?:check|verif|make sure)", re.IGNORECASE)
_CONFIRMATION = re.compile(
    r"\b(?:(?:is|was|'s|looks|seems) (?:indeed |still )?(?:correct|right|fine)|checks out|matches"
    r"|confirm(?:s|ed)|consistent|no (?:mistake|error)|stands|as (?:required|expected))\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"(?:\bnot|n't|instead of|rather than)(?: be)?[ $*]{0,4}(?:\\[(\[] ?)?$")
_HEDGE = re.compile(
    r"\b(?:or|alternatively|maybe|perhaps|possibly|otherwise|(?:could|might) (?:also )?be)\b", re.I
)
_INFERENCE = re.compile(
    r"\b(?:so|therefore|thus|hence|then|gives|get|answer|i\.e)\b|implies|arrow", re.I
)
_OPEN_BOX = re.compile(r"\\boxed\{[^}\n]*\Z")
_REPLACING = re.compile(r"(?i)\b(?:wrong|incorrect|instead|should be|correct(?:ed)?|no)\b|->|→")
_RESTATING = re.compile(r"[ $]*(?:=|\\approx)[ $]*")
_STOP = re.compile(r"[.\n]")
_LABEL_BEFORE = re.compile(r"(?<![\w\\^])([a-zA-Z]) ?= ?\$?$")
_OR_NUMBER = re.compile(
    r"(?:\$|\\[)\]]|[ ,.(*]){0,6}(?:or|maybe|perhaps|possibly)"
    r"(?:,? (?:maybe|perhaps|possibly|else))?"
    r"(?: it(?:'s| is| could be))? (?:\$|\\\()?(-?\d{1,20}(?:[./]\d{1,20})?)(?=\$|\\\)|[.,)?]|$)",
    re.IGNORECASE,
)
_NUMBER_OR = re.compile(
    r"(?<![\w./^{])(-?\d{1,20}(?:[./]\d{1,20})?)\$?,? or (?:maybe )?(?:\$|\\\()?$"
)
_WORD = re.compile(r"(?<![\\a-zA-Z])(?!(?:and|sqrt|sin|cos|tan|log|exp|inf)\b)[a-zA-Z]{3,}")
_TEXT_COMMAND = re.compile(r"\\(?:text[a-z]{0,2}|mbox|mathrm|begin|end) ?\{[^{}]{0,200}\}")
_REASON = re.compile(
    r",? (?:because|since|as|which|not|but not)\b"
    r"|(?<=\d) \((?=\d)| \((?=[a-z]{3})| [-–—] (?=[a-z]{3})"
)
_COPULA = re.compile(r"\b(?:is|are|was|be|choose|pick|select) ((?:[^\s,]{1,30} ?){1,4}?)[.!]?$")
_OPTION = re.compile(r"\b(?:[oO]ption|[cC]hoice) \(?([A-J])\)? is (?:the )?(?:correct|right|best)")
_OPTION_AND_VALUE = re.compile(r"[*(]{0,3}[A-J]\)?\. [-$\\(\d].{0,80}")
_OPENING_WORD = re.compile(r"[\s*]{0,4}((?i:yes|no|true|false)(?=[.,!*]|$)|\(?[A-J][).](?=\s|$))")
_PLACEHOLDER = re.compile(r"[\s.?…_]*|\\l?dots|\\text\{\s*\}|<?(?:your )?(?:final )?answer>?")


@dataclass(frozen=True, slots=True)
class _Marked:
    commitment: Commitment
    start: int
    end: int


def final_answer(response: str) -> str | None:
    """The answer that the response ends on, or None if it gives none."""
    found = commitment(response)
    return found.answer if found else None


def commitment(response: str, gold: str | None = None) -> Commitment | None:
    """The final answer, with its rival readings.

    `gold` only tells whether to look in unmarked prose for a word or for a number.
    """
    text = spans.said(response).rstrip()
    last_line = _LAST_LINE.fullmatch(text, text.rfind("\n") + 1)
    if last_line and "box" not in text:
        return Commitment(last_line[1])
    in_words = gold is not None and _is_words(gold)
    text = _untagged(text)
    boxed = _last_boxes(text)
    tail = text[boxed.end if boxed else 0 :][-_PROSE_CHARS:]
    # A box that never closes was cut off, and what it holds so far is no answer.
    if cut_off := _OPEN_BOX.search(tail[-200:]):
        if not boxed:
            return None
        tail = tail.removesuffix(cut_off[0])
    stated = _last_statement(tail, in_words)
    found = boxed.commitment if boxed else None
    if stated and (not found or _overrules(stated, found, tail)):
        found, tail = stated.commitment, tail[stated.end :]
    if found is None:
        return _read_words(tail) if in_words else read_ending(tail)
    return _after_second_thoughts(found, tail, in_words)


def _untagged(text: str) -> str:
    """Rewrite the last `<answer>` element as an `Answer:` line."""
    tags = list(_TAG.finditer(text))
    if not tags:
        return text
    tag = tags[-1]
    content, *rest = re.split(rf"(?i)</{tag[1]}>", text[tag.end() :], maxsplit=1)
    return f"{text[: tag.start()]}\nFinal answer: {content.strip()}\n{''.join(rest)}"


def _last_boxes(text: str) -> _Marked | None:
    """The last box, with the boxes that stand beside it as parts or as alternatives."""
    found = [
        box
        for box in boxes(text)[-40:]
        if not _PLACEHOLDER.fullmatch(box.content)
        and not _DENIAL.search(text[max(0, box.start - 24) : box.start])
    ]
    if not found:
        return None
    last = found[-1]
    group, hedged, loose = [last], False, False
    for box in reversed(found[:-1]):
        gap = text[box.end : group[0].start]
        if len(gap) > 300 or _doubt(gap) or _REPLACING.search(gap):
            break
        words = _WORD.search(_TEXT_COMMAND.sub("", gap))
        # In a long stretch of reasoning, an early `or` belongs to something else.
        reasoning = len(gap) > (50 if _INFERENCE.search(gap) else 100)
        if _HEDGE.search(gap[-20:] if reasoning else gap):
            hedged = True
        elif _RESTATING.fullmatch(gap) or (words and _moves_on(gap)):
            break
        else:
            loose = loose or words is not None
        group.insert(0, box)
    parts = list(dict.fromkeys(box.content for box in group))
    if len(parts) == 2 and hedged and restates(*parts):
        del parts[1]
    elif len(parts) > 1:
        parts = [_labelled(text, box) for box in group]
    before = _NUMBER_OR.search(text[max(0, group[0].start - 60) : group[0].start])
    after = _OR_NUMBER.match(text[last.end : last.end + 90])
    for other in (before, after):
        if other and not restates(last.content, other[1]):
            parts, hedged = [*parts, other[1]], True
    every = list(dict.fromkeys(box.content for box in found))
    rivals = [last.content] if loose and not hedged else []
    if len(every) > len(parts) and not _doubt(text[found[0].end : last.start][-_PROSE_CHARS:]):
        rivals.append(", ".join(every))
    answer = (" or " if hedged else ", ").join(parts)
    return _Marked(Commitment(answer, tuple(rivals)), group[0].start, last.end)


def _moves_on(gap: str) -> bool:
    return len(gap) > 100 or bool(_INFERENCE.search(gap) or _STOP.search(gap))


def _labelled(text: str, box: Box) -> str:
    label = _LABEL_BEFORE.search(text[max(0, box.start - 8) : box.start])
    return f"{label[1]} = {box.content}" if label and "=" not in box.content else box.content


def _last_statement(text: str, in_words: bool) -> _Marked | None:
    """The last answer that words such as `Answer:` or "the answer is" bring in."""
    for marker in reversed(list(_MARKER.finditer(text))[-8:]):
        rest = text[marker.end() :]
        if marker["label"] and re.search(r"^\s{0,8}B:", rest[:400], re.MULTILINE):
            continue  # A list of options.
        following = sentences(rest[: 2 * MAX_ANSWER_CHARS].removeprefix("**").lstrip(" :"))
        following = [sentence for sentence in following if sentence.strip("*")]
        if not following:
            continue
        if len(following) > 1 and re.match(r"(?i)\W*(?:or|maybe|perhaps)\b", following[1]):
            following[:2] = [f"{following[0].rstrip('.')} {following[1].lower()}"]
        # The full stop in "C. 374" ends no sentence.
        pair = " ".join(following[:2])
        if _OPTION_AND_VALUE.fullmatch(pair) and pair in rest and not _WORD.search(pair):
            following[:2] = [pair]
        heading = marker["label"] is not None and marker[0].startswith("#") and len(following) > 1
        if found := _read_statement(following, in_words, heading):
            end = marker.end() + max(rest.find(following[0]), 0) + len(following[0])
            return _Marked(found, marker.start(), end)
    return None


def _read_statement(following: list[str], in_words: bool, heading: bool) -> Commitment | None:
    sentence = following[0][:MAX_ANSWER_CHARS]
    claim = _REASON.split(sentence, maxsplit=1)[0].strip("*_ .!")
    if claim.count("**") == 1:
        claim = claim.replace("**", "") if not re.search(r"\w\*\*\w", claim) else claim
    if _PLACEHOLDER.fullmatch(claim):
        return None
    words = _WORD.search(_TEXT_COMMAND.sub("", claim))
    if not words and re.search(r"[^\W_]|∞", claim) and not re.search(r"\d (?:in|at|of|on) ", claim):
        alternatives = claim.split(" or ")
        restated = len(alternatives) == 2 and restates(*alternatives)
        return Commitment(alternatives[0] if restated else claim)
    if option_letters(normalise(claim)):
        return Commitment(claim)
    if in_words and not heading:
        short = len(claim.split()) <= 3
        return Commitment(claim) if short else _read_words(claim) or Commitment(claim)
    reading = read_sentence(sentence, leading=True)
    if reading and len(following) > 1 and not re.match(r"\W{0,4}\d", sentence):
        # `Answer:` may head all of the working, whose end then counts.
        return read_sentence(claim, leading=True) and read_ending("\n".join(following))
    if reading:
        return reading[0]
    last = len(following) == 1 and len(claim.split()) <= 3 and not claim.endswith(":")
    vague = re.search(
        r"(?i)\b(?:correct|right|wrong|incorrect|unknown|unclear|above|same)\b", claim
    )
    return Commitment(claim) if last and not vague else None


def _overrules(stated: _Marked, boxed: Commitment, tail: str) -> bool:
    """Whether a statement after the last box changes the answer, or only rewords it."""
    later = stated.commitment.answer
    if _doubt(tail[: stated.start]):
        return True
    if _is_words(later) != _is_words(boxed.answer) or restates(boxed.answer, later):
        return False
    return same_exactly(boxed.answer, later) is False or "final" in tail[: stated.end].lower()


def _after_second_thoughts(found: Commitment, tail: str, in_words: bool) -> Commitment | None:
    """Follow a response that takes its marked answer back and goes on in plain prose."""
    doubt = _doubt(tail)
    if doubt is None:
        return found
    rest = tail[doubt.start() :]
    admitted = _ADMISSION.search(rest)
    if not admitted and _CONFIRMATION.search(rest):
        return found
    later = _read_words(rest) if in_words else read_ending(rest)
    if admitted:
        return later
    if later is None or same_exactly(found.answer, later.answer) is True:
        return found
    if _CHECKING.search(rest) or _ASIDE.search(doubt[0]):
        # Its last value may belong to a check or a remark, or be a new answer.
        concluded = re.match(r"(?i)so\b|therefore|thus|hence", sentences(rest)[-1])
        return later if concluded else replace(found, rivals=(*found.rivals, later.answer))
    return later


def _doubt(text: str) -> re.Match[str] | None:
    matches = filter(None, (_SECOND_THOUGHT.search(text), _ADMISSION.search(text)))
    return min(matches, key=lambda match: match.start(), default=None)


def _is_words(answer: str) -> bool:
    if answer.isdecimal() or len(answer) > MAX_ANSWER_CHARS:
        return False
    text = normalise(answer)
    return read_quantity(text) is None and bool(option_letters(text) or phrase(text))


def _read_words(text: str) -> Commitment | None:
    """A word or an option's letter, from a response that marks no answer."""
    parts = sentences(text.replace("**", ""))
    if not parts or REFUSAL.search(parts[-1]):
        return None
    last = parts[-1][-400:]
    if option := _OPTION.search(last):
        return Commitment(option[1])
    if opening := _OPENING_WORD.match(re.sub(r"(?i)^(?:so|therefore|thus),? ", "", last)):
        listed = len(parts) > 1 and _OPENING_WORD.match(parts[-2]) and not _doubt(text)
        return Commitment(opening[1], sure=not listed)
    if (opening := _OPENING_WORD.match(parts[0])) and not _doubt(" ".join(parts[1:])):
        return Commitment(opening[1])
    if (claim := _COPULA.search(last)) and not re.search(r"n't|\b(?:not|than|if)\b", last):
        return Commitment(claim[1].strip(), tuple(re.findall(r"[^\W\d]{2,}", last)[:20]))
    return Commitment(last, tuple(re.findall(r"[^\W\d]+", last)[:20]))
