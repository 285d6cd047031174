"""Undo what careless escaping does to text."""

import re

_DAMAGE = re.compile("[\x00\x07-\x09\x0b-\x0d\ud800-\udfff]|\n(?:e|u|i|ot|abla|mid|leq|geq)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LETTERS = {"\a": "a", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "\v": "v"}

# Nobody means a bell, a backspace or a form feed before these letters. Tabs and line ends are
# often meant, so they count only before letters that begin no word.
_SURELY_LATEX = re.compile(
    r"""
    (?: \x08 [a-zA-Z]{1,20}
      | \f (?:rac|box|orall|lat|rown|rak|loor|ootnotesize|ramebox)
      | \a (?:lpha|ngle|pprox|rc[a-z]{3}|st|leph|rg)
      | \v (?:ec|ar[a-z]{2,7}|dots|ee|ert|space|dash)
      | \t (?:imes|heta|frac|binom|riangle[a-z]{0,5}|ilde|herefore|ext(?:bf|it|rm|tt|sf|style)
             |(?:ext|ag)(?=\{)|an(?=\ ?[\\^({]|\ [xA-Z]\b))
      | \r (?:ight(?:arrow)?|ho|floor|ceil|angle|vert|brace|m(?=[\ {]))
      | \n (?:abla|otin|mid(?!\ *=|[-_,])|leq|geq)
    ) (?![a-zA-Z])
    """,
    re.VERBOSE,
)
_LATEX_IN_MATH = re.compile(r"(?:\t(?:an|anh|o|au|op)|\n(?:eq|e|eg|u|i|ot))(?![a-zA-Z.)])")
_INLINE_MATH = re.compile(r"(?<![$\\])\$(?! |\$)[^$]{1,300}(?<![\s\\])\$(?![\d$])")


def storable(text: str) -> str:
    """Text without NULs, and with U+FFFD for each lone surrogate, which UTF-8 cannot hold."""
    if "\x00" in text:
        text = text.replace("\x00", "")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def mend(text: str) -> str:
    """Storable text, with `\\frac` back where a single backslash in JSON left a form feed."""
    if text.isprintable() or not _DAMAGE.search(text):
        return text
    text = _SURELY_LATEX.sub(_command, storable(text))
    return _INLINE_MATH.sub(lambda math: _LATEX_IN_MATH.sub(_command, math[0]), text)


def _command(match: re.Match[str]) -> str:
    return f"\\{_LETTERS[match[0][0]]}{match[0][1:]}"
