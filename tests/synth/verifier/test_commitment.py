"""A line is a verdict, a gold and a response, with `¶` for a line break."""

import random

import pytest

from corrigo.synth.tasks.boxes import last_box
from corrigo.synth.tasks.maths.answers.exact import same_exactly
from corrigo.synth.verifier import final_answer

KINDS = {
    "an option with its value": r"""
        correct | 374 | The correct answer is C. 374
        correct | 73 | So we choose it.¶¶Answer: B. 73.
        correct | 83 | The answer is B, 83.
        correct | \frac{1}{2} | The answer is D. $\frac{1}{2}$
        correct | C | The correct answer is C. 374
        correct | C | The answer is C. 3 of the others are too small.
        wrong | 651 | The correct answer is A. 631.
        undecided | 651 | The correct answer is A.
    """,
    "hedging": r"""
        wrong | 5 | \boxed{4} or \boxed{5}
        wrong | 4 | It is $\boxed{4}$, or possibly $\boxed{5}$.
        wrong | 5 | It could be \boxed{4}. Alternatively, \boxed{5}.
        wrong | 5 | \boxed{4}¶\boxed{5}
        wrong | 5 | \boxed{3}, \boxed{4}, \boxed{5}
        wrong | 5 | \boxed{5} (or maybe 6)
        wrong | 5 | Either 4 or \boxed{5}.
        wrong | 5 | The answer is 4 or 5.
        wrong | 4 | The answer is 4. Or maybe 5.
        wrong | 5 | She has either 4 or 5 apples.
        wrong | 5 | The answer is \boxed{4} if n is odd, otherwise \boxed{5}.
        wrong | 5 | The answer might be \boxed{4}, but it might also be \boxed{5}.
        wrong | 5 | \boxed{4}, but the second step is shaky and so is the third, so maybe \boxed{5}.
        wrong | B | The answer is (A) or (B).
        undecided | 5 | 1 2 3 4 5
        correct | 0.5 | \boxed{\frac12} or \boxed{0.5}
        correct | 1/3 | The answer is 1/3 or 0.33.
        correct | 2, 3 | So $x = \boxed{2}$ or $x = \boxed{3}$.
        correct | 2, 3 | The roots are \boxed{3} and \boxed{2}.
        undecided | 12 | The width is \boxed{3} and the area is \boxed{12}.
    """,
    "restated boxes": r"""
        correct | 8 | \boxed{8}¶¶**Final Answer**¶\[ \boxed{8} \]
        correct | 0.25 | We get \boxed{1/4}. The final answer is \boxed{0.25}.
        correct | \sqrt{2} | \boxed{\sqrt2}, so the answer is about 1.41.
        correct | 8 | \boxed{8}. This took 3 steps.
        correct | 8 | The side is \boxed{2}, so the volume is \boxed{8}.
        correct | 8 | \boxed{8}. Remember to put it in \boxed{}.
        correct | 8 | \boxed{\boxed{8}}
        correct | 8 | $\boxed 8$
        correct | B | \boxed{B}¶The answer is 42.
    """,
    "self-correction": r"""
        correct | 6 | \boxed{5}. Wait, no: \boxed{6}.
        wrong | 5 | \boxed{5}. Wait, no: \boxed{6}.
        correct | 6 | \boxed{5} No: \boxed{6}
        correct | 6 | \boxed{5} is wrong, it should be \boxed{6}
        correct | 6 | \boxed{5}¶Or rather, \boxed{6}
        correct | 6 | \boxed{5}¶Correction: \boxed{6}
        correct | 6 | \boxed{5}¶Hmm, that is off by one. The answer is 6.
        wrong | 5 | \boxed{5}¶Hmm, that is off by one. The answer is 6.
        correct | 6 | \boxed{5}¶¶Wait, I forgot one. 5 + 1 = 6. So she has 6 pens.
        wrong | 5 | \boxed{5}¶¶Wait, I forgot one. 5 + 1 = 6. So she has 6 pens.
        correct | 6 | The answer is 5.¶Actually, it should be 6.
        correct | 6 | #### 5¶I made a mistake. She has 6 pens.
        correct | 6 | \boxed{5}¶Final answer: 6
        correct | 6 | It is \boxed{6}, not \boxed{5}.
        correct | 6 | \boxed{5}¶However, the last step left out a pen. Therefore, she has 6 pens.
        correct | 5 | \boxed{5}. Wait, let me check: 5 + 7 = 12, which matches.
        correct | 5 | \boxed{5}. A common mistake is to get 6.
        correct | 5 | \boxed{5}. Wait, is it 6? No, 5 is correct.
        no_answer | 5 | \boxed{5}. Wait, that's wrong.
    """,
    "thinking": r"""
        wrong | 9 | <think>\boxed{9}</think>It is 7.
        correct | 7 | Maybe \boxed{9}.</think>¶It is 7.
        no_answer | 9 | <think>The answer is \boxed{9}
        no_answer | 9 | <think>\boxed{9}</think>
        correct | 7 | <think>1</think>\boxed{7}<think>or \boxed{9}
        correct | 7 | <thinking>\boxed{9}</thinking> 7
    """,
    "markers": r"""
        correct | 72 | 48 + 24 = <<48+24=72>>72¶#### 72
        correct | 72 | #### Step 1¶Add 48 and 24.¶#### Step 2¶That makes 72.
        correct | 72 | A: $72
        correct | 7 | A: Tom starts with 12. He gives away 5. So he has 7 left.
        correct | 7 | Answer: 7 apples after 2 days
        correct | 7 | **Answer:** 7
        correct | 7 | **Final Answer**: __7__
        correct | 7 | ### Final Answer¶**7**
        correct | 7 | **The answer is 7.**
        correct | 7 | Answer: `7`
        correct | 7 | The answer is: 7, because 12 - 5 leaves that over 2 days.
        correct | 7 | The answer is 7.¶¶Explanation: he gave away 5.
        correct | 7 | The answer is 12 - 5 = 7.
        correct | 7 | The answer is 7 (12 - 5).
        correct | 7 | Final Answer: The final answer is $7$. I hope it is correct.
        correct | 7 | 3 tries. <answer>7</answer> Done in 2 steps.
        correct | 7 | <answer>¶\boxed{7}¶</answer>
        correct | 7 | <solution> 7 </solution>
        correct | x^2+1 | The answer is $1 + x^2$.
        correct | \frac{\sqrt3}{2} | Answer: sqrt(3)/2
        correct | -3 | The answer is –3.
        wrong | 3 | The answer is **-3**.
        wrong | 5 km | The answer is 5 meters.
        correct | 3:15 | The answer is 3:15 p.m.
        correct | 7 | 答案是 7。
    """,
    "prose": r"""
        correct | 7 | So Tom has 12 - 5 = 7 apples left after 2 days.
        wrong | 2 | So Tom has 12 - 5 = 7 apples left after 2 days.
        wrong | 5 | So Tom has 12 - 5 = 7 apples left after 2 days.
        correct | 30 | He read 30 pages in the 3 days.
        wrong | 3 | He read 30 pages in the 3 days.
        undecided | 3 | He read 30 pages in 3 days.
        wrong | 9 | He read 30 pages in 3 days.
        correct | 12 | Therefore, 3 boxes cost $12.
        correct | 14 | Since 3 + 4 = 7, Tom has 14 apples.
        correct | 7 | She has 7 apples, which is 2 more than Sam.
        correct | 7 | She has 12 - 5, which is 7.
        correct | 7 | After giving away 5 apples, she has 7.
        correct | 7 | She has seven apples.
        correct | 7 | Each one gets 7 apples. I hope this helps!
        correct | 7 | She has 7 apples.¶Check: 7 + 5 = 12.
        correct | 7 | She has 7 apples. This is because 5 were eaten.
        correct | 1250.5 | It costs $1,250.50, with $5 for the tax.
        correct | 15 | The 5-day trip takes **15** tanks for 2 cars.
        correct | 20 | That is a rise of 20%.
        correct | 2.5 | They need 2 1/2 cups.
        correct | \frac34 | The chance is \(\frac{3}{4}\).
        correct | 9 | So¶\[¶x = 4 + 5 = 9¶\]
        correct | 2, 3 | The roots are 2 and 3.
        correct | 17 | That is 50 / 3 = 16.67, which rounds up to 17.
        correct | 10 | She works $70 / $7 = 10 hours to earn $70.
        correct | 18 | Because 6 are cars, there are 24 - 6 = 18 dolls.
        correct | 900 | The climb is 1200m - 300m = 900m.
        correct | 2000 | He pays $2k a month.
        undecided | 25 | Each load costs $0.25.
        undecided | 3 | Tom has 7 apples and Ann has 3 pears.
        wrong | 4 | Tom has 7 apples and Ann has 3 pears.
        wrong | 4 | The result is - 4.
        wrong | 7 | She has 8 apples, not 7.
        undecided | 7 | She has more than 7 apples.
    """,
    "options and words": r"""
        correct | C | The correct answer is (C) 42.
        correct | C | Answer: C
        correct | C | So option C is correct.
        correct | C | C. Paris
        wrong | C | The answer is **D**.
        correct | \text{Maya} | Of the 3 runners, the fastest is Maya.
        wrong | \text{Maya} | The answer is Omar.
        undecided | \text{Maya} | Maya was slower than Omar.
        correct | yes | Yes, 91 has the factor 7.
        wrong | yes | No. It has 2 factors.
    """,
    "no answer": r"""
        no_answer | 3 | I can't solve a problem with 3 unknowns.
        no_answer | 3 | Let me think about it.
        no_answer | 3 | \boxed{}
        no_answer | 3 | The answer is
        no_answer | 3 | Step 3: Add the numbers.
        no_answer | 3 | The answer is not 3.
        no_answer | 3 | Is it 3?
        no_answer | 3 | The answer is \boxed{3
        no_answer | B | I cannot solve this problem.
    """,
}
CASES = [
    pytest.param(*line.strip().replace("¶", "\n").split(" | "), id=f"{kind}: {line.strip()}")
    for kind, lines in KINDS.items()
    for line in lines.strip().splitlines()
]


@pytest.mark.parametrize(("verdict", "gold", "response"), CASES)
def test_a_response_counts_by_its_final_commitment(verifier, verdict, gold, response):
    ruling = verifier.check(gold, response)
    assert ruling.verdict == verdict, ruling


def test_the_last_box_keeps_its_nested_and_escaped_braces():
    assert last_box(r"\boxed{1} \fbox{\{\frac{1}{2}\}} \boxed{} \boxed{3") == r"\{\frac{1}{2}\}"


PIECES = [
    *[
        r"\boxed{",
        r"}",
        r"{",
        r"\frac",
        r"\text{",
        r"$",
        r"\(",
        r"\)",
        r"\[",
        r"<think>",
        r"</think>",
        r"<answer>",
        r"####",
        r"A:",
        r"Answer:",
        r"**",
    ],
    *[
        r"1",
        r"0",
        r"12,000",
        r".5",
        r"/",
        r"^",
        r"_",
        r"=",
        r"-",
        r"%",
        r":",
        r"(",
        r")",
        r",",
        r".",
        r"e",
        r"x",
        r"or",
        r"wait",
        r"\pm",
        r"\sqrt",
        r"\\",
        r"one",
        r"İ",
        r"ſix",
        r"²",
        r"½",
        r"٣",
        r"√",
        r"km",
    ],
    *("\n", " ", " ", "\0", "\ud800", "the answer is ", "thousand", "I made a mistake", "<<"),
]


def _noise(draw, most):
    return "".join(draw.choices(PIECES, k=draw.randint(0, most)))


def test_any_text_gives_an_answer_or_none():
    draw = random.Random(1)
    for _ in range(3000):
        answer = final_answer(_noise(draw, 25))
        assert answer is None or answer.strip()
        same_exactly(_noise(draw, 5), _noise(draw, 5))


def test_a_closing_box_outweighs_any_finished_thinking():
    draw = random.Random(2)
    for number in range(500):
        assert final_answer(rf"<think>{_noise(draw, 25)}</think>\boxed{{{number}}}") == str(number)


def test_any_pair_gets_a_verdict_and_credit_needs_an_answer(verifier):
    draw = random.Random(3)
    for _ in range(300):
        ruling = verifier.check(_noise(draw, 3), rf"\boxed{{{_noise(draw, 6)}}}")
        assert (ruling.answer is None) == (ruling.verdict == "no_answer")


def test_numbers_are_equal_only_to_themselves_in_any_dress(verifier):
    draw = random.Random(4)
    dresses = [r"\boxed{{{}}}", "#### {:,}", "So it is {:,} in all.", r"Answer: **{}.00** km"]
    for _ in range(500):
        number = draw.randint(-(10 ** draw.randint(1, 30)), 10 ** draw.randint(1, 30))
        response = draw.choice(dresses).format(number)
        assert verifier.check(str(number), response).verdict == "correct", response
        assert verifier.check(str(number + 1), response).verdict == "wrong", response


@pytest.mark.parametrize(
    "piece", [r"\boxed{", "1,", "9", " ", "$", "(", "<think>", "1 or ", "A:\n"]
)
def test_a_long_run_of_one_piece_does_not_hide_the_ending(piece):
    assert final_answer(f"</think>{piece * 100_000}</think>\nThe answer is 4.") == "4"
    answer = final_answer(piece * 100_000) or ""
    assert len(answer) <= 2000 and same_exactly("4", answer) is not True
