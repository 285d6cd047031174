"""Read the answer out of a sentence, for responses that mark none."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum

from corrigo.synth.numerals import ONES
from corrigo.synth.tasks.maths.answers.exact import same_exactly
from corrigo.synth.tasks.maths.answers.locales import UNITS, UNSPACED
from corrigo.synth.tasks.maths.answers.notation import normalise
from corrigo.synth.tasks.maths.answers.quantities import (
    BEYOND,
    DIGITS,
    FRACTIONAL,
    PART,
    SCALE,
    SPELLED,
    read_quantity,
)
from corrigo.synth.tasks.maths.units import known_unit


@dataclass(frozen=True, slots=True)
class Commitment:
    answer: str
    rivals: tuple[str, ...] = ()
    """Other readings. If the gold is one of them, the response is undecided and not wrong."""
    sure: bool = True
    """Whether `answer` is a better reading than its rivals, and so may earn credit."""


class _Role(IntEnum):
    GIVEN = 0  # "the 2 months", "since he has 5", "step 3"
    CIRCUMSTANCE = 1  # "after 2 days"
    MENTIONED = 2
    STATED = 3  # "is 7", "has 7"
    COMPUTED = 4  # "= 7"
    STRESSED = 5  # "**7**"


@dataclass(frozen=True, slots=True)
class _Candidate:
    text: str
    role: _Role
    start: int
    end: int


_SENTENCE_END = re.compile(
    r"(?<=[.!?。])(?<![ap]\.m\.)(?<!\b(?:M[rst]|Dr|St|Rs|vs)\.)(?<!\bMrs\.)(?<!\bProf\.)"
    r"\s+(?![a-z])|\n\s*+"
)
_DISPLAY = re.compile(r"\\\[[^\0]{1,600}?\\\]|\$\$[^$]{1,600}\$\$")
_ANNOTATION = re.compile(r"<<[^<>]{0,200}>>")
_LIST_MARK = re.compile(r"^[#*\s]{0,8}(?:step \d{1,3}\b[:.*]*|\d{1,2}[.)](?= |$)|[-•] )", re.I)
_MATH = (
    r"\$\$(?P<display>[^$]{1,600})\$\$|\\[(\[](?P<bracketed>[^\0]{1,600}?)\\[)\]]"
    r"|(?<!\\)\$(?P<inline>(?:\\\$|[^$]){1,600}?)(?<!\\)\$(?![\d.]\d|\d)"
)
_ATOM = (
    rf"(?:(?:\d++(?:[.,']\d++)++|{DIGITS})(?:[eE][-+]?\d{{1,3}})?"
    rf"|[½⅓⅔¼¾π]|\\pi\b|(?:√|\\?sqrt) ?[({{]?\d+[)}}]?"
    r"|\\[dt]?frac\{[^{}]{1,40}\}\{[^{}]{1,40}\})"
)
_VALUE = re.compile(
    rf"""(?P<clock>(?<![\w:.])\d\d?(?::\d\d){{1,2}}(?!\d)(?:\ ?[aApP]\.?[mM]\b)?
        |\b\d\d?\ ?[aApP]\.?[mM]\b)
    | (?P<tuple>[(\[]\ ?[-−]?[\d./]{{1,20}}(?:,\ ?[-−]?[\d./]{{1,20}}){{1,9}}\ ?[)\]])
    | (?<![\w.^])(?:(?<![)\]])[-−–](?!\ )|(?:(?<=\bis\ )|(?<==\ ))[-−]\ |(?i:negative)\ )?
      (?:\\?[$€£]\ ?[-−]?)?
      (?: (?:\d{{1,9}}\ (?=\d{{1,3}}/\d|\\[dt]?frac)
           |\d{{1,3}}(?:\ \d{{3}})*\ (?=\d{{3}}\b(?!-)))?
          {_ATOM}(?:(?:\ ?[*×·]\ ?(?=√|π|\\?sqrt|\\pi))?{_ATOM}){{0,3}}
          (?:(?:[/:]|(?:\ ?(?:[x×*]|\\times)\ ?10)?\^[({{]?[-−]?){_ATOM}(?:(?<=\d)\}})?){{0,3}}
        | (?P<spelled>(?i:{SPELLED})) )
      (?i:{FRACTIONAL})?
      (?P<ordinal>(?:st|nd|rd|th)\b)?(?:\ (?:{SCALE})(?![a-z]))?(?:\ ?\\?%|\ percent\b|°)?""",
    re.VERBOSE,
)
_SPAN = re.compile(_MATH)
_WORDY = re.compile(r"(?<![\\a-zA-Z{])[a-zA-Z]{3,} [a-zA-Z]{2,}|\d [a-z]{2,} |[ ,(=+*/-]$")
_OPERATOR = r"(?:[-+*/×÷−·^x]|\\times|\\cdot|\\div|plus|minus|times|divided by|multiplied by)"
_OPERAND_BEFORE = re.compile(rf"(?:[\d)%]|\d [a-z]{{2,12}}) ?{_OPERATOR} ?\(?$")
_OPERAND_AFTER = re.compile(
    rf"\)?(?: [a-z/]{{2,20}}){{0,3}}? ?(?:{_OPERATOR} ?[(\\$]*\.?\d|=(?! ?[a-zA-Z]\.?$))"
)
_COMPUTED = re.compile(r"(?:=|≈|\\approx|\bequals|\b(?:equal|round[a-z]{0,3}(?: \w+)?) to) ?$")
_PREMISE = re.compile(r"(?:since|because|if|given|assuming|as)\b", re.I)
_NEW_CLAUSE = re.compile(r"[,;] |\b(?:so|and|therefore|thus)\b")
_VERBS = (
    "is|are|was|were|be|ha[sd]|have|gets?|got|gives? us|needs?|needed|costs?|takes?|took"
    "|makes?|made|earns?|earned|pays?|paid|spends?|spent|left with|leaves|leaving|weighs"
)
_STATED = re.compile(
    rf"(?::|\b(?:{_VERBS}"
    r"|(?:total|sum|profit|average|difference) of)|[是为為有了共得剩要需はが]|剩下|等于|[은는])"
    r"(?: (?:about|approximately|around|only|just|exactly|now|still|actually|him|her|them))? ?$",
    re.I,
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:after|before|in|for|over|on|at|with|from|within|during|among|between|into|by|across"
    r"|to|using) $",
    re.I,
)
_GIVEN = re.compile(
    r"\b(?:the|all|these|those|each|every|per|his|their|its|first|last|next|other|original|out of"
    r"|than|step|day|week|grade|problem|question|part|case) $|[第这這每] $",
    re.I,
)
_DENIED = re.compile(r"(?:\bnot|n't|instead of|rather than|不是)(?: be| equal to)? \*{0,2}$")
_SUBORDINATE = re.compile(
    r"\b(?:since|because|if|when|given|assuming|although|while|where|which|as|(?:after|before|by)"
    r" (?:[a-z]+ing|he|she|they|we))\b(?:(?!\b(?:so|then|therefore|thus)\b)[^,;:]|,(?=\d))*$",
    re.I,
)
_RESTATED = re.compile(r"\bwhich (?:is|equals|gives|means|makes|simplifies|comes|leaves)\b", re.I)
_COMPARISON = re.compile(r" (?:more|less|fewer|times)\b")
_FUNCTION_BEFORE = re.compile(
    r"\b(?:(?:plus or )?minus|negative|twice|double|triple|half|(?:square |cube )?root|log|ln|sin"
    rf"|cos|tan|(?<!')[b-z] (?:plus|times|divided by)|(?:{PART}|root|square|cube|reciprocal|inverse"
    r"|opposite|negative|factorial|power|multiple|log|logarithm|sine|cosine|tangent|double) of) \Z",
    re.I,
)
_FUNCTION_AFTER = re.compile(
    r" (?:(?:squared|cubed)(?! units?)|factorial|doubled|tripled|halved|pi"
    r"|(?:raised )?to the (?:power of \w+|\w+ power|\w+(?:th|rd)(?! \w))"
    r"|(?:plus|minus|times|divided by|(?:more|less) than) (?:[b-z]|pi)"
    rf"|(?:plus|minus|times|divided by|over|choose|root) (?:\d+|{'|'.join(ONES)})(?! ?\w))\b"
)
_PART_AFTER = re.compile(r" and a (?:half|quarter)\b")
_BOUND = re.compile(
    rf"\b(?:(?P<inclusive>at least|at most|up to|not? \w+ than)|(?:{BEYOND}) than"
    r"(?: or equal to)?|over|under|above|below) \Z",
    re.I,
)
_BOUND_AFTER = re.compile(rf" (?:or (?:{BEYOND})|at (?:least|most))\b")
_ALTERNATIVE = re.compile(
    r"(?: [a-z]{2,12})?[ ,(*]{1,4}"
    rf"(?:or|maybe|perhaps|possibly|[{UNSPACED}]{{0,2}}(?:或者?|または))"
    r"(?:,? (?:maybe|perhaps|possibly|else|even|it (?:is|could be|might be)))?"
    r" (?:[a-z] ?= ?)?\*{0,2}"
)
_ENUMERATION = re.compile(r"(?:,|,? and| [和と]) (?:[a-z] ?= ?)?")
REFUSAL = re.compile(
    r"\b(?:can(?:not|'t| not)|unable to|impossible to|not possible to) (?:be )?"
    r"(?:solve|determine|answer|tell|find|calculate)|\bdo(?:n't| not) know|not enough information",
    re.I,
)
_ASIDE = re.compile(
    r"\W{0,4}(?:note\b|(?:to |let's |let me |we can )?(?:double.)?(?:check|verify)"
    r"|i hope|let me know)",
    re.I,
)
_CONCLUSION = re.compile(r"\W{0,4}(?:so|therefore|thus|hence|in total|in conclusion)\b", re.I)
_EXPLANATION = re.compile(r"\W{0,4}(?:this|that|it)(?: is|'s) (?:because|since)", re.I)
_UNIT = re.compile(
    r" ?((?:square |cubic )?[a-zA-Z]{1,12}(?:/[a-z]{1,6}| per [a-z]{1,8})?(?:\^\d|[²³])?)"
)
ADMISSION = re.compile(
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
_CHINESE_UNIT = re.compile(f" ((?:{'|'.join(UNITS)})(?![{UNSPACED}/]))")
_NEXT_CLAUSE = re.compile(r"[,;] (?!and\b)|\b(?:so|therefore|thus)\b")
_CONTEXT_CHARS = 160
_MOST_VALUES = 60


def sentences(text: str) -> list[str]:
    """Sentences and lines, with displayed formulas kept whole and calculator notes dropped."""
    text = _DISPLAY.sub(lambda match: " ".join(match[0].split()), _ANNOTATION.sub("", text))
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def read_ending(text: str) -> Commitment | None:
    """The value in the last sentence that states one."""
    fallback = None
    for sentence in reversed(sentences(text)[-12:]):
        if REFUSAL.search(sentence):
            break
        if sentence.endswith("?") or not (reading := read_sentence(_LIST_MARK.sub("", sentence))):
            continue
        commitment, firm = reading
        aside = _ASIDE.match(sentence) or _EXPLANATION.match(sentence)
        if not aside and (firm or _CONCLUSION.match(sentence)):
            if fallback and not _CONCLUSION.match(sentence):
                return Commitment(fallback.answer, (*fallback.rivals, commitment.answer), False)
            return commitment
        fallback = fallback or (None if aside else commitment)
    return fallback


def read_steps(parts: list[str], opening: Commitment, *, enclosed: bool) -> Commitment:
    """The answer of the sentences under a label: their end, if `opening` is only a first step.

    With `enclosed`, a closing tag shows that all of them are meant as the answer.
    """
    first, others = parts[0][:200], parts[1:]
    if not others or not ("=" in first or re.match(r"\W{0,4}\d", first)):
        return opening
    numbered = re.match(r"1[.)](?!\S)", first) and any(re.match(r"2[.)](?!\S)", p) for p in others)
    words, concludes = re.findall(r"[a-z]{2,}", first), _CONCLUSION.match(others[-1])
    # `x = 2` is a result, where `2x = 4` and `x = 4 / 2` are on the way to one.
    calculates = "=" in first and re.search(rf"(?<![_{{])\d.*=|[\d)] ?{_OPERATOR} ?[\d(]", first)
    goes_on = calculates and any("=" in part for part in others)
    is_clause = "=" not in first and not set(words).isdisjoint(_VERBS.split("|"))
    may_go_on = (enclosed or concludes) and ("=" in first or len(words) > 1)
    if not (numbered or goes_on or is_clause or may_go_on):
        return opening
    ending = read_ending("\n".join(parts)) or opening
    result, end = (found.answer.rpartition("=")[2].strip() for found in (opening, ending))
    if same_exactly(result, end) is True:
        return opening
    # Later calculations may also explain the first one, or check it by working backwards.
    used = _figures(first.rpartition("=")[2]) & _figures(" ".join(others))
    leads_on = used and not _figures(end) <= _figures(first)
    solved = re.match(r"\W*[a-z] ?=", others[-1])
    if numbered or (calculates and (leads_on or solved)) or (concludes and (calculates or words)):
        return ending
    rivals = (*ending.rivals, opening.answer, f"{opening.answer}, {ending.answer}")
    return Commitment(ending.answer, rivals, sure=False)


def read_sentence(sentence: str, *, leading: bool = False) -> tuple[Commitment, bool] | None:
    """A sentence's answer, and whether it is more than a passing mention.

    With `leading`, the sentence follows words like "the answer is", so its start counts most.
    """
    sentence = sentence[:2000] if leading else sentence[-2000:]
    found = _joined(sentence, _candidates(sentence))
    if not found:
        return None
    if leading and found[0].start <= 2 and (opening := _opening(sentence, found)):
        return opening, True
    role = max(candidate.role for candidate in found)
    if (
        role is _Role.COMPUTED
        and found[-1].role is _Role.STATED
        and _NEW_CLAUSE.search(sentence, found[-2].end, found[-1].start)
    ):
        return Commitment(found[-1].text, (found[-2].text,)), True
    *tied, best = (candidate.text for candidate in found if candidate.role is role)
    tied = [text for text in tied if same_exactly(best, text) is not True]
    if role is _Role.COMPUTED:
        return Commitment(best, tuple(tied)), True
    weaker = [c.text for c in found if _Role.GIVEN < c.role < role < _Role.STRESSED]
    together = [", ".join([*tied, best])] if tied else []
    rivals = (*tied, *weaker, *together, *_as_list(found))
    return Commitment(best, rivals, not tied), role > _Role.GIVEN


def doubt(text: str) -> re.Match[str] | None:
    """Where a text first takes something back, or begins to."""
    matches = filter(None, (_SECOND_THOUGHT.search(text), ADMISSION.search(text)))
    return min(matches, key=lambda match: match.start(), default=None)


def restates(first: str, second: str) -> bool:
    """Whether `second` may be `first` in another form, as in "1/3, or 0.33"."""
    same = same_exactly(first, second)
    return same is not False and (same in (True, None) or bool(re.fullmatch(r"\d*\.\d+", second)))


def _figures(text: str) -> set[str]:
    return set(re.findall(DIGITS, text))


def _opening(sentence: str, found: list[_Candidate]) -> Commitment | None:
    """The value that a sentence opens with, unless it is the subject: "3 boxes cost $12"."""
    first, *others = found
    end = clause.start() if (clause := _NEXT_CLAUSE.search(sentence, first.end)) else len(sentence)
    others = [c for c in others if c.start < end and c.role >= _Role.MENTIONED]
    parts = [c.text for c in others if sentence.endswith((" and ", "和 ", "と "), 0, c.start)]
    if parts:  # "14 bicycles and 6 tricycles"
        return Commitment(", ".join([first.text, *parts]), (first.text, *parts, *_as_list(found)))
    if first.role < _Role.STATED and any(c.role >= _Role.STATED for c in others):
        return None
    return Commitment(first.text, _as_list(found))


def _as_list(found: list[_Candidate]) -> tuple[str, ...]:
    """A sentence's values as the parts of one answer, if it has several."""
    parts = [candidate.text for candidate in found if candidate.role >= _Role.MENTIONED]
    return (", ".join(parts),) if len(parts) > 1 else ()


def _candidates(sentence: str) -> list[_Candidate]:
    spans: list[tuple[int, int, str, bool]] = []
    masked = sentence
    for span in _SPAN.finditer(sentence):
        content = span[span.lastgroup or 0]
        if span["inline"] and _WORDY.search(content) and "\\" not in content:
            continue  # Two prices, not a formula.
        masked = masked[: span.start()] + "\0" * len(span[0]) + masked[span.end() :]
        if content := content.strip().rstrip(".,"):
            spans.append((span.start(), span.end(), content, len(content) == 1 and content > "9"))
    for value in _VALUE.finditer(masked):
        text, after = value[0], masked[value.end() : value.end() + 40]
        unit = _UNIT.match(after)
        end = value.end()
        if unit and unit[0] == "k" and "$" in text:
            text, end = f"{text} thousand", end + 1
        elif unit and unit[1] != "in" and known_unit(unit[1].replace("²", "").partition("^")[0]):
            text, end = f"{text} {unit[1]}", end + len(unit[0])
        elif unit := _CHINESE_UNIT.match(after):
            text, end = text + unit[0], end + len(unit[0])
        elif re.match(r"[a-zA-Z]", after):
            continue  # A term such as 3x.
        weak = value["ordinal"] or re.match(r"-[a-z]", after) or text.lower() == "one"
        spans.append((value.start(), end, text, bool(weak)))
    found: list[_Candidate] = []
    for start, end, text, weak in sorted(spans)[-_MOST_VALUES:]:
        before = sentence[max(0, start - _CONTEXT_CHARS) : start]
        after = sentence[end : end + _CONTEXT_CHARS]
        if _OPERAND_AFTER.match(after) or _OPERAND_BEFORE.search(before[-40:]):
            continue
        if _DENIED.search(before[-40:]):
            continue
        role = _role(before, text, after)
        if weak and role < _Role.STATED:
            if text[0].isalpha():
                continue
            role = _Role.GIVEN
        around = before.rstrip("*"), text, after.lstrip("*")
        left, right = words if any(words := operating_words(*around)) else _limiting_words(*around)
        start, end, text = start - len(left), end + len(right), left + text + right
        if found and found[-1].end > start:  # "two thirds of 5"
            first = found.pop()
            start, text, role = first.start, sentence[first.start : end], max(role, first.role)
        found.append(_Candidate(text, role, start, end))
    return found


def operating_words(before: str, text: str, after: str) -> tuple[str, str]:
    """The words on each side of a value that make another of it, as in "half of 5 squared"."""
    left = _FUNCTION_BEFORE.search(before[-24:]) if before[-2:-1].isalpha() else None
    right = _PART_AFTER.match(after)
    if not right and not re.search(r"\d \w", text):  # Not "5 metres squared".
        right = _FUNCTION_AFTER.match(after)
    return left[0] if left else "", right[0] if right else ""


def _limiting_words(before: str, text: str, after: str) -> tuple[str, str]:
    """The words on each side of a value that make it only a limit, as in "is less than 5"."""
    left = _BOUND.search(before[-30:]) if before[-2:-1].isalpha() else None
    right = _BOUND_AFTER.match(after)
    if not (left or right):
        return "", ""
    words = left[0] if left else "", right[0] if right else ""
    lead = before.removesuffix(words[0]).lstrip("* ")
    if left and not left["inclusive"]:
        only_limits = not lead or bool(_STATED.search(lead[-40:]))
    else:
        # "It needs at least 5 buses" answers a question, and "it is at least 5" does not.
        counted = re.search(" [a-z]", text + after.removeprefix(words[1])[:2])
        only_limits = not counted and bool(re.search(r"^$|(?:\bis|\bbe|:) $", lead))
    return words if only_limits else ("", "")


def _role(before: str, text: str, after: str) -> _Role:
    near = before[-40:]
    if near.endswith("**") and before.count("**") % 2:
        return _Role.STRESSED
    clause = _SUBORDINATE.search(before)
    if clause and _RESTATED.match(clause[0]) and not _COMPARISON.match(after):
        clause = None
    if _COMPUTED.search(near) or "=" in text:
        return _Role.MENTIONED if clause and _PREMISE.match(clause[0]) else _Role.COMPUTED
    if clause or _GIVEN.search(near) or before.count("(") > before.count(")"):
        return _Role.GIVEN
    if _STATED.search(near):
        return _Role.STATED
    return _Role.CIRCUMSTANCE if _CIRCUMSTANCE.search(near) else _Role.MENTIONED


def _joined(sentence: str, candidates: list[_Candidate]) -> list[_Candidate]:
    """Make one candidate of "11 or 12", of "2, 3 and 5", and of "2 hours 30 minutes"."""
    found: list[_Candidate] = []
    for candidate in candidates:
        gap = sentence[found[-1].end : candidate.start] if found else ""
        whole = found[-1].text + gap + candidate.text if gap in (" ", ", ", " and ") else ""
        amount = whole[-1:].isalpha() and read_quantity(normalise(whole))
        if amount and amount.scale < 1:
            found[-1] = replace(found[-1], text=whole, end=candidate.end)
            continue
        alternative = _ALTERNATIVE.fullmatch(gap)
        listed = _ENUMERATION.fullmatch(gap) and re.match(
            r"$|[.,*]| and\b", sentence[candidate.end : candidate.end + 5]
        )
        if not alternative and not listed:
            found.append(candidate)
            continue
        first = found.pop()
        text = f"{first.text}{' or' if alternative else ','} {candidate.text}"
        if alternative and restates(first.text, candidate.text):
            text = first.text
        found.append(_Candidate(text, max(first.role, candidate.role), first.start, candidate.end))
    return found
