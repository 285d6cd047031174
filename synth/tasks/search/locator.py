"""The `evidence` locator: the first turn that the trace's own results show to be wrong."""

from collections.abc import Iterator

from corrigo.synth.diagnosis.locator import Finding, Locator, Sign, WrongAttempt
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.phrases import words
from corrigo.synth.tasks.search.evidence import (
    Evidence,
    holds,
    names_and_numbers,
    own_words,
    unseen,
)
from corrigo.synth.tasks.search.index import terms
from corrigo.synth.tasks.search.tool import queries_in

ERROR_TYPES = {
    "failed_call": "writes a call that is malformed, or that fails",
    "repeated_query": "searches again for what it has searched for",
    "poor_query": "searches for something that does not lead to the evidence",
    "early_answer": "answers, or gives up, before the evidence has been retrieved",
    "ignored_evidence": "has retrieved the evidence, and does not answer from it",
}
_MEANINGS = {**ERROR_TYPES, "invented_information": "states a fact that is in no passage"}

# For each kind of evidence, the findings that named the first wrong turn and all that were made, on
# models' own mistakes. Injected ones are easier. `python -m benchmarks.search_diagnosis` prints it.
RECORD = {
    "answer after one search, evidence missing": (52, 60),
    "answer after one search, evidence retrieved": (13, 13),
    "answer after several searches, evidence missing": (7, 28),
    "answer after several searches, evidence retrieved": (26, 43),
    "answer with no search": (21, 25),
    "long search that never finds the evidence": (13, 26),
    "query for a name from nowhere": (6, 13),
    "query that names nothing": (5, 16),
    "repeat of the first query": (16, 22),
}
_LONGEST_QUOTE = 60
_MOST_HOPS = 4


def first_wrong_turn(evidence: Evidence, answer: str | None) -> Finding:
    signs = [*_of_calls(evidence), *_of_missing_passages(evidence), _of_answer(evidence, answer)]
    sign = min(signs, key=lambda one: one.turn)
    return sign.finding(RECORD, _MEANINGS[sign.error_type].capitalize())


def _of_calls(evidence: Evidence) -> Iterator[Sign]:
    asked: list[set[str]] = []
    for turn, exchange in enumerate(evidence.trace):
        queries, seen = queries_in(exchange), evidence.before(turn)
        stems = [{*terms(query)} for query in queries]
        if repeat := next((q for q, s in zip(queries, stems, strict=True) if s in asked), None):
            kind = "repeat of the first query" if turn == 1 else "later repeat of a query"
            text = f"I had already searched for {_quoted(repeat, 'that')}."
            yield Sign(turn, kind, "repeated_query", text)
        elif exchange.failed:
            text = "That call failed, so it found nothing."
            yield Sign(turn, "failed call", "failed_call", text)
        asked += filter(None, stems)
        if not queries:
            continue
        if not any(one & {*terms(seen)} for one in stems):
            text = "That query has nothing to do with the question."
            yield Sign(turn, "query off the subject", "poor_query", text)
        if evidence.has_the_answer:
            continue  # Then the searches did their job, however they were worded.
        if evidence.is_idle(turn):
            text = "That search brought only what I had already seen."
            yield Sign(turn, "search that brings nothing new", "repeated_query", text)
        elif name := unseen(names_and_numbers("\n".join(queries)), seen):
            text = f"I searched for {_quoted(name, 'a name')}, which I have not seen anywhere."
            yield Sign(turn, "query for a name from nowhere", "invented_information", text)
        elif _names_nothing(evidence, turn, set().union(*stems)):
            text = "That query does not name what I am looking for."
            yield Sign(turn, "query that names nothing", "poor_query", text)
        elif not any(evidence.results[turn:]):
            yield Sign(turn, "search that finds nothing", "poor_query", "That found nothing.")


def _names_nothing(evidence: Evidence, turn: int, stems: set[str]) -> bool:
    asked = names_and_numbers(evidence.problem.question)
    found = "\n".join(evidence.results[:turn])
    # A result may be one bare name, and so stand at the start of its sentence.
    named = [*asked, *(word for word in found.split() if not word.islower())]
    return bool(asked) and stems.isdisjoint(terms(" ".join(named)))


def _of_missing_passages(evidence: Evidence) -> Iterator[Sign]:
    """With supporting facts: the first search after which none of the missing ones ever came."""
    missing = [passage for passage, turn in evidence.arrivals.items() if turn is None]
    turn = max((at for at in evidence.arrivals.values() if at is not None), default=-1) + 1
    if missing and not evidence.has_the_answer and turn < len(evidence.trace):
        queries = " ".join(queries_in(evidence.trace[turn]))
        titles = [passage.title.partition(" (")[0] for passage in missing]
        leads = [title for title in titles if holds(evidence.before(turn), title)]
        if queries and leads and not any(holds(queries, title) for title in leads):
            text = "That query leaves out the name that I need to look up next."
            yield Sign(turn, "query that passes over a lead", "poor_query", text)


def _of_answer(evidence: Evidence, answer: str | None) -> Sign:
    """The fewer searches stand before the answer, the less room there is for an earlier fault."""
    last = len(evidence.trace) - 1
    if not any(exchange.calls for exchange in evidence.trace):
        text = "I replied without searching, so nothing bears that out."
        return Sign(0, "answer with no search", "early_answer", text)
    has_it = evidence.is_complete
    if not has_it and last > _MOST_HOPS:
        text = "That query did not bring me closer."
        return Sign(1, "long search that never finds the evidence", "poor_query", text)
    searches = "one search" if last == 1 else "several searches"
    kind = f"answer after {searches}, evidence {'retrieved' if has_it else 'missing'}"
    if answer and _is_in_no_passage(evidence, answer):
        text = f"{_quoted(answer, 'My reply')} is not in any of the results."
        return Sign(last, kind, "invented_information", text)
    if evidence.has_the_answer:
        text = f"{_quoted(answer, 'My reply')} does not follow from the results."
        return Sign(last, kind, "ignored_evidence" if has_it else "early_answer", text)
    text = "The results so far do not settle the question, so I replied too soon."
    return Sign(last, kind, "early_answer", text)


def _is_in_no_passage(evidence: Evidence, answer: str) -> bool:
    if words(answer) in (["yes"], ["no"]) or evidence.shows([answer]):
        return False
    seen = evidence.before(len(evidence.trace))
    # A sentence has words of its own. Only its names and numbers need a source.
    facts = [answer] if len(words(answer)) <= 4 else names_and_numbers(own_words(answer))
    return unseen(facts, seen) is not None


def _quoted(text: str | None, otherwise: str) -> str:
    plain = " ".join((text or "").split()).rstrip(".")
    fits = 0 < len(plain) <= _LONGEST_QUOTE and not {*plain} & {*'"<>{}'}
    return f'"{plain}"' if fits else otherwise


async def _locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    evidence = Evidence.of(case.problem, case.attempt)
    if len(evidence.trace) != len(case.steps):
        return None  # Its file gave steps of its own, which are not turns.
    return first_wrong_turn(evidence, case.attempt.answer)


LOCATOR = Locator("evidence", _locate, cost=0, basis=lambda _: RECORD, uses_gold=True)
