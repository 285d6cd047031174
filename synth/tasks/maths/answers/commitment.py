"""Find the answer that a response finally commits to."""

import re
from dataclasses import dataclass, replace
from itertools import islice

from corrigo.storage import spans
from corrigo.synth.tasks.boxes import Box, boxes
from corrigo.synth.tasks.maths.answers.exact import Open, same_exactly
from corrigo.synth.tasks.maths.answers.locales import UNSPACED, spaced
from corrigo.synth.tasks.maths.answers.markup import END, PLACEHOLDER, without_markup
from corrigo.synth.tasks.maths.answers.notation import MAX_ANSWER_CHARS
from corrigo.synth.tasks.maths.answers.prose import (
    ADMISSION,
    Commitment,
    doubt,
    operating_words,
    read_ending,
    read_sentence,
    read_steps,
    restates,
    sentences,
)
from corrigo.synth.tasks.maths.answers.words import is_option, is_words, named_option, read_words

_PROSE_CHARS = 12_000
_LAST_LINE = re.compile(r"(?:####|A:|Answer:) ?(-?[0-9]{1,100}(?:,[0-9]{3}){0,9}(?:\.[0-9]+)?)")
_MARKER = re.compile(
    r"""(?P<label>^[ \t]{0,8}A:|(?<!\#)\#\#\#\#(?!\#)
        (?![ *]{0,4}(?i:step|final|answer|solution|\d+\.\ )))
    | (?i:\banswer\b[*_]{0,2}[ ]?
        (?:[:：=]|(?<=final\ answer)(?=\n)|(?<=\*\*)(?=\n)|(?<=\#\ answer)$))
    | (?i:\b(?:answer|correct\ (?:option|choice))(?:\ to\ [a-z' ]{1,30}?)?
        \ (?:is|should\ be|would\ be|must\ be|will\ be|becomes)\b(?!\ not\b|n't)
        (?:,?\ (?:therefore|thus|then|actually|indeed|still|simply|clearly|really),?)?:?)
    | (?i:\b(?:solution|ans|option|choice)\ ?:)
        (?=[ *]{0,4}(?i:choice|option)?[ \\_(]{0,3}[A-J]\b(?!\ ?=|\ [a-z]))
    | (?:答案|答え|正解|正确的?选项|정답|(?<![^\s])답)
        [应應]?[该該]?(?:[是为為はが은]|选|選)?(?![^\W\d]{2}):?
    | (?:(?<![^\s])答|Ответ):|(?:故|所以|因此|[应應][该該]?|本题)[选選]择?:?
    | (?i:\b(?:antwort|réponse|respuesta|resposta|risposta)(?:\ (?:final|correct)[ae]?)?
        (?:\ (?:ist|lautet|est|es|é|è)\b\ ?:?|\ ?:))""",
    re.VERBOSE | re.MULTILINE,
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
_OR = re.compile(r"\W*(?:or|maybe|perhaps)\b", re.IGNORECASE)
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
_APART = ("\n", "\\[", "\\[ ", "$$", "= ", "=", ": ", "is ", "is $", "is \\(", "is \\( ")
_ENDS_SENTENCE = re.compile(r" ?(?:\$|\\[)\]]){0,2}(?:[.\n]|\Z)")
_SYMBOLIC = r"\\pi\b|π|√\d+|\\sqrt(?: ?\d|\{[^{}]*\})|\\[dt]?frac(?:\d\d|(?:\{[^{}]*\}){2})"
_OPERAND = rf"(?:\d++(?:\.\d++)?|{_SYMBOLIC}|(?<![a-zA-Z\\])[xyi]\b)"
_SIGN = r" ?(?:[-+−*/^×·]|\\(?:cdot|times|div|pm)\b) ?"
_BEFORE_BOX = re.compile(
    rf"(?:(?<![\w)}}*-])[-−](?:\\?\$|\\,)?|(?:(?<== )|(?<=[=$]))[-−] |\\pm ?)?"
    rf"(?:{_OPERAND}(?:{_SIGN})?)*"
    r"(?P<brace>\\[dt]?frac(?:\{[^{}]*\})?\{|\\sqrt\{|(?<=\^)\{)?\Z"
)
_CLOSING_BRACE = re.compile(r"\}(?:\{[^{}]*\})?")
_AFTER_BOX = re.compile(
    rf"(?! - \d+ [a-z])(?:{_SIGN}(?:{_OPERAND}|\{{-?\d+\}})|(?: |\\,)?(?:{_SYMBOLIC})|[xyi]\b)+"
)
_WORD = re.compile(
    r"(?<![\\a-zA-Z])(?!(?:and|sqrt|sin|cos|tan|log|exp|inf)\b)[a-zA-Z]{3,}"
    rf"|(?!或者|または)[{UNSPACED}а-я]{{2}}(?<!たは)"
)
_TEXT_COMMAND = re.compile(r"\\(?:text[a-z]{0,2}|mbox|mathrm|begin|end) ?\{[^{}]{0,200}\}")
_REASON = re.compile(
    r",? (?:because|since|as|which|not|but not)\b"
    r"|(?<=\d) \((?=\d)| \((?=[a-z]{3})| [-–—] (?=[a-z]{3})"
)
_OPTION_AND_VALUE = re.compile(r"[*(]{0,3}[A-J]\)?\. [-$\\(\d].{0,80}")
_QUESTION = re.compile(
    r"""[\n.>][#*\[ ]{0,6}+(?:(?:New|Next|Another|Example)\ )?
    (?:(?P<turn>Q|Human|User)|Question|Problem|Exercise|Instruction|问题|問題|题目)
    (?:\ ?\#?\d{1,3})?
    \**(?:[:\]]|$)|"""
    + spans.END_TOKEN,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_CLOSING = re.compile(r"\\boxed|####|(?i:final answer|answer is)")
_VARIABLE = re.compile(r"(?<![\\a-zA-Z])(?!e\b|pi|sqrt)[a-zA-Z]")


@dataclass(frozen=True, slots=True)
class _Marked:
    commitment: Commitment
    start: int
    end: int
    bare: bool = True
    """Whether it is the answer alone, and not a sentence about it."""


def final_answer(said: str) -> str | None:
    """The answer that a reply ends on, or None if it gives none."""
    found = commitment(said)
    return found.answer if found else None


def commitment(response: str, gold: str | None = None) -> Commitment | None:
    """The final answer, with its rival readings.

    `gold` only tells whether to look in unmarked prose for a word or for a number.
    """
    text = spaced(spans.said(response)).rstrip()
    found = _final(text, gold)
    return _before_running_on(text, found, gold) or found


def _before_running_on(text: str, last: Commitment | None, gold: str | None) -> Commitment | None:
    """The answer of a response that then sets itself another question, and answers that.

    It earns no credit: the second question may be a step, and is no text to train on.
    """
    if last is None:
        return None
    text = f"\n{text}"
    for number, heading in enumerate(islice(_QUESTION.finditer(text), 4)):
        own, rest = text[: heading.start()].strip(), text[heading.end() :]
        closed = _CLOSING.search(own)
        if not (closed or _MARKER.search(own) or heading["turn"] or re.search(r"= ?\$?\d", own)):
            continue
        new_numbers = re.search(r"\d", rest.lstrip(" *\n").partition("\n")[0])
        step = not closed and (number or not new_numbers)
        if step and (_CLOSING.search(rest) or not _MARKER.search(own)):
            return None  # It works by asking itself questions.
        if first := _final(own, gold):
            same = same_exactly(first.answer, last.answer) is True
            return None if same else Commitment(first.answer, (last.answer,), sure=False)
    return None


def _final(text: str, gold: str | None) -> Commitment | None:
    last_line = _LAST_LINE.fullmatch(text, text.rfind("\n") + 1)
    if last_line and "box" not in text:
        return Commitment(last_line[1])
    in_words = gold is not None and is_words(gold)
    text = without_markup(text)
    boxed = _last_boxes(text)
    tail = text[boxed.end if boxed else 0 :][-_PROSE_CHARS:]
    # A box that never closes was cut off, and what it holds so far is no answer.
    if cut_off := _OPEN_BOX.search(tail[-200:]):
        if not boxed:
            return None
        tail = tail.removesuffix(cut_off[0])
    stated = _last_statement(tail, in_words)
    found = boxed.commitment if boxed else None
    if stated and (not found or _overrules(stated, found, tail, gold)):
        found, tail = stated.commitment, tail[stated.end :]
    elif found and (stated or "=" in found.answer):
        # The box may hold a step of the working.
        later = stated.commitment if stated else read_ending(tail)
        found = replace(found, rivals=(*found.rivals, later.answer)) if later else found
    if found and in_words and is_option(gold) and not is_option(found.answer):
        found = named_option(tail) or found
    if found is None:
        return read_words(tail) if in_words else read_ending(tail)
    return _after_second_thoughts(found, tail, in_words)


def _last_boxes(text: str) -> _Marked | None:
    """The last box, with the boxes that stand beside it as parts or as alternatives."""
    found = [
        box
        for box in boxes(text)[-40:]
        if not PLACEHOLDER.fullmatch(box.content)
        and not _DENIAL.search(text[max(0, box.start - 24) : box.start])
    ]
    if not found:
        return None
    boxed = found[-1].content
    found = [_with_its_expression(text, box) for box in found]
    last = found[-1]
    group, hedged, loose = [last], False, False
    for box in reversed(found[:-1]):
        gap = text[box.end : group[0].start]
        if len(gap) > 300 or doubt(gap) or _REPLACING.search(gap):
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
    if last.content.lstrip("-− $\\,") != boxed.lstrip("-− $\\,"):
        rivals.append(boxed)  # The question may ask for the k of k\pi.
    if len(every) > len(parts) and not doubt(text[found[0].end : last.start][-_PROSE_CHARS:]):
        rivals.append(", ".join(every))
    answer = (" or " if hedged else ", ").join(parts)
    return _Marked(Commitment(answer, tuple(rivals)), group[0].start, last.end)


def _with_its_expression(text: str, box: Box) -> Box:
    """A box may hold only part of a value, as in `-\\boxed{5}` and `\\boxed{2}/3`."""
    near = text[max(0, box.start - 40) : box.start]
    if near.endswith(_APART) and _ENDS_SENTENCE.match(text, box.end):
        return box  # Nearly every box stands alone, and the searches below are slow.
    # A dash between words and a number is punctuation, as in "Step 2 - ".
    before = None if re.search(r"[a-z] \d+ - \Z", near) else _BEFORE_BOX.search(near)
    end = box.end
    if before and before["brace"] and (closing := _CLOSING_BRACE.match(text, end, end + 40)):
        end = closing.end()
    if after := _AFTER_BOX.match(text, end, end + 80):
        end = after.end()
    left, right = before[0] if before else "", text[box.end : end]
    if not (left or right):
        after_maths = text[end : end + 40].lstrip("$*").removeprefix(r"\)")
        left, right = operating_words(
            near.removesuffix(r"\(").rstrip("$*"), box.content, after_maths
        )
    # In `12 - \boxed{5} = 7` the box fills a blank.
    fills_blank = text[end : end + 4].lstrip(" &").startswith("=")
    if not (left or right) or fills_blank or is_option(box.content):
        return box
    is_term = re.fullmatch(r"[\d.,]+|\\?\w+(?:\{[^{}]*\})*", box.content)
    runs_together = left[-1:].isdigit() and box.content[0].isdigit()
    content = box.content if is_term and not runs_together else f"({box.content})"
    return Box(box.start - len(left), end, left + content + right)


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
        own, closed, beyond = rest.partition(END)
        if _OR.match(beyond):
            own += beyond
        following = sentences(own.removeprefix("**").lstrip(" :"))
        following = [sentence for sentence in following if sentence.strip("*")]
        if not following:
            continue
        if len(following) > 1 and _OR.match(following[1]):
            following[:2] = [f"{following[0].rstrip('.')} {following[1].lower()}"]
        # The full stop in "C. 374" ends no sentence.
        pair = " ".join(following[:2])
        if _OPTION_AND_VALUE.fullmatch(pair) and pair in rest and not _WORD.search(pair):
            following[:2] = [pair]
        heading = marker["label"] is not None and marker[0].startswith("#") and len(following) > 1
        found = _read_statement(following, in_words, heading)
        if found and not in_words and not re.search(r"\b(?:is|be|becomes)\b", marker[0]):
            found = read_steps(following, found, enclosed=bool(closed))
        if found:
            end = marker.end() + max(rest.find(following[0]), 0) + len(following[0])
            bare = not _WORD.search(_TEXT_COMMAND.sub("", following[0]))
            return _Marked(found, marker.start(), end, bare or marker[0].endswith(":"))
    return None


def _read_statement(following: list[str], in_words: bool, heading: bool) -> Commitment | None:
    sentence = following[0][:MAX_ANSWER_CHARS]
    claim = _REASON.split(sentence, maxsplit=1)[0].strip("*_ .!")
    claim = re.sub(" ?(?:です|だ|である|になります|입니다|이다)$", "", claim)
    if claim.count("**") == 1:
        claim = claim.replace("**", "") if not re.search(r"\w\*\*\w", claim) else claim
    if PLACEHOLDER.fullmatch(claim):
        return None
    words = _WORD.search(_TEXT_COMMAND.sub("", claim))
    if not words and re.search(r"[^\W_]|∞", claim) and not re.search(r"\d (?:in|at|of|on) ", claim):
        alternatives = claim.split(" or ")
        restated = len(alternatives) == 2 and restates(*alternatives)
        return Commitment(alternatives[0] if restated else claim)
    if is_option(claim):
        return Commitment(claim)
    if in_words and (option := named_option(claim)):
        return option
    if in_words and not heading:
        short = len(claim.split()) <= 3
        return Commitment(claim) if short else read_words(claim) or Commitment(claim)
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


def _overrules(stated: _Marked, boxed: Commitment, tail: str, gold: str | None) -> bool:
    """Whether a statement after the last box changes the answer, or only rewords it."""
    later = stated.commitment.answer
    if doubt(tail[: stated.start]):
        return True
    if is_words(later) != is_words(boxed.answer):
        # One may be an option and the other its value. The gold tells which was asked for.
        return gold is not None and is_words(gold) == is_words(later)
    value = boxed.answer if "=" in later else boxed.answer.rpartition("=")[2].strip()
    same = same_exactly(value, later)
    formula = same is Open.NEEDS_ALGEBRA and _VARIABLE.search(_TEXT_COMMAND.sub("", value))
    if not formula and restates(value, later):
        return False
    if same is False or "final" in tail[: stated.end].lower():
        return True
    return stated.bare and same is Open.NEEDS_ALGEBRA and not _CHECKING.search(tail, 0, stated.end)


def _after_second_thoughts(found: Commitment, tail: str, in_words: bool) -> Commitment | None:
    """Follow a response that takes its marked answer back and goes on in plain prose."""
    wavering = doubt(tail)
    if wavering is None:
        return found
    rest = tail[wavering.start() :]
    admitted = ADMISSION.search(rest)
    if not admitted and _CONFIRMATION.search(rest):
        return found
    later = read_words(rest) if in_words else read_ending(rest)
    if admitted:
        return later
    if later is None or same_exactly(found.answer, later.answer) is True:
        return found
    if _CHECKING.search(rest) or _ASIDE.search(wavering[0]):
        # Its last value may belong to a check or a remark, or be a new answer.
        concluded = re.match(r"(?i)so\b|therefore|thus|hence", sentences(rest)[-1])
        return later if concluded else replace(found, rivals=(*found.rivals, later.answer))
    return later
