"""Take out what a model says about an error that is no longer in its trace."""

import re

from corrigo.storage import spans

_PERSON = r"(?:I|we)(?:'ve|'m| have| had| am)?(?: \w+ly| also| just| still)?"
_SLIP = r"(?:errors?|mistakes?|bugs?|typos?|oversight|exception|issues?)"
_OWNS_UP = rf"""
    {_PERSON}\ (?:made\ (?:\w+\ ){{1,3}}{_SLIP}|forgot|neglected|overlooked|missed|mis[a-z]{{4,}}ed)
    | there(?:'s|\ is|\ was|\ were|\ might\ be)\ (?:still\ )?(?:an?|another|some)
      \ (?:\w+\ )?{_SLIP}"""
_MENTION = rf"""{_OWNS_UP}
    | apolog | sorry | oops | whoops | my\ bad | mistakenly | inconvenience | oversight | traceback
    | (?-i:[A-Z]\w+(?:Error|Exception)) | (?:syntax|name|type|import|indentation|runtime)\ error
    | (?:the|that|this|my|our|same|earlier|previous|last|an|another|without|no)\ {_SLIP}\b
      (?!\ (?:term|function|bound|bar|rate|margin))
    | (?:previous|first|last|earlier|initial|failed)\ (?:attempt|try) | this\ time | timed\ out
    | (?:code|call|cell|program|script|that|it|approach|import|execution)
      \ (?:failed|crashed|raised|threw|did(?:n't|\ not)\ (?:work|run))
    | (?:is|was|been|now)\ (?:fixed|resolved|corrected)(?!\ (?:at|to|by|in|for|into)\b)
    | now\ (?:it\ )?works | (?:it|that|code)\ (?:works|worked|runs)\ now
    | (?:corrected|revised)\ (?:\w+\ )?(?:code|version|approach) | fixed\ (?:code|version)
    | (?:after|by)\ (?:fixing|correcting) | (?:with|after)\ (?:the|this|that)\ (?:fix|correction)
    | (?:fix|correct)\ (?:that|this|it|the\ (?:code|syntax|import|indentation))\b
    | (?:try|run\ (?:it|that|this|the\ code))\ (?:\w+\ )?again | retry | re-?run"""
# In the turn that answers an error, these too are about it. Elsewhere they are plain reasoning.
_REACTION = rf"""{_MENTION}
    | {_SLIP} | (?:it|this|that)\ (?:seems|appears|looks) | (?:the\ )?problem\ (?:is|was)\ that
    | (?:different|another|other|alternative)\ (?:approach|method|way|tactic|angle|strategy)
    | (?:not|n't|never)\ (?:\w+\ )?(?:defined|imported|declared|available|installed|supported
        |callable|iterable|exist|have|accept|support|work)
    | undefined | (?:can't|cannot|couldn't|unable\ to)\b | only\ (?:accepts|takes)
    | too\ (?:long|slow|much) | (?:modify|fix|correct|adjust|rewrite)\ (?:the|my|our)
    | should\ have | was\ (?:wrong|incorrect|missing) | incorrectly | fail(?:ed|s|ure)"""


def _words(pattern: str) -> re.Pattern[str]:
    spaced = pattern.replace(_PERSON, _PERSON.replace(" ", r"\ "))
    return re.compile(rf"\b(?:{spaced})", re.VERBOSE | re.IGNORECASE)


_ADMISSIONS, _MENTIONS, _REACTIONS = map(_words, (_OWNS_UP, _MENTION, _REACTION))
_BREAK = re.compile(
    rf"((?:(?<=[.!?])(?<!\b\d\.)[ \t]+|\s*\n\s*|\s*(?:{spans.OPENS}|{spans.CLOSES})\s*)+)"
)
_LEANS_BACK = re.compile(r"(?:This|That|These|Those|It|They|Because|Which)\b")
_ORPHAN = re.compile(r"(?:Let's|Let me|I'll|I will)\b.{0,20}?\b(?:it|them|that|this)\b")
_EMPTY_THOUGHT = re.compile(rf"(?:{spans.OPENS})\s*(?:{spans.CLOSES})\s*")
# "Let me fix that and compute x again" still says what comes next.
_SALVAGE = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (
            r"^(Let me|Let's|I'll|I will) (?:correct|fix) "
            r"(?:that|this|it|the \w+),? and (?:then )?",
            r"\1 ",
        ),
        (
            r"^(?:To (?:fix|correct|avoid|resolve|work around) (?:this|that|it)"
            r"|Instead|This time), ",
            "",
        ),
        (r"(?<!\btry) (?:again|instead|once more|this time)(?=[.:]?$)", ""),
    )
]
_COMMENT = re.compile(r"(?m)(?:^[ \t]*|[ \t]+)#[^\n'\"]*(?:'[a-z][^\n'\"]*)?$\n?")
_FIX_IN_CODE = re.compile(
    r"(?i)\b(?:correct(?:ed|ing|ion|ly)|fix(?:ed|ing)?\b(?! \w)|again|missing import"
    r"|re-?(?:initiali[sz]|defin|import|declar)\w+)"
)
_NAME_OF_A_FIX = re.compile(r"\b\w+_corrected\b|\bcorrected_\w+")


def scrubbed(text: str, question: str, *, answers_error: bool = False) -> str:
    """The text less its sentences about the error. The question's own words are never such."""
    pattern = _REACTIONS if answers_error else _MENTIONS
    pieces = _BREAK.split(text)
    kept, dropped = [], False
    for sentence, gap in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        for phrase, replacement in _SALVAGE if answers_error else ():
            if (shorter := phrase.sub(replacement, sentence)) != sentence:
                sentence = shorter[:1].upper() + shorter[1:]
        leans = (
            dropped and answers_error and (_LEANS_BACK.match(sentence) or _ORPHAN.match(sentence))
        )
        dropped = bool(leans or _found(pattern, sentence, question))
        if not dropped:
            kept += [sentence, gap]
        elif "<" in gap:
            kept.append(gap)
        elif kept and "<" not in kept[-1] and (gap.count("\n") > kept[-1].count("\n") or not gap):
            kept[-1] = gap
    cleaned = "".join(kept)
    return text if cleaned == text else _EMPTY_THOUGHT.sub("", cleaned)


def scrubbed_code(code: str, question: str) -> str:
    """The code less its comments about the error."""

    def kept(comment: re.Match[str]) -> str:
        if not (
            _found(_MENTIONS, comment[0], question) or _found(_FIX_IN_CODE, comment[0], question)
        ):
            return comment[0]
        is_line = comment.start() == 0 or code[comment.start() - 1] == "\n"
        return "" if is_line or not comment[0].endswith("\n") else "\n"

    return _COMMENT.sub(kept, code).strip()


def admission(text: str, question: str) -> str | None:
    """The words in which a text owns up to a mistake."""
    return _found(_ADMISSIONS, text, question)


def name_of_a_fix(code: str, question: str) -> str | None:
    """A variable such as `x_corrected`."""
    return None if "corrected" in question else _found(_NAME_OF_A_FIX, code, question)


def _found(pattern: re.Pattern[str], text: str, question: str) -> str | None:
    asked = question.lower()
    for match in pattern.finditer(text.replace("’", "'")):
        last = match[0].split()[-1].lower()
        is_subject = re.fullmatch(_SLIP, last) and last.rstrip("s") in asked
        if not (is_subject and not _ADMISSIONS.match(match[0])) and match[0].lower() not in asked:
            return match[0]
    return None
