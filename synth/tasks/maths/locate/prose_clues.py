"""The signs outside calculations: numbers from nowhere, algebra, plans and conclusions."""

import re

from corrigo.synth.tasks.maths.equations.algebra import Linear, linear_equations
from corrigo.synth.tasks.maths.locate.clues import Clues
from corrigo.synth.tasks.maths.routes import Ways, labels, overlap, topic
from corrigo.synth.tasks.maths.working import Working, common_knowledge, key, partial_results

_ALGEBRA = re.compile(
    r"[-+*/=^\d](?:(?<=\d)[a-z]\b|(?<!\d)(?:(?<=\bx.)|(?<=\bx .)| ?x\b"
    r"|(?:(?<=\b[a-zA-Z].)|(?<=\b[a-zA-Z] .)) ?(?:[\d($\\]|[a-z]\b)))"
)
_OPERATION = re.compile(r"\b(?:add|subtract|multipl|divid|sum\b|differ|formula)")
_INFERS = re.compile(r"\b(?:so|therefore|thus|means|since|hence|must|because|then)\b")
_DEFINES = re.compile(r"\b(?:let|assume|call|denote|represent)")
_CLAUSE_END = re.compile(r"[.,] ")


def add_prose_clues(
    clues: list[Clues], working: Working, route: Ways, question: str, answer: float | None
) -> None:
    """To be called once the calculations have their clues."""
    _add_numbers(clues, working, route, question)
    _add_algebra(clues, working, route)
    calculating = {calculation.step for calculation in working.calculations}
    last = working.concluding(answer)
    concluded = False
    sought = topic(_CLAUSE_END.split(question.strip())[-1])
    for index, step in enumerate(clues):
        text, signs, mentions = working.steps[index], step.signs, working.mentions[index]
        about = topic(text)
        if mentions and overlap(about, sought) >= 0.4:
            signs.add("claims_answer")
        if "####" in text or "\\boxed" in text:
            signs.add("answer_line")
        if index and mentions and _relabels(working, route, index):
            signs.add("mislabels" if index in calculating else "relabels")
        if index in calculating:
            continue
        late = index > last.step if last else index >= len(clues) - 3
        if late and not concluded and answer in mentions:
            concluded = True
            if not (last and last.gives(answer)):
                signs.add("bare_answer")
            elif "stops_short" in clues[last.step].signs:
                signs.add("concludes_short")
                # A right calculation that claims no more than it shows is not itself the error.
                calculated = clues[last.step].signs
                if "same_calculation" in calculated and "claims_answer" not in calculated:
                    calculated.remove("stops_short")
                    signs.add("stops_short")
        text = text.lower()
        if len(about) < 2 and "=" not in text:
            signs.add("says_nothing")
        elif _DEFINES.search(text):
            signs.add("defines")
        elif _INFERS.search(text):
            signs.add("infers")
        if "stops_short" in signs:
            # To give an earlier result as the answer is a claim, however few its words.
            signs -= {"restates_result", "says_nothing", "answer_line"}
        if index + 1 < len(clues) and (following := clues[index + 1]).departures:
            if "astray" in following.signs and _OPERATION.search(text):
                signs.add("plans_astray")
            used = set(following.departures[0].calculation.operands).intersection(mentions)
            if not used <= working.givens:
                signs.add("feeds_departure")


def _add_numbers(clues: list[Clues], working: Working, route: Ways, question: str) -> None:
    seen = set(working.givens)
    worked: list[set[float]] = [set() for _ in clues]
    for index, equation in working.equations:
        worked[index].update(partial_results(equation.tree))
    for calculation in working.calculations:
        result = calculation.result
        worked[calculation.step].update((result, round(result * 100, 6), round(result, 2)))
    for index, (step, text) in enumerate(zip(clues, working.steps, strict=True)):
        mentions, signs = working.mentions[index], step.signs
        seen |= worked[index]
        fresh = [number for number in dict.fromkeys(mentions) if number not in seen]
        if unknown := [number for number in fresh if number not in route.quantities]:
            usual = common_knowledge(f"{question} {text}")
            usual |= {round(whole - given, 6) for given in working.givens for whole in (1, 100)}
            step.unfounded = [number for number in unknown if number not in usual]
        algebra = _ALGEBRA.search(text) is not None
        if step.unfounded:
            signs.add("unfounded_in_algebra" if algebra else "unfounded")
        elif algebra:
            signs.add("algebra")
        elif not mentions:
            signs.add("no_numbers")
        elif not worked[index] and not fresh:
            signs.add("restates_given" if working.givens >= set(mentions) else "restates_result")
        seen.update(fresh)


def _relabels(working: Working, route: Ways, index: int) -> bool:
    """Whether a known number is said to count something new: 48 gallons, after 48 quarts."""
    if not (named := labels(working.steps[index])):
        return False
    before = [route.labels, *map(labels, working.steps[:index])]
    for number, stems in named.items():
        earlier = [known[number] for known in before if number in known]
        if earlier and all(stems.isdisjoint(known) for known in earlier):
            return True
    return False


def _add_algebra(clues: list[Clues], working: Working, route: Ways) -> None:
    """Follow the solution of each unknown. Sound algebra never changes it."""
    latest: dict[str, Linear] = {}
    for step, text in zip(clues, working.steps, strict=True):
        if step.signs.isdisjoint(("algebra", "unfounded_in_algebra")):
            continue
        verdicts = set()
        for linear in linear_equations(text):
            before = latest.get(linear.unknown)
            if linear.identity:
                verdicts.add("same_solution")
                continue
            latest[linear.unknown] = linear
            size = None if linear.root is None else abs(key(linear.root))
            if before and _same_root(before, linear):
                verdicts.add("same_solution")
            elif (
                size is not None and size in route.quantities and (size == route.gold or not before)
            ):
                verdicts.add("right_solution")
            elif linear.solved and size in working.givens and not before:
                verdicts.add("same_solution")  # It only names a given.
            else:
                verdicts.add("changed_solution" if before else "wrong_solution")
                step.algebra = step.algebra or (before, linear)
        if verdicts:
            step.signs -= {"algebra", "unfounded_in_algebra"}
            step.signs |= verdicts & {"changed_solution", "wrong_solution"} or verdicts
            step.unfounded = []


def _same_root(before: Linear, after: Linear) -> bool:
    if before.root is None or after.root is None:
        return before.root is after.root
    return abs(before.root - after.root) * 200 <= abs(before.root)
