"""The `qa` kind: a short answer in words, matched against the gold and its aliases."""

import json
import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import chain
from typing import Any

from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.numerals import numbers
from corrigo.synth.tasks.kind import Ruling, TaskKind
from corrigo.synth.tasks.options import options_in
from corrigo.synth.tasks.trace import Episode
from corrigo.synth.tools.react import FINISH

_COMMAND = re.compile(r"\\[a-zA-Z]+")
_ACCENT = re.compile("(?<=[a-zA-Z])[\u0300-\u036f]+")
_JOINER = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\b[^\W\d])\.(?=[^\W\d]\b)|['’]")
_WORD = re.compile(r"(?:(?<!\w)-(?=\d))?\d+(?:\.\d+)+|(?<!\w)-\d+|[^\W_]+[+#]*")
_ARTICLES = frozenset({"a", "an", "the"})
_FILLERS = _ARTICLES | {"of", "in", "on", "at", "and", "or", "to", "is", "was", "by", "for"}
_ALIKE = 0.8


class ShortAnswers(TaskKind):
    version = "qa@2"
    short_answers = True
    optional = ("aliases", "answer_aliases")
    error_types = {
        "question_misinterpretation": "misreads what the question says or asks for",
        "invented_information": "states a fact that is false, or that nothing supports",
        "concept_confusion": "takes one person, place or thing for another",
        "missing_step": "stops at a fact that is only on the way to the answer",
        "nonsensical_output": "repeats itself or writes something with no meaning",
    }

    def read_gold(self, value: Any) -> tuple[str, dict[str, Any]] | None:
        """A list holds alternatives. So does an object, as SQuAD's and TriviaQA's are."""
        if isinstance(value, dict):
            value = [value.get(key) for key in ("value", "text", "answer", "aliases")]
        if not isinstance(value, list):
            return super().read_gold(value)
        flat = (one for item in value for one in (item if isinstance(item, list) else [item]))
        texts = (str(one).strip() for one in flat if isinstance(one, str | int | float))
        gold, *aliases = [*dict.fromkeys(filter(None, texts))] or [""]
        return gold, {"alternatives": aliases} if aliases else {}

    def judge(self, problem: Problem, episode: Episode) -> Ruling:
        marked = self.final_answer(episode.said)
        answer = episode.said.strip() if marked is None else marked
        if not words(answer):
            return Ruling(Verdict.NO_ANSWER)
        same = _matches(accepted(problem), answer)
        if not same and (chosen := _chosen(problem.question, answer)):
            same = chosen == problem.answer
        # An answer that nothing marks may be anywhere in the prose, in other words.
        if same is False and not marked and len(words(answer)) > 8:
            same = None
        verdicts = {True: Verdict.CORRECT, False: Verdict.WRONG, None: Verdict.UNDECIDED}
        return Ruling(verdicts[same], answer[-500:], "exact")

    def final_answer(self, said: str) -> str | None:
        """ReAct's harness stops at the first `finish[...]`."""
        finish = FINISH.search(said)
        return finish["answer"].strip() if finish else super().final_answer(said)

    async def rivals(self, problem: Problem) -> Sequence[str] | None:
        return None if any(map(str.isdigit, problem.answer)) else ()

    def equal(self, gold: str, answer: str) -> bool | None:
        return _matches([gold], answer)


def accepted(problem: Problem) -> list[str]:
    """An override's gold stands alone: the aliases were those of the gold that it replaced."""
    spec = json.loads(problem.spec) if problem.spec and not problem.imported_answer else {}
    options = options_in(problem.question)
    given = (spec[name] for name in ("alternatives", *ShortAnswers.optional) if name in spec)
    aliases = (one if isinstance(one, list) else [one] for one in given)
    return [options.get(problem.answer, problem.answer), *map(str, chain(*aliases))]


def _chosen(question: str, answer: str) -> str | None:
    """The option that an answer names by its letter, its text or both."""
    for letter, text in options_in(question).items():
        if words(answer) in map(words, (letter, text, f"{letter} {text}", f"option {letter}")):
            return letter
    return None


def _matches(golds: list[str], answer: str) -> bool | None:
    """None for a near miss: exact match alone rejects many answers that people accept."""
    given, wanted = words(answer), [words(gold) for gold in golds]
    if given in wanted:
        return True
    return None if any(_is_near(gold, given) for gold in wanted if gold and given) else False


def _is_near(gold: list[str], given: list[str]) -> bool:
    stems = [{word.removesuffix("s") for word in {*side} - _FILLERS} for side in (gold, given)]
    if stems[0] & stems[1]:
        return True
    values = [[number.value for number in numbers(" ".join(side))] for side in (gold, given)]
    if any(values):  # One may spell the number out.
        return values[0] == values[1] and gold[0].startswith("-") == given[0].startswith("-")
    initials = ["".join(w[0] for w in side if w not in _FILLERS) for side in (gold, given)]
    one, other = "".join(gold), "".join(given)
    if one == initials[1] or other == initials[0] or (one and one in other and len(one) > 3):
        return True
    return SequenceMatcher(None, one, other[:200]).ratio() >= _ALIKE


def words(text: str) -> list[str]:
    """Without case, accents, punctuation, LaTeX commands or a leading article."""
    text = _ACCENT.sub("", unicodedata.normalize("NFKD", _COMMAND.sub(" ", text)))
    found = _WORD.findall(_JOINER.sub("", unicodedata.normalize("NFC", text).casefold()))
    return found[1:] if found[1:] and found[0] in _ARTICLES else found
