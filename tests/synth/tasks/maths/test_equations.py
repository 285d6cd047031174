import random
from fractions import Fraction

import pytest

from corrigo.synth.tasks.maths.equations import equations, false_equations, numbers, show
from corrigo.synth.tasks.maths.equations.algebra import linear_equations

TRUE = r"""
12 × 7 = 84
She has 3 boxes x 4 pens = 12 pens.
2x3=6
$1,200 + $300.50 = $1,500.50
60 miles/hour * 2 hours = 120 miles
$5/hour * 8 hours = $40
4 hours (writing) + 2 hours (recording) = 6 hours
15% of 80 is 12
Half of 48 is 24.
83 plus 91 equals 174
20 divided by 4 gives us 5
We take 3 * 4, which is 12.
20/80 = 25%
0.25 * 100 = 25%
90 / 450 * 100% = 20%
100 - 20 = 80%
$80 - 10% = $72
3 + 4 = 7 * 2 = 14
(3 + 4) * 2 = 7 * 2 = 14
14 = 7 * 2
3 walks/week * 3 times = 9 walks
Subtracting 3 from 10 gives 7.
We divide 20 apples by 4, which gives us 5.
The sum of 3 and 4 is 7.
10 / 3 = 3.33
2 / 3 = 0.66
2/3 ≈ 0.7
0.33 * 90 = 30
7 / 2 = 3 full boxes
17 / 5 = 3 remainder 2
17 ÷ 5 = 3 R2
17 / 5 = 3 with 2 left over
6 ÷ 1/2 = 12
6 / 1/2 = 12
1 1/2 + 2½ = 4
4 * 30 minutes = 2 hours
1 hour + 30 minutes = 90 minutes
50 cents * 4 = $2
2 million + 500,000 = 2.5 million
3 dozen * 2 = 72
\frac{3}{4} \times 20 = 15
\(2\frac{1}{2} \cdot 4 = \boxed{10}\)
$\left(1 + \dfrac{1}{2}\right)^{2} = \frac{9}{4}$
5 \text{ cm} \times 4 \text{ cm} = 20 \text{ cm}^2
\$1{,}000 - \$250 = \$750
\sqrt{9 + 16} = 5
\sqrt{8} = 2\sqrt{2}
\binom{5}{2} = \frac{5!}{2!3!} = 10
2**3 = 8
3² + 4² = 25
**3 + 4 = 7**
- 3 + 4 = 7
-3 + 4 = 1
7 - -7 * 4 = 35
2(3 + 4) = 14
16 - 3 = <<16-3=13>>13
123 * 456 = 5.6 \times 10^4
""".strip().splitlines()

NO_CLAIM = r"""
x + 3 + 4 = 10
2x - 3 = 5
3 + 4 = 2x
2 * 3 = 5 + y
2x(3 + 4) = 28
f(3 + 4) = 10
\sin 30 + 5 = 5.5
\log_2 4 + 4 = 6
1 + 2 + ... + 9 + 10 = 55
|3 - 5| = 2
\lfloor 7/2 \rfloor = 3
\frac{x}{2 + 3} = 4
2 + 3i = 7
The sum of 3 and 4 is 2 more than 5.
Add 2 hours and 30 minutes to get 150.
Multiply 3 by 4 to get 3 * 4.
2 adults + 3 children = $40
Cost of 3 shirts + 2 hats = 45
Day 2 = 5 + 3
total - 3 + 4 = 20
twice 3 + 4 = 10
The square root of 9 + 16 = 5
1/4 = 20 pupils
1/4 of them = 20
3:30 + 1:45 = 5:15
10 + 4 = 2 pm
7 + 8 = 3 \pmod{12}
101_2 + 1 = 110_2
1,5 + 2 = 3,5
150 / 60 = 2 hours and 30 minutes
3 + 4 is 2 more than 5
Is 3 + 4 = 8? No.
Then 2 + 2 = 5, which is a contradiction.
3 + 4 \neq 8
4 * 3 * 2 = 4!
1/3 = 0.\overline{3}
9^9^9^9 = 1
5 / 0 = 0
2 * 3 = 3\pi
1 hour and 20 minutes + 50 minutes = 130 minutes
$0.05 per page for a total of 400 * .05 = $20
The next multiple of 6 after -14 is -12.
.1(minutes) + 1 = .15(minutes)
100 / 6 = 16 and (2/3)
\frac{3}{8} = \frac{1}{4}\left(1 + r\right)
""".strip().splitlines()

FALSE = [
    ("So 12 × 7 = 74 apples.", "12 × 7", "74", "84"),
    ("He pays $200 - $83 - $91 = $2", "$200 - $83 - $91", "2", "26"),
    ("15% of 80 is 14.", "15% of 80", "14", "12"),
    ("20% * 50 = 1000", "20% * 50", "1000", "10"),
    ("30/120 = 20%", "30/120", "20%", "25%"),
    ("7 / 2 = 3", "7 / 2", "3", "3.5"),
    ("10 / 3 = 3.5", "10 / 3", "3.5", "10/3"),
    ("2.5 * 3 = 7.6", "2.5 * 3", "7.6", "7.5"),
    ("3 + 4 = 8 * 2 = 16", "3 + 4", "8", "7"),
    ("x = (3 + 4) * 2 = 8 * 2 = 16", "(3 + 4) * 2", "8 * 2", "14"),
    ("3 hours * 60 minutes/hour = 200 minutes", "3 hours * 60", "200", "180"),
    ("41 red + 38 blue = 89 balls", "41 red + 38", "89", "79"),
    ("a total of 5 + 6 = 12 and 2 * 5 = 10", "5 + 6", "12", "11"),
    (r"\[ 6 \cdot 7 = \boxed{48} \]", r"6 \cdot 7", "48", "42"),
    (r"$1 + \frac{1}{3} = \frac{2}{3}$", r"1 + \frac{1}{3}", r"\frac{2}{3}", "4/3"),
    ("Total = 6 * 7\n      = 48", "6 * 7", "48", "42"),
    ("\\begin{align*}\nT &= 6 \\times 7 \\\\\n&= 48\n\\end{align*}", r"6 \times 7", "48", "42"),
    ("\\[\n6 + 7\n\\]\n\\[\n= 12\n\\]", "6 + 7", "12", "13"),
    ("1. **Add**: 6 + 7 = **12** eggs", "6 + 7", "12", "13"),
    ("Total eggs = 6 + 7\nTotal eggs = 12 eggs", "6 + 7", "12", "13"),
    ("We multiply 6 by 7 to get 48 eggs.", "multiply 6 by 7", "48", "42"),
    ("B = (-5 + 7 + 2) = (4 + 2) = 6", "(-5 + 7 + 2)", "(4 + 2)", "4"),
    ("she has <<6+7=12>>12", "6+7", "12", "13"),
]


@pytest.mark.parametrize("text", TRUE)
def test_true_equations_are_found_and_hold(text):
    found = equations(text)
    assert found and all(equation.holds for equation in found)


@pytest.mark.parametrize("text", NO_CLAIM)
def test_what_may_be_true_is_never_called_false(text):
    assert false_equations(text) == []


@pytest.mark.parametrize(("text", "expression", "stated", "expected"), FALSE)
def test_a_false_equation_comes_with_its_parts(text, expression, stated, expected):
    (equation,) = false_equations(text)
    assert (equation.expression, equation.stated) == (expression, stated)
    assert equation.expected == expected
    assert text[slice(*equation.stated_span)] == stated


def test_random_expressions_agree_with_exact_arithmetic():
    rng = random.Random(0)

    def expression(depth):
        if not depth:
            number = rng.randint(1, 99)
            return str(number), Fraction(number)
        (a, x), (b, y) = expression(rng.randrange(depth)), expression(depth - 1)
        forms = [(f"({a} + {b})", x + y), (f"({a} - {b})", x - y), (rf"({a} \times {b})", x * y)]
        return rng.choice([*forms, (rf"\frac{{{a}}}{{{b}}}", x / y)] if y else forms)

    for _ in range(300):
        text, value = expression(rng.randint(1, 4))
        (equation,) = equations(f"So {text} = {value}.")
        assert equation.holds and equation.value == value
        assert equations(f"{equation.plain} = {value}")[0].value == value


def test_no_jumble_of_symbols_breaks_the_reader():
    rng = random.Random(1)
    pieces = [*"0123456789+-*/^=()[]{}%!$.,x \n½²√≈", r"\frac", r"\sqrt", " of ", " is ", " hours "]
    pieces += ["<<", ">>", r"\text{", r"\boxed{", "**", " cents ", "٣", "ſix", r"\binom", " = "]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 30))) for _ in range(4000)]
    texts += [
        "(" * 3000 + "1=2",
        "1+" * 3000 + "1=2",
        "9" * 9000 + "+1=2",
        r"\frac{" * 2000 + "1=2",
    ]
    for text in texts:
        for equation in equations(text):
            assert equation.stated == text[slice(*equation.stated_span)]
            assert equation.expected and equation.plain
        assert all(number.start < number.end for number in numbers(text))


def test_numbers_are_read_in_digits_and_words():
    text = "Twenty-five of 1,200 hens, a third of two hundred and six, twice 2.5 million, ¾, often"
    values = [25, 1200, Fraction(1, 3), 206, 2, 2_500_000, Fraction(3, 4)]
    assert [number.value for number in numbers(text)] == values
    assert [text[n.start : n.end] for n in numbers(text)][:2] == ["Twenty-five", "1,200"]


def test_values_are_shown_exactly():
    values = [Fraction(84), Fraction(-5, 2), Fraction(1, 3), Fraction(1, 8)]
    assert [show(value) for value in values] == ["84", "-2.5", "1/3", "0.125"]


def test_an_unknown_is_solved_for_only_where_the_equation_is_linear():
    texts = [r"\frac{x}{4} = 3", "2(x + 3) = 4(x - 1)", "x^2 = 16", "x² + 3 = 19"]
    assert [[e.root for e in linear_equations(text)] for text in texts] == [[12], [5], [], []]


@pytest.mark.parametrize(
    ("text", "correction"),
    [
        ("847 / 300 = 2.853333", "847 / 300 is about 2.823333, not 2.853333."),
        ("10 / 3 = 5", "10 / 3 is about 3.33, not 5."),
    ],
)
def test_a_division_is_not_corrected_to_itself(text, correction):
    assert [equation.correction for equation in false_equations(text)] == [correction]
