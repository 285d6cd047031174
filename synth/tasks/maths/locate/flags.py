"""Doubts about what passed for right: a correct attempt's working, and a problem's gold."""

from collections import defaultdict
from collections.abc import Sequence

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.doubts import MIN_AGREEING, Dissent, Doubt
from corrigo.synth.tasks.maths.equations import numbers, standing_slips
from corrigo.synth.tasks.maths.routes import guess_solution, spelled_out
from corrigo.synth.tasks.maths.working import common_knowledge, read_working, value_of


def doubt_working(problem: Problem, attempt: Attempt, successes: int, samples: int) -> Doubt | None:
    false = standing_slips(attempt.response)
    return Doubt(f"The answer is right, but {false[0].correction}") if false else None


def doubt_gold(
    problem: Problem, dissents: Sequence[Dissent], samples: int, supported: bool
) -> Doubt | None:
    """Whether most samples agree on another answer, soundly, and nothing speaks for the gold.

    `supported`: some attempt reaches the gold with no false equation.
    """
    camps: dict[object, list[Dissent]] = defaultdict(list)
    for dissent in sorted(dissents, key=lambda dissent: dissent.id):
        camps[_as_vote(dissent.answer)].append(dissent)
    camp = max(camps.values(), key=len)
    if len(camp) < MIN_AGREEING or 2 * len(camp) <= samples:
        return None
    sound = [dissent for dissent in camp if _is_sound(dissent)]
    if 2 * len(sound) <= len(camp):
        return None
    rival = sound[0].answer
    reason = f"{len(camp)} of {samples} samples answer {rival}, not {problem.answer}"
    # A weak policy often agrees with itself on a wrong answer, so agreement alone is not enough.
    if problem.reference:
        if not (fault := _fault_in_reference(problem, rival)):
            return None
        reason += f", and {fault}."
    elif (
        supported
        or guess_solution(problem.question, problem.answer)
        or not any(_uses_every_number(problem.question, dissent) for dissent in sound)
    ):
        return None
    else:
        reason += ", and no error was found in them."
    return Doubt(reason, sound[0].id, len(camp) / samples)


def _as_vote(answer: str) -> object:
    value = value_of(answer)
    plain = not any(sign in answer for sign in ("\\sqrt", "\\pi", "^", "√", "π"))
    return (
        ("-" in answer, value) if value is not None and plain else "".join(answer.lower().split())
    )


def _is_sound(dissent: Dissent) -> bool:
    return not dissent.faulted and not standing_slips(dissent.response)


def _uses_every_number(question: str, dissent: Dissent) -> bool:
    """Whether its sums use all but one of the question's numbers, and no others, to its answer."""
    working = read_working(question, [dissent.response])
    last = working.concluding(value_of(dissent.answer))
    if last is None:
        return bool(numbers(dissent.response)[1:]) or not numbers(question)
    used = {
        operand for c in working.feeding(last) for operand in c.operands if operand not in c.sources
    }
    given = {float(n.value) for n in numbers(question) if question[n.start].isdigit()}
    unused = {n for n in given if used.isdisjoint((n, round(n / 100, 6)))}
    return len(unused) <= (len(given) > 2) and used <= working.givens | common_knowledge(question)


def _fault_in_reference(problem: Problem, rival: str) -> str | None:
    """What keeps the reference from vouching for the gold."""
    assert problem.reference is not None
    solution = spelled_out(problem.reference)
    working = read_working(problem.question, [solution])
    gold, other = value_of(problem.answer), value_of(rival)
    results = working.calculations
    for calculation in results:
        equation = calculation.equation
        if not equation.holds and working.reaches(
            other, calculation, calculation.true_result, results[-1]
        ):
            return f"in the reference {equation.correction.rstrip('.')}"
    if any(calculation.gives(gold) for calculation in results):
        return None
    # The line that only announces the gold is no evidence for it.
    worked = solution.rpartition("####")[0] or solution
    mentioned = [float(number.value) for number in numbers(worked)]
    ends_there = (results and results[-1].gives(other)) or mentioned[-1:] == [other]
    announced = f"\\boxed{{{rival}}}" in worked
    if announced or (ends_there and gold not in mentioned[-1:]):
        return f"the reference itself works out {rival}"
    return None
