"""Read the arithmetic that a text claims, in prose, Markdown or LaTeX, and check it exactly."""

from corrigo.synth.numerals import Number, numbers, show
from corrigo.synth.tasks.maths.equations.reader import Equation, equations, false_equations
from corrigo.synth.tasks.maths.equations.retractions import standing_slips

__all__ = [
    "Equation",
    "Number",
    "equations",
    "false_equations",
    "numbers",
    "show",
    "standing_slips",
]
