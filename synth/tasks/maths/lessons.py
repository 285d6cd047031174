"""The words of a note on each mistake that the rules of arithmetic can name."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from corrigo.synth.corrections.case import Case
from corrigo.synth.tasks.maths.equations import equations
from corrigo.synth.tasks.maths.repair.operations import operation_of

_NOUNS = {
    "add": "addition",
    "subtract": "subtraction",
    "multiply": "multiplication",
    "divide": "division",
}
_CHECKS = {
    "multiplication": "Multiply by each digit's place value separately, and add the parts.",
    "division": "Multiply the result back, and check that it gives the number you divided.",
    "subtraction": "Add the result back, and check that it gives the number you started from.",
}
# The error types or headings of a description, the trigger and the action. The first fit wins.
_LESSONS = """
wrong_operator | When you choose an operation
| Say first whether the amount grows, shrinks, repeats or is shared out, and calculate to match.
unit_conversion | When quantities come in different units
| Convert them to the same unit before you combine them.
miscopied_given, miscopied_result | When you carry a number into a new step
| Copy it exactly from the question or from the step that gave it.
invented_information, Number from nowhere | When you need a number
| Take it from the question, or show the calculation that gives it. Assume nothing else.
nonsensical_output | When you have worked out what was asked | State the answer and stop.
Stops early, Answers another question, question_misinterpretation | Before you give the answer
| Reread what the question asks for, and report exactly that quantity.
Extra term, counting | When you combine several quantities
| Include only those that belong, and count none of them again.
Skips a step | When a quantity is described through another
| Work it out in a step of its own before you use it.
Omission, missing_step | When the question gives several amounts
| List them, and check that your working uses each that matters.
Mixes up quantities | When you put a number into a calculation
| Name what it stands for, and check that this is the quantity the step needs.
Algebra | When you set up or rearrange an equation
| Do the same to each side, and test the solution against the question.
Faulty reasoning in words | When you plan a solution
| Follow the story in order, with a single calculation for each thing that happens.
"""


def lesson(error_type: str, heading: str, cases: Sequence[Case]) -> dict[str, Any]:
    needed = _operations(["\n".join(case.routes[0].steps) for case in cases if case.routes])[:2]
    faulty = next(iter(_operations([case.wrong_step for case in cases])), None)
    subject = needed and f"Problems with {' and '.join(needed)}"
    found = {"needed": needed, "faulty": faulty, "subject": subject}
    if error_type == "calculation":
        trigger = f"When you do {'an' if faulty == 'addition' else 'a'} {faulty or 'calculation'}"
        usual = "Work it out in small parts, and write down each part's result."
        return found | {"trigger": trigger, "action": _CHECKS.get(faulty or "", usual)}
    for line in _LESSONS.strip().replace("\n|", " |").splitlines():
        mistakes, trigger, action = line.split(" | ")
        if {error_type, heading} & {*mistakes.split(", ")}:
            return found | {"trigger": trigger, "action": action}
    return found


def _operations(texts: Sequence[str]) -> list[str]:
    """The operations that these texts use, commonest first."""
    found = (operation_of(equation) for text in texts for equation in equations(text))
    counts = Counter(_NOUNS[operation.verb] for operation in found if operation)
    return [name for name, _ in counts.most_common()]
