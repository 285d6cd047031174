"""Cut prose, Markdown and LaTeX into the tokens of arithmetic.

What cannot be evaluated (a variable, a function, a time of day) becomes an OPAQUE token, so that
the reader knows when the numbers beside it are only part of something larger.
"""

import re
from dataclasses import dataclass
from fractions import Fraction

from corrigo.synth.numerals import DIGITS, VULGAR, parse_digits, parse_vulgar
from corrigo.synth.tasks.maths.units import UNITS

# The kinds of token, besides the operators + - * / ^ % ! ( ), which are their own kind.
NUMBER, WORD, OPAQUE, FRACTION, ROOT, CHOOSE = "n", "w", "?", "f", "r", "c"
EQUALS, ABOUT, IS = "=", "≈", "is"
LINK, BREAK, NEWLINE, END = "link", ".", "\n", "end"
RELATIONS = frozenset((EQUALS, ABOUT, IS))
OPERATORS = frozenset("+-*/^")
_NOTHING = Fraction(0)


@dataclass(slots=True)
class Token:
    kind: str
    start: int
    end: int
    text: str = ""
    """A word in lower case, or a number's currency sign."""
    value: Fraction = _NOTHING


def _table(entries: dict[str, str]) -> dict[str, str]:
    return {name: kind for kind, names in entries.items() for name in names.split()}


_SYMBOLS = _table(
    {
        "+": "+",
        "-": "- − – —",
        "*": r"* × · ⋅ ∙ ✕ ∗ \times \cdot \ast \*",
        "/": r"/ ÷ ⁄ \div",
        "^": "^",
        "%": r"% \%",
        "!": "!",
        "(": r"( [ {",
        ")": r") ] }",
        FRACTION: r"\frac \dfrac \tfrac \cfrac",
        ROOT: r"\sqrt √",
        CHOOSE: r"\binom \dbinom \tbinom",
        EQUALS: "= ＝",
        ABOUT: r"≈ ≅ ~ \approx",
        NEWLINE: r"\\ \[ \] $$",
        BREAK: r""". , ; : ? " “ ” 。 ， ： ； < > ≤ ≥ ≠ → ⇒ == => -> <= >= != \le \leq \ge \geq
            \neq \ne \quad \qquad \implies \Rightarrow \rightarrow \Longrightarrow \therefore""",
        "": r"""$ \$ £ € ¥ ₹ & ` ** \( \) \left \right \big \Big \bigl \bigr \, \; \! \: \boxed
            \displaystyle \mathbf °""",
    }
)
_WORDS = _table(
    {
        "+": "plus",
        "-": "minus",
        "*": "times",
        "%": "percent",
        ROOT: "sqrt",
        IS: "is equals are gives makes yields",
        # Words that join clauses. They are never part of a unit.
        LINK: """so and or but then thus hence therefore because since if when while which that
            was were be been has have had will would can could get gets got as to with we he she
            they it i you there this means leaves leaving giving by not""",
        OPAQUE: """sin cos tan log ln exp mod modulo pi squared cubed factorial choose pm
            o'clock noon midnight base""",
    }
)
_TOKEN = re.compile(
    rf"""[ \t]*(?:
      (?P<sign>[+/()]|=(?![=>]))
    | (?P<phrase>(?=[dDmMiwhHgp,])(?i:(?:divided|multiplied)\ by
        |(?:,\ )?(?:which\ )?is\ equal\ to|half(?=\ of\b)
        |,\ which\ (?:is|equals|gives(?:\ us)?)|gives\ us|per\ cent)\b)
    | (?P<word>[^\W\d_{VULGAR}²³]+(?:['’-][^\W\d_]+)*)(?P<power>\^\{{?[23]\}}?|[²³])?
    | (?P<opaque>\d++(?:(?::\d+)+|,(?!\d{{3}}(?!\d))\d+|\ ?[aApP]\.?[mM]\b)|\.{{3}}(?<!\d...))
    | (?P<currency>\\?\$\ ?|[£€¥₹])?(?P<number>{DIGITS})
        (?:\ ?(?P<part>[{VULGAR}])|\ (?P<mixed>\d{{1,2}}/\d{{1,3}})(?![\d/]|\.\d))?
    | (?P<vulgar>[{VULGAR}])
    | (?P<newline>\s*\n\s*(?:[-*•]\ |\d{{1,2}}[.)]\ |\#+\ )?
        |\\(?:begin|end)\{{(?:al|eq|ga|sp)\w+\*?\}})
    | \\(?:text|mathrm|textrm|textbf|mbox)\s*\{{(?P<text>[^{{}}\d]*)\}}(?:\^\{{?[23]\}}?)?
    | (?P<skipped><<[^<>\n]*>>|\^\{{?\\circ\}}?|\\\ |\s)
    | (?P<symbol>\\[A-Za-z]+|\\.|\*\*|\$\$|[=<>!]=|[=-]>|.)
    )""",
    re.VERBOSE,
)
_BULLET = re.compile(r"\s*(?:[-*•] |\d{1,2}[.)] )")
_TIMES_AHEAD = re.compile(r" ?(?:\\?\$|[£€]|\\frac)?[.(]?[\d(½¼¾{]| -\d| \(-")
_PHRASES = {"divided": "/", "multiplied": "*", "per": "%"}
_SUPERSCRIPTS = {"²": Fraction(2), "³": Fraction(3)}


def tokenise(text: str, start: int, end: int) -> list[Token]:
    """The tokens of `text[start:end]`, closed by END. Calculator notes, `<<...>>`, are left out."""
    if bullet := _BULLET.match(text, start, end):
        start = bullet.end()
    tokens = [Token(BREAK, start, start)]
    for match in _TOKEN.finditer(text, start, end):
        group = match.lastgroup
        if group == "sign" and (sign := match[group]) != "=":
            tokens.append(Token(sign, match.end() - 1, match.end(), sign))
        elif group == "sign":
            _add(tokens, Token(EQUALS, match.end() - 1, match.end(), "="))
        elif group == "word" or group == "power":
            tokens.append(_word(text, match, tokens[-1]))
        elif group == "number" or group == "part" or group == "mixed":
            tokens.append(_number(match))
        elif group == "symbol":
            _add_symbol(text, match, tokens)
        elif group == "text":
            for word in match[group].lower().replace("/", " per ").split():
                kind = _WORDS.get(word, WORD if word[-1] not in ":,." else BREAK)
                tokens.append(Token(kind, match.start(), match.end(), word))
        elif group == "newline":
            _add(tokens, Token(NEWLINE, *match.span(group)))
        elif group == "phrase":
            first = match[group].split()[0].lower()
            kind = NUMBER if first == "half" else _PHRASES.get(first, IS)
            tokens.append(Token(kind, *match.span(group), "", Fraction(1, 2)))
        elif group == "vulgar":
            tokens.append(Token(NUMBER, *match.span(group), "", parse_vulgar(match[group])))
        elif group == "opaque":
            tokens.append(Token(OPAQUE, *match.span(group)))
    tokens += [Token(END, end, end)] * 2
    return tokens


def _word(text: str, match: re.Match[str], previous: Token) -> Token:
    start, end = match.start("word"), match.end()
    written = match["word"]
    word = written.lower()
    kind = _WORDS.get(word, WORD)
    if word == "times" and text[end : end + 2] in (" =", " *", " +", " -", " /", "/d", "/w"):
        kind = WORD
    if len(word) > 3 and previous.end < start and text[end : end + 1] not in ("(", "_"):
        return Token(kind, start, end, word)
    attached = previous.end == start and previous.kind in (NUMBER, ")")
    if word == "x" and previous.kind in (NUMBER, WORD, ")", "%") and _TIMES_AHEAD.match(text, end):
        # `2x(3 + 4)` is as likely algebra.
        kind = OPAQUE if attached and text[end] in "({" else "*"
    elif word in UNITS and previous.kind in (NUMBER, "/", WORD):
        kind = OPAQUE if len(word) == 1 and (attached or previous.kind == "/") else WORD
    elif kind == WORD:
        variable = len(word) == 1 and not (word == "a" and text[end : end + 2].strip().isalpha())
        named_by_points = len(word) < 4 and written.isupper() and word != "usd"
        if attached or variable or named_by_points or text[end : end + 1] in ("(", "_"):
            kind = OPAQUE
    elif attached or (word == "i" and written == "i"):
        kind = OPAQUE
    return Token(kind, start, end, word)


def _number(match: re.Match[str]) -> Token:
    value = parse_digits(match["number"])
    if match["part"]:
        value += parse_vulgar(match["part"])
    elif match["mixed"]:
        above, below = map(int, match["mixed"].split("/"))
        if above >= below:
            return Token(OPAQUE, *match.span())
        value += Fraction(above, below)
    return Token(NUMBER, match.start("number"), match.end(), match["currency"] or "", value)


def _add_symbol(text: str, match: re.Match[str], tokens: list[Token]) -> None:
    symbol, (start, end) = match["symbol"], match.span("symbol")
    kind = _SYMBOLS.get(symbol, OPAQUE)
    if symbol == "**" and tokens[-1].kind in (NUMBER, ")"):
        spaced = text[start - 1] == " "
        if text[end + spaced : end + spaced + 1].isdigit() and (not spaced or text[end] == " "):
            kind = "^"
    elif symbol in _SUPERSCRIPTS:
        tokens += [Token("^", start, start), Token(NUMBER, start, end, "", _SUPERSCRIPTS[symbol])]
        return
    elif symbol == "¢":
        kind = WORD
    elif symbol == "-" and tokens[-1].end == start and text[end : end + 2].isalpha():
        return  # As in `a 10-pound bag`.
    if kind:
        _add(tokens, Token(kind, start, end, symbol))


def _add(tokens: list[Token], token: Token) -> None:
    """An equation runs on over a line break that has an equals sign or operator beside it."""
    if token.kind == NEWLINE:
        last = tokens[-1].kind
        if last in (NEWLINE, EQUALS, "+"):
            return
    elif token.kind in (EQUALS, ABOUT) and tokens[-1].kind == NEWLINE:
        tokens.pop()
    tokens.append(token)
