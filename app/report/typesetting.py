"""Turn a model's or a user's text into HTML: escaped, bounded in length, with math as MathML."""

import re

from markupsafe import Markup, escape
from math_core import LatexError, LatexToMathML

from corrigo.report.formulas import Formula, split_formulas
from corrigo.terminal.text import printable

# It escapes what it copies from its input, and has no command that links or loads anything.
_CONVERTER = LatexToMathML(
    macros={
        "mbox": r"\text{#1}",
        "textnormal": r"\text{#1}",
        "fbox": r"\boxed{\text{#1}}",
        "dotsb": r"\cdots",
        "dotsm": r"\cdots",
    },
    fancy_error=False,
    max_expansions=20,
    id_prefix="equation-",
)
# LaTeX would take these for a comment, and so hide the rest, or refuse them.
_MEANT_LITERALLY = re.compile(r"(?<!\\)([%$])")
_FORMULA = Markup('<span class="formula{}">{}<code>{}</code></span>')
_GAP = Markup('<span class="gap">{:,} characters left out</span>')


def typeset(text: str, limit: int = 4000, math: bool = True) -> Markup:
    """A text over the limit loses its middle: the end of a step matters as much as its start."""
    if len(text) > limit:
        half = limit // 2
        start, end = (typeset(part, limit, math) for part in (text[:half], text[-half:]))
        return start + _GAP.format(len(text) - 2 * half) + end
    text = printable(text)
    pieces = split_formulas(text) if math else [text]
    return Markup().join(piece if isinstance(piece, str) else _mathml(piece) for piece in pieces)


def _mathml(formula: Formula) -> Markup:
    latex = _MEANT_LITERALLY.sub(r"\\\1", formula.latex)
    try:
        mathml = _CONVERTER.convert_with_local_state(latex, displaystyle=formula.display)
    except LatexError:
        return escape(formula.source)
    return _FORMULA.format(" display" * formula.display, Markup(mathml), formula.source)
