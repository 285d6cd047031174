"""A line is a verdict, a gold and a response, with `¶` for a line break."""

import pytest

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.options import options_in

QUESTIONS = {
    "How far is it?\n\nA. 12 km\nB. 18 km\nC. 24 km\nD. 36 km": r"""
        correct | B | \boxed{18}
        correct | B | \boxed{18000 \text{ m}}
        correct | B | Three legs of 6 make 3 * 6 = 18 km.
        correct | B | {"answer": "18 km"}
        wrong | B | \boxed{24}
        wrong | B | \boxed{20}
        wrong | B | \boxed{18 \text{ or } 24}
        wrong | B | \boxed{F}
        wrong | B | \boxed{B \text{ or } C}
        undecided | B | \boxed{18.2}
        correct | 18 | The answer is (B).
        correct | 18 km | \boxed{b}
        wrong | 18 | Answer: D
        wrong | 18 | \boxed{B, C}
        correct | 18 | \boxed{18}
        correct | (B) 18 km | \boxed{18}
        correct | B | \boxed{18}, which is option B.
        correct | B | One leg is \boxed{12}, and 6 more make 18.¶Answer: B
        correct | 18 | A. 12 is too short.¶B. 18 fits.¶So the distance is 18 km.
        undecided | B | \boxed{24}¶Answer: B
        undecided | B | \boxed{\text{(C) } 18}
        undecided | 18 | \boxed{\text{(C) } 18}
        wrong | B | \boxed{\text{(C) } 36}
        undecided | 19 | \boxed{B}
        undecided | B | It is 3 * 6 = 18 km.¶None of the options fits, so I pick none.
        no_answer | B | I cannot solve this.
    """,
    r"Find $x$. $\textbf{(A)}\ \sqrt{8} \qquad \textbf{(B)}\ \frac12 \qquad \textbf{(C)}\ 4$": r"""
        correct | A | \boxed{2\sqrt2}
        correct | 0.5 | \boxed{\textbf{(B)}}
        wrong | C | \boxed{2\sqrt2}
    """,
    "Which are squares?\nA) 4\nB) 6\nC) 9\nD) 10": r"""
        correct | A, C | \boxed{CA}
        correct | AC | The answer is A and C.
        correct | A, C | \boxed{9, 4}
        wrong | A, C | \boxed{A}
        wrong | A, C | \boxed{4}
        wrong | A, C | \boxed{A, C, D}
        wrong | A, C | \boxed{A \text{ or } C}
    """,
    "Put them in order.\nA) 4\nB) 2\nC) 9": r"""
        correct | B, A, C | \boxed{BAC}
        undecided | B, A, C | \boxed{ABC}
    """,
    "What is left?\nA. 5 m\nB. 5 km\nC. 7 m\nD. 7 m\nE. None of these": r"""
        undecided | A | \boxed{5}
        correct | A | \boxed{5 \text{ m}}
        correct | C | \boxed{7}
        correct | 7 m | \boxed{D}
        correct | E | \boxed{\text{None of these}}
        undecided | E | \boxed{6}
        wrong | E | \boxed{7}
    """,
    "When?\nA. on the 3rd day\nB. on the 12th day\nC. Never": r"""
        correct | B | \boxed{12}
        wrong | B | \boxed{3}
    """,
    "Find it.\nA. sqrt(3)\nB. sqrt(5)": r"""
        wrong | B | \boxed{5}
    """,
    "Which is closest to the total?\nA. 300\nB. 400\nC. 500": r"""
        undecided | B | \boxed{412}
        wrong | B | \boxed{500}
    """,
    "Who wins, A or B?\n(A) B\n(B) A\n(C) Neither": r"""
        undecided | A | \boxed{B}
        undecided | A | \boxed{A}
        wrong | C | \boxed{A}
    """,
    "Which planet is red?\nA. Venus\nB. Mars": r"""
        correct | B | The red planet is Mars.
        wrong | B | Answer: Venus
    """,
    "(a) Find the width. (b) Find the area.": r"""
        wrong | 3, 12 | \boxed{3, 15}
        correct | 3, 12 | \boxed{3, 12}
    """,
}
CASES = [
    pytest.param(question, *line.strip().replace("¶", "\n").split(" | "), id=line.strip())
    for question, lines in QUESTIONS.items()
    for line in lines.strip().splitlines()
]


@pytest.mark.parametrize(("question", "verdict", "gold", "response"), CASES)
def test_a_letter_and_its_value_are_one_answer(verifier, question, verdict, gold, response):
    ruling = verifier.check(Problem(id="", question=question, answer=gold, source=""), response)
    assert ruling.verdict == verdict, ruling


@pytest.mark.parametrize(
    "question",
    [
        "How many?\nA. 2\nB. 3.5\nC. 40\n\nAnswer with a letter.",
        "How many? (A) 2 (B) 3.5 (C) 40",
        "How many? Answer Choices: (a) 2, (b) 3.5, or (c) 40",
        "How many? a ) 2 , b ) 3.5 , c ) 40",
        "How many?\nA)2\nB)3.5\nC)40",
        "How many?\n- **A.** 2\n- **B.** 3.5\n- **C.** 40",
        "How many?\nA: 2 \nB: 3.5 \nC: 40 ",
        "有几个？（ ）A．2 B．3.5\nC．40",
        r"How many? \text{(A) } 2 \quad \text{(B) } 3.5 \quad \text{(C) } 40",
        r"How many? \mathrm{(A) \ } 2\qquad \mathrm{(B) \ } 3.5\qquad \mathrm{(C) \ } 40",
        "A bus leaves A. It stops at B. How many ride?\nA. 2\nB. 3.5\nC. 40",
        "Given P(A) = 1 and P(B) = 2, how many? (A) 2 (B) 3.5 (C) 40",
    ],
)
def test_options_are_found_in_any_layout(question):
    assert options_in(question) == {"A": "2", "B": "3.5", "C": "40"}


@pytest.mark.parametrize(
    "question",
    [
        "A bus leaves A. It stops at B. How far is that?",
        "Given P(A) = 0.2, P(B) = 0.3 and P(C) = 0.1, find the sum.",
        "Let f(a) = 1, f(b) = 2 and f(c) = 3.",
        "Find (x + a) (x + b) (x + c).",
    ],
)
def test_letters_in_a_question_are_no_options(question):
    assert options_in(question) == {}
