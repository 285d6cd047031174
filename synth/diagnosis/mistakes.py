"""Say what is wrong with a step that has left the right routes."""

from corrigo.synth.diagnosis.case import Case, Finding
from corrigo.synth.diagnosis.clues import Clues
from corrigo.synth.diagnosis.routes import Route


def name_mistake(
    case: Case, route: Route, clues: list[Clues], step: int, confidence: float, *, sure: bool
) -> Finding:
    if not clues[step].astray:
        return Finding(step=step, confidence=confidence, explanation="This does not follow.")
    equation = clues[step].astray[0].equation
    return Finding(
        step=step,
        confidence=confidence,
        explanation=f"The problem does not call for {equation.plain}.",
        expression=equation.expression,
        stated=equation.stated,
    )
