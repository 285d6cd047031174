"""The `qa` kind: a short answer in words, matched against the gold and its aliases."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any, ClassVar

from corrigo.storage import spans
from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.kind import Ruling, TaskKind
from corrigo.synth.tasks.options import options_in
from corrigo.synth.tasks.phrases import same, words
from corrigo.synth.tasks.trace import Episode
from corrigo.synth.tools.react import FINISH

_VERDICTS = {True: Verdict.CORRECT, False: Verdict.WRONG, None: Verdict.UNDECIDED}
_LONGEST_BARE_ANSWER = 8


class ShortAnswers(TaskKind):
    version = "qa@4"
    short_answers = True
    can_be_hedged = True
    optional: ClassVar[tuple[str, ...]] = ("aliases", "answer_aliases")
    error_types = {
        "question_misinterpretation": "misreads what the question says or asks for",
        "invented_information": "states a fact that is false, or that nothing supports",
        "concept_confusion": "takes one person, place or thing for another",
        "missing_step": "stops at a fact that is only on the way to the answer",
        "nonsensical_output": "repeats itself or writes something with no meaning",
    }

    def read_gold(self, value: Any) -> tuple[str, dict[str, Any]] | None:
        """A list holds alternatives. So does an object, as SQuAD's and Search-R1's do."""
        if isinstance(value, dict):
            value = [value.get(key) for key in ("value", "text", "answer", "target", "aliases")]
        if not isinstance(value, list):
            return super().read_gold(value)
        flat = (one for item in value for one in (item if isinstance(item, list) else [item]))
        texts = (str(one).strip() for one in flat if isinstance(one, str | int | float))
        gold, *aliases = [*dict.fromkeys(filter(None, texts))] or [""]
        return gold, {"alternatives": aliases} if aliases else {}

    def judge(self, problem: Problem, episode: Episode) -> Ruling:
        marked = answer = self.final_answer(episode.said)
        if answer is None:
            # What an agent says before its last turn is on the way to its answer.
            is_trace = episode.exchanges[1:] and episode.said.strip()
            answer = (spans.said(episode.exchanges[-1].said) if is_trace else episode.said).strip()
        found = {same(gold, answer, problem.question) for gold in accepted(problem)}
        if not words(answer) and True not in found:
            return Ruling(Verdict.NO_ANSWER)
        right = True if True in found else None if None in found else False
        if not right and (chosen := _chosen(problem.question, answer)):
            right = chosen == _chosen(problem.question, problem.answer)
        # An answer that nothing marks may be anywhere in the prose, in other words.
        if right is False and not marked and len(words(answer)) > _LONGEST_BARE_ANSWER:
            right = None
        return Ruling(_VERDICTS[right], answer[-500:], "exact")

    def final_answer(self, said: str) -> str | None:
        """ReAct's harness stops at the first `finish[...]`."""
        finish = FINISH.search(said)
        return finish["answer"].strip() if finish else super().final_answer(said)

    async def rivals(self, problem: Problem) -> Sequence[str] | None:
        return None if any(map(str.isdigit, problem.answer)) else ()

    def equal(self, gold: str, answer: str) -> bool | None:
        return same(gold, answer)


def accepted(problem: Problem) -> list[str]:
    """An override's gold stands alone: the aliases were those of the gold that it replaced."""
    is_replaced = problem.imported_answer not in (None, problem.answer)
    spec = json.loads(problem.spec) if problem.spec and not is_replaced else {}
    option = options_in(problem.question).get(_chosen(problem.question, problem.answer) or "")
    given = (spec[name] for name in ("alternatives", *ShortAnswers.optional) if name in spec)
    aliases = (one if isinstance(one, list) else [one] for one in given)
    return [option or problem.answer, *map(str, chain(*aliases))]


def _chosen(question: str, answer: str) -> str | None:
    """The option that an answer names by its letter, its text or both."""
    if answer in (options := options_in(question)):
        return answer
    for letter, text in options.items():
        forms = (letter, text, f"{letter} {text}", f"option {letter}")
        if any(words(form) == words(answer) and same(form, answer) for form in forms):
            return letter
    return None
