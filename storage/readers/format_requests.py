"""Take a request for an answer format off a question.

The task adds its own, and a problem's id must not depend on a trainer's. A sentence is taken for
such a request only if it has no word beyond a small vocabulary, so that "Round to one decimal and
put your answer in a box" loses nothing.
"""

import re

_REACH = 500
_FORMAT = re.compile(
    r"""\$? \\{1,2}boxed (?:\{+ \s? (?:\.{3}|<?(?:your.|final.)?answer>?)? \s? \}+ | (?!\s?\{)) \$?
    | \#{4} (?:\s?<[a-z _]{1,20}>)?
    | </?answer> (?:\s?\.{3})?
    | (?: (?:Answer|ANSWER): | (?<=["'`“])The\ (?:final\ )?answer\ is )
      (?:\s?(?:<[a-z _]{1,20}>|\[[a-z _]{1,20}\]))?
    | \$(?:Answer|ANSWER)\b""",
    re.VERBOSE,
)
_VOCABULARY = frozenset(
    """
    a about after always an and answer around as at be before box by can carefully clearly conclude
    e.g efficiently else enclose enclosed end ensure exactly final finally finish first follow
    following for form format formatted give given here i.e in inside is it its last let let's
    letter like line make math mathematical must no nothing of on only out output own place placed
    please present problem process provide put question quotes reason reasoning remember reply
    respond response result return should show so solution solve state step steps sure tag tags
    that the then think this through to us use using where with within without work wrap write
    written you your
    """.split()  # noqa: SIM905
)
_WORD = re.compile(r"[a-z](?:[a-z'’]|\.(?=[a-z]\b))*|[^\s\-.,:;!\"'`“”()*]")
_ABOUT_THE_ANSWER = re.compile(r"(?i)\b(?:answer|response|result|line|format)\b")
# These go with a request that they stand beside. Alone, they stay.
_COMPANION = re.compile(r"(?i)step.by.step|\bthink\b|\bfollowing (?:math\w* )?(?:problem|question)")
_SENTENCE_END = re.compile(r"(?<=[.!:])(?<!i\.e\.)(?<!e\.g\.)(?<!\.\.\.)\s+(?=[A-Z])|\n\s*")
_BREAK = re.compile(r"(?<=[.!:}])\s+|\n\s*")
_START = re.compile(r"(?<=\s)(?:[A-Z]|(?:and|then|put|output|give|write|return|end)\b)")
# DAPO's and Search-R1's.
_PREAMBLE = re.compile(
    r"Solve the following math problem step by step\.[^\n]{0,300}\n\n"
    r"|Answer the given question\. You must conduct reasoning "
    r"(?s:.{0,900}?)</answer>\.\s+Question: "
)


def without_format_request(question: str) -> str:
    if _FORMAT.search(question, max(0, len(question) - _REACH)):
        starts = (m.start() for m in _START.finditer(question, max(0, len(question) - _REACH)))
        question = question[: next((at for at in starts if _asks(question[at:])), None)].rstrip()
    if opening := _PREAMBLE.match(question):
        return question[opening.end() :]
    if _FORMAT.search(question, 0, _REACH):
        breaks = reversed(list(_BREAK.finditer(question, 0, _REACH)))
        found = (b for b in breaks if _opens(question, b.end()) and _asks(question[: b.start()]))
        question = question[next((gap.end() for gap in found), 0) :]
    return question


def _opens(question: str, at: int) -> bool:
    return at < len(question) and not question[at].islower()


def _asks(text: str) -> bool:
    """Whether a text is a request for a format, and nothing else."""
    words = _WORD.findall(_FORMAT.sub(" ", text).replace("’", "'").lower())
    if len(words) < 3 or not _VOCABULARY.issuperset(words):
        return False
    sentences = _SENTENCE_END.split(text)
    asking = [bool(_FORMAT.search(s) and _ABOUT_THE_ANSWER.search(s)) for s in sentences]
    return any(asking) and all(
        asks or _COMPANION.search(sentence)
        for asks, sentence in zip(asking, sentences, strict=True)
    )
