"""What makes a question easier: wrong options from its passages, and its first hop."""

import re
from collections.abc import Sequence

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.qa import accepted
from corrigo.synth.tasks.search.evidence import holds
from corrigo.synth.tasks.search.names import names_in
from corrigo.synth.tasks.search.passages import SENTENCE_END, Passage, supporting
from corrigo.synth.tasks.search.tool import gist


def rivals_in(problem: Problem, passages: Sequence[Passage]) -> list[str]:
    """The passages' names, less the question's own. Those that follow the same word as the gold
    go first: what follows "by" tends to be a person, and what follows "in" a place."""
    text = " ".join(passage.text for passage in passages)

    def cues(name: str) -> set[str]:
        return set(re.findall(rf"(\S+) {re.escape(name)}", text))

    like_gold = cues(problem.answer)
    names = (name for passage in passages for name in names_in(passage.text))
    new = (name for name in dict.fromkeys(names) if name[2:] and not holds(problem.question, name))
    return sorted(new, key=lambda name: like_gold.isdisjoint(cues(name)))


def first_hops(problem: Problem) -> list[str]:
    """The sentences that lead from the question to the next passage, then their whole passage."""
    evidence = [passage for passage in supporting(problem) if passage.text]
    asked = {*gist(problem.question)}
    if len(evidence) < 2:
        return []
    first = max(
        evidence, key=lambda one: len(asked & {*gist(one.title)}) / (len(gist(one.title)) or 1)
    )
    # A question that compares two things names the gold itself.
    golds = accepted(problem)
    secrets = [] if holds(problem.question, golds[0]) else golds

    def is_safe(text: str) -> bool:
        return not any(holds(text, gold) for gold in secrets)

    safe = [*filter(is_safe, SENTENCE_END.split(first.text))]
    onward = [one.title.partition(" (")[0] for one in evidence if one is not first]
    bridge = [sentence for sentence in safe if any(holds(sentence, title) for title in onward)]
    hints = dict.fromkeys(" ".join(sentences) for sentences in (bridge, safe) if sentences)
    heading = f"{first.title}: " if first.title and is_safe(first.title) else ""
    return [heading + hint for hint in hints]
