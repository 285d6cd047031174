import pytest

from corrigo.filters.formulas import same_formulas


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (r"Does $\sum \frac{n^2}{2^n}$ converge?", r"Does $\sum \frac{2^n}{n^2}$ converge?"),
        (r"Find $\lim_{x \to 0} \sin(3x)/x$.", r"Find $\lim_{x \to 0} \tan(3x)/x$."),
        ("Is x^3 + 2x one-to-one?", "Is 2x^3 + x one-to-one?"),
        ("Is x³ + 2x one-to-one?", "Is 3x + x² one-to-one?"),
        ("What is (8 - 2) * 1?", "What is 8 - 2 * 1?"),
        (r"If $f(x) = e^x$, find $f'(0)$.", r"If $f(x) = e^x$, find $f''(0)$."),
        (r"If $f(x) = e^x$, find $f'(0)$.", r"If $f(x) = e^x$, find $f(0)$."),
        (r"Find $\int_0^1 xy\,dx$.", r"Find $\int_0^1 x^y\,dx$."),
        ("How far is (3, 4) from the origin?", "How far is (4, 3) from the origin?"),
        ("Is 2, 4, 8, 6 a geometric sequence?", "Is 2, 6, 4, 8 a geometric sequence?"),
        (
            r"Is $\begin{pmatrix} 1 & 2 \\ 0 & 5 \end{pmatrix}$ invertible?",
            r"Is $\begin{pmatrix} 5 & 0 \\ 2 & 1 \end{pmatrix}$ invertible?",
        ),
        ("函数y=x^2+3是偶函数吗？", "函数y=3x^2是偶函数吗？"),
        (r"If $x > y$, find $\max(x, y) - x$.", r"If $x > y$, find $\min(x, y) - y$."),
    ],
)
def test_the_same_numbers_in_another_formula_differ(one, other):
    assert not same_formulas(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (r"Solve $\dfrac{x^{2}}{4} = 9$.", r"Find the solutions of \( \frac{x^2}{4}=9 \)."),
        (r"Solve $3 \cdot x + \frac12 = 8$.", "Solve 3x + 1/2 = 8"),
        (r"Differentiate $\sin\left(x\right) + x^2$.", "Differentiate sin x + x²."),
        (r"If $f(x) = 2x + 1$, find $f(3)$.", r"If $g(t) = 2t + 1$, find $g(3)$."),
        ("Let a = 2 and b = a + 5. Find b.", "Find b if b = a + 5 and a = 2."),
        ("Ann eats 3/4 of a 12-inch pie.", "Of a pie of 12 inches, Ann eats three quarters."),
        (r"There is a $\frac{1}{5}$ chance.", r"The chance is \(\frac{1}{5}\)."),
    ],
)
def test_another_spelling_is_the_same_formula(one, other):
    assert same_formulas(one, other)
