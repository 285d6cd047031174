"""Whether a text gives the answer away, or shows that its writer was helped."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

from corrigo.storage.records.attempts import Verdict
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.style import MARKER
from corrigo.synth.kit import Kit
from corrigo.synth.prompts import NOT_A_PROMPT
from corrigo.synth.tasks.maths.equations import equations, numbers
from corrigo.synth.tasks.maths.equations.parser import STARTERS, parse
from corrigo.synth.tasks.maths.equations.tokens import tokenise

_HELP = re.compile(
    r"""\b(?:
      hints?|answer\ key|ground[- ]truth|guidance|feedback
    | reference(?!\ (?:angle|point|frame|triangle|line|level))
    | (?:provided|given|official|model|sample|worked|gold|expected|supplied|suggested|above)
      \ (?:correct\ |final\ )?(?:solution|answer)
    | (?:solution|answer)\ (?:provided|given|supplied|shown)
    | (?:according\ to|based\ on|looking\ at|as\ in|following)\ the\ (?:correct\ )?solution
    | (?:I|we)(?:\ was|\ were|\ am|\ are|'ve\ been)\ (?:told|given)\ (?:that\ )?the\ answer
    | (?:we|I)\ know\ (?:that\ )?the\ (?:final\ |correct\ )?answer\ (?:is|should|must)
    | the\ (?:student|teacher)(?:'s)?\ (?:solution|answer|attempt|mistake|error|step|work)
    | (?:previous|earlier|last|first)\ (?:attempt|response|reply|message)
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_MATHS = re.compile(r"\$\$(.+?)\$\$|\$([^$\n]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL)
_RIGHT_SIDE = re.compile(
    r"(?:=|\bis\b|\bequals\b)\s*([^=\n]+?)(?=[.,;]?(?:\s+[a-z]{2,}\b|\s*$)|=)", re.M
)
_COMMITS = re.compile(r"\\boxed|####|\banswer(?: is|:| =)", re.IGNORECASE)
_LAYOUT = re.compile(r"\\(?:left|right|text|mathrm|[,;! ])|[\s${}]")
_SENTENCE_END = re.compile(r"\{[{%#].*?[#%}]\}|[.:!?\n]", re.DOTALL)
_TELLING_WORDS = 5


def mention_of_help(case: Case, text: str) -> str | None:
    """The words that speak of a reference or hint. The question's own words don't count."""
    question = case.problem.question.lower()
    mentions = (match[0] for match in _HELP.finditer(text))
    return next((m for m in mentions if m.lower().removesuffix("s") not in question), None)


def echo_of_prompt(kit: Kit, case: Case, text: str) -> str | None:
    """A whole sentence of a method's prompt, which training will not show, if `text` repeats it."""
    written, own = _spoken(text), _spoken(f"{case.attempt.prompt} {case.attempt.response}")
    for template in kit.prompts.sources("correct_").values():
        for sentence in _sentences(template):
            if sentence in written and sentence not in own:
                return sentence.strip()
    return None


async def leaks(kit: Kit, case: Case, text: str) -> bool:
    """Whether `text` holds the answer in any form. A number that the question gives is no leak."""
    gold, value = case.problem.answer, case.gold
    text = MARKER.sub("", text)
    if _COMMITS.search(text):
        ruling = await kit.verifier.acheck(gold, text)
        if ruling.verdict is Verdict.CORRECT:
            return True
    if value is not None:
        if abs(value) in case.given:
            return False
        # A calculation that the attempt itself set up came from no one else.
        own = any(equation.value == value for equation in equations(case.wrong_step))
        forms = {abs(value), abs(value) / 100} if "%" in gold else {abs(value)}
        return any(number.value in forms for number in numbers(text)) or (
            not own and value in _values(text)
        )
    if _spells(text, gold):
        return not _spells(case.problem.question, gold)
    for candidate in _candidates(text):
        if await kit.verifier.aequal(gold, candidate):
            return True
    return False


@lru_cache(maxsize=64)
def _sentences(template: str) -> tuple[str, ...]:
    if template.startswith(NOT_A_PROMPT):
        return ()
    sentences = map(_spoken, _SENTENCE_END.split(template))
    return tuple(sentence for sentence in sentences if len(sentence.split()) >= _TELLING_WORDS)


def _spoken(text: str) -> str:
    """Its words alone, with a space on both sides of each."""
    return " ".join(["", *re.findall(r"\w+", text.lower()), ""])


def _values(text: str) -> Iterator[Fraction]:
    """What each expression comes to, whether or not the text works it out."""
    tokens, at = tokenise(text, 0, len(text)), 1
    while at < len(tokens) - 1:
        side = parse(tokens, at) if tokens[at].kind in STARTERS else None
        at = max(side.stop if side else 0, at + 1)
        if side:
            yield side.tree.value


def _spells(text: str, gold: str) -> bool:
    bare = _LAYOUT.sub("", gold).replace("dfrac", "frac")
    if bare.isalpha():
        return bool(re.search(rf"\b{bare}\b", text, re.IGNORECASE if len(bare) > 1 else 0))
    squeezed = _LAYOUT.sub("", text).replace("dfrac", "frac")
    return bool(re.search(rf"(?<!\d){re.escape(bare)}(?!\d)", squeezed))


def _candidates(text: str) -> list[str]:
    spans = [next(filter(None, match.groups())) for match in _MATHS.finditer(text)]
    sides = [side for span in spans for side in span.split("=")]
    sides += _RIGHT_SIDE.findall(_MATHS.sub(" ", text))
    sides += [text[number.start : number.end] for number in numbers(text)]
    return [side for side in dict.fromkeys(s.strip(" .,&") for s in sides) if side]
