"""Multiple choice where the gold is words, which no rule can perturb."""

import random
from collections.abc import Mapping

from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Origin
from corrigo.synth.reformulation.choices import Choices
from corrigo.synth.reformulation.gates import confusable_options
from corrigo.synth.verifier import Verifier


async def make_worded_choices(
    verifier: Verifier, problem: Problem, offered: Mapping[str, Origin], count: int
) -> Choices | None:
    """Models' wrong answers go first, then those nearest to the gold in length."""
    gold, rng = problem.answer, random.Random(f"{problem.id}/{count}")
    length = len(gold.split())

    def distance(answer: str) -> tuple[bool, int]:
        return offered[answer] is Origin.TEMPLATE, abs(len(answer.split()) - length)

    options = [gold]
    for answer in sorted((a for a in offered if _looks_like(gold, a)), key=distance):
        # The whole problem is asked, since an alias of the gold need share no word with it.
        ruling = await verifier.acheck(problem, rf"\boxed{{{answer}}}")
        if ruling.verdict is Verdict.WRONG and not await confusable_options(
            verifier, [*options, answer]
        ):
            options.append(answer)
        if len(options) == count:
            rng.shuffle(options)
            origins = ("gold" if option == gold else offered[option] for option in options)
            return Choices(tuple(options), tuple(origins))
    return None


def _looks_like(gold: str, answer: str) -> bool:
    """A sentence among names, or a lower-case word, would be ruled out at a glance. Another form
    of the same word, as "Norwegian" is of "Norway", might be right."""
    return (
        answer[:1].isupper() == gold[:1].isupper()
        and any(map(str.isdigit, answer)) == any(map(str.isdigit, gold))
        and answer.endswith(".") == gold.endswith(".")
        and answer[:4].casefold() != gold[:4].casefold()
        and "\n" not in answer
        and len(answer.split()) <= len(gold.split()) + 2
    )
