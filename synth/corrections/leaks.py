"""Whether a text gives the answer away, or shows that its writer was helped."""

import re
from functools import lru_cache

from corrigo.storage.records.attempts import Verdict
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.style import MARKER, spoken
from corrigo.synth.kit import Kit
from corrigo.synth.prompts import NOT_A_PROMPT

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
    | your\ (?:mistake|error) | corrected\ (?:solution|step) | I\ understand\ the\ task
    | (?:previous|earlier|last|first)\ (?:attempt|response|reply|message)
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_COMMITS = re.compile(r"\\boxed|####|\banswer(?: is|:| =)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"\{[{%#].*?[#%}]\}|[.:!?\n]", re.DOTALL)
_TELLING_WORDS = 5


def mention_of_help(case: Case, text: str) -> str | None:
    """The words that speak of a reference or hint. The question's own words don't count."""
    question = case.problem.question.lower()
    mentions = (match[0] for match in _HELP.finditer(text))
    return next((m for m in mentions if m.lower().removesuffix("s") not in question), None)


def echo_of_prompt(kit: Kit, case: Case, text: str) -> str | None:
    """A whole sentence of a method's prompt, which training will not show, if `text` repeats it."""
    written, own = spoken(text), spoken(f"{case.attempt.prompt} {case.attempt.response}")
    for template in kit.prompts.sources("correct_").values():
        for sentence in _sentences(template):
            if sentence in written and sentence not in own:
                return sentence.strip()
    return None


async def leaks(kit: Kit, case: Case, text: str) -> bool:
    """Whether `text` holds the answer in any form."""
    text = MARKER.sub("", text)
    if kit.kind.short_answers and _COMMITS.search(text):
        ruling = await kit.verifier.acheck(case.problem, text)
        if ruling.verdict is Verdict.CORRECT:
            return True
    return await case.states_gold(kit, text)


@lru_cache(maxsize=64)
def _sentences(template: str) -> tuple[str, ...]:
    if template.startswith(NOT_A_PROMPT):
        return ()
    sentences = map(spoken, _SENTENCE_END.split(template))
    return tuple(sentence for sentence in sentences if len(sentence.split()) >= _TELLING_WORDS)
