"""Bring the many ways to write one answer to a single LaTeX spelling. Nothing is evaluated."""

import re
import unicodedata
from collections.abc import Callable

from corrigo.synth.tasks.boxes import boxes
from corrigo.synth.tasks.maths.answers.locales import UNITS, UNSPACED

MAX_ANSWER_CHARS = 2000
"""Longer answers are compared only as text. This also bounds the work of every pattern here."""

FUNCTIONS = "arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|log|ln|exp|sqrt|pi"

_NAMED_SIGNS = re.findall(
    r"(\S+) (\w+)",
    "× times ·⋅∙ cdot ÷ div ± pm ∓ mp ∞ infty π pi ∪ cup ∩ cap ≤⩽≦ le ≥⩾≧ ge ≠ ne ≈ approx ∈ in "
    "∅ emptyset ∀ forall ∖ setminus α alpha β beta γ gamma θ theta λ lambda φ phi ω omega",
)
_SIGNS = str.maketrans(
    {
        **dict.fromkeys("−–—‐‑‒﹣", "-"),
        **dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff", ""),
        **dict.fromkeys("°º˚", r"^\circ "),
        "⁄": "/",
        "∕": "/",
        "∶": ":",
        "、": ",",
        "。": ".",
        "’": "'",
        "~": " ",
        "∗": "*",
        "℃": r"^\circ C",
        "℉": r"^\circ F",
        "ℝ": r"\mathbb{R}",
        "ℤ": r"\mathbb{Z}",
        "∛": r"\sqrt[3]",
        "√": "sqrt",
        "⟨": "(",
        "⟩": ")",
        "∣": "|",
        **{sign: f"\\{name} " for signs, name in _NAMED_SIGNS for sign in signs},
        **{
            sign: r"\frac{{{}}}{{{}}}".format(*unicodedata.normalize("NFKC", sign).split("⁄"))
            for sign in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
        },
    }
)
_SYNONYMS = {
    **dict.fromkeys(("dfrac", "tfrac", "cfrac"), r"\frac"),
    **dict.fromkeys(("dbinom", "tbinom"), r"\binom"),
    **dict.fromkeys(("leq", "leqslant", "leqq"), r"\le"),
    **dict.fromkeys(("geq", "geqslant", "geqq"), r"\ge"),
    **dict.fromkeys(("textbf", "textit", "textrm", "textnormal", "mbox", "mathrm"), r"\text"),
    **dict.fromkeys(("operatorname", "texttt", "textsf"), r"\text"),
    **dict.fromkeys(("quad", "qquad", "displaystyle", "textstyle", "left", "right"), " "),
    **dict.fromkeys(("big", "Big", "bigg", "Bigg", "bigl", "bigr", "Bigl", "Bigr"), " "),
    **dict.fromkeys(("mid", "vert", "lvert", "rvert"), "|"),
    "neq": r"\ne",
    "lt": "<",
    "gt": ">",
    "langle": "(",
    "rangle": ")",
    "colon": ":",
    "lbrace": r"\{",
    "rbrace": r"\}",
    "varnothing": r"\emptyset",
    "backslash": r"\setminus",
    "degree": r"^\circ",
    "lor": " or ",
    "vee": " or ",
    "land": " and ",
    "wedge": " and ",
}
_Rewrite = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]


def _rules(*rules: tuple[str, str | Callable[[re.Match[str]], str]]) -> tuple[_Rewrite, ...]:
    return tuple((re.compile(pattern), replacement) for pattern, replacement in rules)


def _plain(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0]).replace("−", "-")


_BEFORE_SIGNS = _rules(
    ("[⁰¹²³⁴-⁹⁻⁺ⁿ]+", lambda match: f"^{{{_plain(match)}}}"),
    ("[₀-₉]+", lambda match: f"_{{{_plain(match)}}}"),
)
_CHINESE = _rules(
    (rf"(?<![{UNSPACED}])(?:或者?|または)(?![{UNSPACED}])", " or "),
    (rf"(?<![{UNSPACED}])[和且と与](?![{UNSPACED}])", " and "),
    (
        rf"(?<![{UNSPACED}])(平方|立方)?({'|'.join(UNITS)})(?![{UNSPACED}])",
        lambda match: f" {UNITS[match[2]]}" + {"平方": "^2", "立方": "^3", None: ""}[match[1]],
    ),
)
_ARGUMENT = r"\{(?:[^{}]|\{[^{}]*\})*+\}"
_REWRITES = _rules(
    # JSON reads the start of \frac, \times and the like as a control character.
    (r"\x0c(?=rac)", r"\\f"),
    (r"\x08(?=inom|egin|eta|oxed)", r"\\b"),
    (r"\t(?=imes|ext|heta|frac|an\b)", r"\\t"),
    (r"\r(?=ight)", r"\\r"),
    (r"\A(?!.*\\begin).*\\\\[a-zA-Z]{2}.*", lambda match: match[0].replace("\\\\", "\\")),
    (r"<sup>([^<]*)</sup>", r"^{\1}"),
    (r"<sub>([^<]*)</sub>", r"_{\1}"),
    (r"(?<=\d)(?<!\b0)(?:,\\!\s*|\{,\}|\\,)(?=\d{3}(?!\d))", ""),
    (r"(?<=\d)\{,\}(?=\d)", "."),
    (r"\{,\}", ","),
    (r"\\\\|\\[,;: ]|\\!|\\[()\[\]]", lambda m: {"\\\\": m[0], "\\!": ""}.get(m[0], " ")),
    (r"\\(?:left|right)\.", ""),
    (r"\\([a-zA-Z]+)", lambda match: _SYNONYMS.get(match[1], match[0])),
    (r"\\(?:mathbf|boldsymbol|bm|mathit|underline)\s*\{([^{}]*)\}", r" \1 "),
    (r"\A\s*(-?)\$(?=\s*-?[\d.][^$]*\Z)", r"\1\\$"),
    (r"(?<!\\)\$|`", ""),
    (r"\A\s*\*{1,2}([^*]+)\*{1,2}", r"\1"),
    (r"\s+", " "),
    (rf"\\text ?\{{ ?({FUNCTIONS}) ?\}}", r"\\\1 "),
    (r"\\text ?\{([eid])\}", r" \1"),
    (r"\\text ?\{ ?(,?) ?(and|or) ?\}", r"\1 \2 "),
    (r"\^ ?\{ ?\^?\\circ ?\}|\^ ?\\circ", r"^\\circ"),
    (r"\\?%|\\text ?\{ ?\\?% ?\}", r"\\%"),
    (r"<=", r"\\le "),
    (r">=", r"\\ge "),
    (r"\+/-", r"\\pm "),
    (r"\*\*", "^"),
    (r"\*", r"\\cdot "),
    (r"(?<=\d) ?[xX] ?(?=10 ?\^)", r"\\times "),
    (rf"(?<![a-zA-Z\\])({FUNCTIONS})(?![a-zA-Z])", r"\\\1"),
    (r"(?<![a-zA-Z\\])(?:[iI]nfinity|inf|oo)(?![a-zA-Z])", r"\\infty"),
    (r"(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup "),
    (r"(?<=\d) ?[-–] ?(?=[a-zA-Z]{4})", " "),
    (r"(\\sqrt(?:\[\d+\])?|\^) ?\(((?:[^()]|\([^()]*\))*+)\)", r"\1{\2}"),
    (r"(\\sqrt(?:\[\d+\])?) ?(\d+(?:\.\d+)?|[a-zA-Z]|\\pi)", r"\1{\2}"),
    (r"\^ ?(-? ?\d+|[a-zA-Z])", r"^{\1}"),
    (r"(?<=[cC]hoice|[oO]ption)\\?_", " "),
    (r"_ ?(\d+|[a-zA-Z])", r"_{\1}"),
    (r"\\frac ?(\\[a-zA-Z]+|\w)", r"\\frac{\1}"),
    (rf"(\\frac) ?({_ARGUMENT}) ?(\\[a-zA-Z]+|\w)", r"\1\2{\3}"),
    (r"\{([^{}]+)\\over(?![a-z])([^{}]+)\}", r"\\frac{\1}{\2}"),
    (r"(?<!\.)\. ?(?=[)\]])", ""),
    (r" +", " "),
)
_TEXT = re.compile(r"\\text ?\{((?:[^{}]|\{[^{}]*\})*+)\}")
_BRACKET = re.compile(r"\\begin|\\end|[(\[{]|[)\]}]")


def normalise(answer: str) -> str:
    """One spelling for signs, fractions, powers, spacing and wrappers."""
    for box in reversed(boxes(answer)):
        answer = answer[: box.start] + box.content + answer[box.end :]
    if not answer.isascii():
        for pattern, replacement in (*_BEFORE_SIGNS, *_CHINESE):
            answer = pattern.sub(replacement, answer)
        answer = unicodedata.normalize("NFKC", answer.translate(_SIGNS)).translate(_SIGNS)
    for pattern, replacement in _REWRITES:
        answer = pattern.sub(replacement, answer)
    return answer.strip().rstrip(" .,;")


def without_text_commands(answer: str) -> str:
    return " ".join(_TEXT.sub(r" \1 ", answer).split())


def split_outside_brackets(text: str, separator: re.Pattern[str]) -> list[str]:
    """Like `separator.split` with one group around the separator, but not within brackets."""
    parts, start, scanned, depth = [], 0, 0, 0
    for match in separator.finditer(text):
        depth += _depth_change(text[scanned : match.start()])
        scanned = match.start()
        if depth == 0:
            parts += [text[start : match.start()].strip(), match[0].strip()]
            start = match.end()
    return [*parts, text[start:].strip()]


def inside(text: str, openings: str, closings: str) -> str | None:
    """What a pair of brackets holds, if that pair encloses all of the text."""
    if len(text) < 2 or text[0] not in openings or text[-1] not in closings:
        return None
    depth = 0
    for bracket in _BRACKET.findall(text[:-1]):
        depth += _depth_change(bracket)
        if depth == 0:
            return None
    return text[1:-1].strip() if depth == 1 else None


def _depth_change(text: str) -> int:
    return sum(1 if mark in ("(", "[", "{", r"\begin") else -1 for mark in _BRACKET.findall(text))
