import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrigo.report.formulas import split_formulas
from corrigo.report.typesetting import typeset
from corrigo.report.wording import percent


def formulas(text):
    return [piece.latex for piece in split_formulas(text) if not isinstance(piece, str)]


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5 and then $6.",
        "$3 x 4 = $12",
        "$3*4=$12, or $3*4=$<<3*4=12>>12",
        "Between $5-$10, or $5/$.50",
        "5$ + 3$ = 8$",
        "5 $ x 3 = 15 $",
        "$ 5 + $ 3 = $ 8",
        "She had $20, and he had 4$.",
        "US$5 and US$x",
        "$2 each\nand 3$",
        r"$5 \times 3 = $ 15, or $5 \times $3",
        r"It costs \$5, or \$x\$",
        "`echo $a$b` and\n```sh\necho $HOME$PATH \\(x\\)\n```",
        "$$5 and $$6",
        r"\boxed{7",
    ],
)
def test_money_and_code_are_not_math(text):
    assert formulas(text) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("So $x$ is $5$.", ["x", "5"]),
        (r"If $a,$ $(1,n),$ then $b \div 2 $.", ["a,", "(1,n),", r"b \div 2 "]),
        ("Let $ x + 1 = 3 $ hold", [" x + 1 = 3 "]),
        (r"He pays $5 for $\frac{1}{2}$ kg and $6 more", [r"\frac{1}{2}"]),
        (r"$\$18 \text{ per day}$", [r"\$18 \text{ per day}"]),
        (r"$\sin x \cdot abc$ and $n$th", [r"\sin x \cdot abc", "n"]),
        ("$$a\n+b$$ \\[c\\] \\(d\\)", ["a\n+b", "c", "d"]),
        (r"It is \boxed{\frac{1}{\{2}}.", [r"\boxed{\frac{1}{\{2}}"]),
        (r"\begin{align*}a&=b\\[2pt]c\end{align*}", [r"\begin{align*}a&=b\\[2pt]c\end{align*}"]),
    ],
)
def test_formulas_are_found(text, found):
    assert formulas(text) == found


def test_a_percent_sign_hides_nothing_and_bad_latex_stays_as_written():
    assert "<mn>80</mn>" in typeset(r"\(5% \times 80\)")
    assert typeset(r"\(\frac{1}{<b>\)") == r"\(\frac{1}{&lt;b&gt;\)"


def test_the_deepest_formula_and_a_macro_that_never_ends_do_no_harm():
    assert "<math>" in typeset("\\(" + "{" * 490 + "x" + "}" * 490 + "\\)")
    assert "<math>" not in typeset(r"\(\newcommand{\z}{\z\z}\z\)")


def test_a_long_text_keeps_both_ends():
    assert re.fullmatch(
        "a{50}<span.*>900 characters left out</span>b{50}", typeset("a" * 500 + "b" * 500, 100)
    )


PIECES = [*"$<>&\"'{}x1 \n`", "$$", r"\(", r"\)", r"\text{", r"\boxed{", r"\operatorname{", "<u>"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_every_character_comes_through_as_text(text):
    page = typeset(text)
    assert "<u>" not in page
    source = re.sub(r'(?s)<span class="formula.*?</math><code>|</code></span>', "", str(page))
    assert "<" not in source and html.unescape(source) == text


def test_rounding_never_makes_some_into_none_or_all():
    shares = (0, 1e-5, 0.5, 0.99999, 1, None)
    assert [percent(share) for share in shares] == ["0%", "<0.1%", "50.0%", ">99.9%", "100%", "–"]
