"""A line is a verdict, a gold and a response, with `¶` for a line break."""

import random

import pytest

from corrigo.synth.tasks.boxes import last_box
from corrigo.synth.tasks.maths.answers.commitment import final_answer
from corrigo.synth.tasks.maths.answers.exact import same_exactly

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
        correct | 2k+2 | <boxed>2k + 2</boxed>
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
        correct | 36 | Therefore, 36 of Mr. Sanchez's Grade 5 students got a B.
        wrong | 5 | Therefore, 36 of Mr. Sanchez's Grade 5 students got a B.
        correct | 8 | She needs 8 eggs for Mrs. Hilt's 2 cakes.
        correct | 9 | It takes 9 hours to climb Mt. Fuji with 2 stops.
        correct | 40 | For 2 pens he pays Rs. 40.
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
        correct | 12\sqrt{3} | So the area is 12 * sqrt(3).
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
    "a box in the working": r"""
        correct | B | From \boxed{F = ma} the force doubles.¶¶Answer: B
        wrong | A | From \boxed{F = ma} the force doubles.¶¶**The correct option is (B).**
        correct | E | It is \boxed{90}, which corresponds to choice (E).
        correct | E | \boxed{90}¶So E is the correct option.
        undecided | E | It is \boxed{90}, so option E is ruled out.
        correct | 90 | It is \boxed{90}.¶Answer: E
        correct | 81 | \boxed{r = 9}¶Squaring it gives the area.¶Answer: 81
        wrong | 9 | \boxed{r = 9}¶Squaring it gives the area.¶Answer: 81
        undecided | 81 | \boxed{r = 9}¶So the area is 9 * 9 = 81.
        correct | 9 | \boxed{r = 9}¶Answer: 9
        correct | 4.43 | We use \boxed{v = \sqrt{2gh}}.¶Answer: 4.43
        correct | 6x | \boxed{f(x) = 3x^2}, and we differentiate. The answer is $6x$.
        correct | 30 | It is \boxed{\text{even}}, so we halve it.¶Answer: 30
        correct | yes | \boxed{n = 7} works.¶Answer: Yes
        correct | x^2+1 | \boxed{x^2+1}. The answer is a polynomial of degree 2.
        correct | 8 | \boxed{8}. We check the answer: $8 \cdot 5 = 40 = 39 + 1$.
        correct | 8 | So it is \boxed{8}. $\boxed{\blacksquare}$
    """,
    "an option that is named": r"""
        correct | B | It comes to 12.¶Answer B
        correct | B | It comes to 12.¶Ans: B
        correct | B | Solution: Choice_B
        correct | B | It comes to 12.¶B
        correct | B | The answer is <|begin_of_box|>B<|end_of_box|>
        wrong | C | The closest is option B.
        undecided | B | It is either option A or option B.
        undecided | B | Option A gives 3.¶Option B gives 4.
        undecided | B | Now let us try option B.
    """,
    "running on": r"""
        undecided | 14 | 2 * 7 = 14¶#### 14¶¶Question: Bo has 3 hats and gets 6. How many?¶#### 9
        undecided | 9 | 2 * 7 = 14¶#### 14¶¶Question: Bo has 3 hats and gets 6. How many?¶#### 9
        wrong | 15 | 2 * 7 = 14¶#### 14¶¶Question: Bo has 3 hats and gets 6. How many?¶#### 9
        undecided | 9 | \boxed{14}¶¶### Problem 2¶Find the square of three.¶\boxed{9}
        undecided | 9 | She has 2 * 7 = 14 hats.¶[Question] What is 3 + 6?¶The answer is 9.
        undecided | 9 | \boxed{14}¶User: And the square of three?¶Assistant: \boxed{9}
        undecided | 9 | Q: What is 2 * 7?¶A: The answer is 14.¶Q: What is 3 + 6?¶A: The answer is 9.
        undecided | 9 | The answer is 14. Q: What is 3 + 6? A: The answer is 9.
        undecided | 9 | She has 14 hats.¶¶Q: Bo has 3 hats and gets 6. How many?¶A: He has 9.
        undecided | 9 | The answer is 14.<|endoftext|>Three and six make 3 + 6 = 9. Answer: 9
        correct | x+9 | Answer: x + 9<|eot_id|><|end_of_text|>
        correct | 9 | **Problem:** Bo has 3 hats and gets 6.¶3 + 6 = 9, so \boxed{9}.
        correct | 9 | Given: a = 3, b = 6.¶Question: what is their sum?¶It is 3 + 6 = 9.
        correct | 9 | Q: How many at first?¶A: 3¶Q: And with 6 more?¶A: 9¶The final answer is 9.
    """,
    "JSON": r"""
        correct | 21 | ```json¶{¶  "reasoning": "3 * 7",¶  "answer": 21,¶  "steps": 2¶}¶```
        wrong | 2 | ```json¶{¶  "reasoning": "3 * 7",¶  "answer": 21,¶  "steps": 2¶}¶```
        correct | 21 | Here it is: {'final_answer': '21', 'note': 'Wait, the answer is not 20'}
        correct | 21 | {"finalAnswer": 21, "steps": [{"answer": 3}, {"answer": 7}]}
        correct | 21 | {"answer": {"value": 21, "unit": "kg"}, "confidence": 1}
        correct | \frac{\sqrt2}{2} | {"answer": "\\frac{1}{\sqrt{2}}", "confidence": 0.9}
        correct | 2, 5 | {"answer": ["5", "2"]}
        correct | D | {"why": "A is too small", "answer": "D"}
        correct | 21 | {"answer": 21, "explanation": "we take 3 times 7 and th
        correct | 21 | {"answer": 21, "confidence": 0.9}¶I checked it 2 times.
        correct | 22 | {"result": 21}¶With one more, she has 22.
        no_answer | 0.2 | {"answer": null, "confidence": 0.2}
        correct | 21 | print({"answer": 20})¶That was off by one. So it is \boxed{21}.
    """,
    "other languages": r"""
        correct | 18 | 3×6=18（个）¶答：3个盒子里一共有18个球。
        undecided | 3 | 3×6=18（个）¶答：3个盒子里一共有18个球。
        wrong | 19 | 所以，小红还剩18元。
        correct | 18 | 先算出6。因此答案为：１８
        correct | 18 | 答案：18，因为每盒有6个。
        correct | 2 km | 所以他走了2000米。
        wrong | 2 km | 所以他走了2米。
        correct | 120000 | 答：这个城市有12万人。
        wrong | 18 | 答案是17或18。
        correct | \frac{1}{2} | 所以答案是$\frac{1}{2}$。
        correct | C | 只有第3个成立，故选C。
        wrong | A | 只有第3个成立，答案选（C）
        correct | 18 | したがって、りんごは18個です。
        correct | 18 | 答え：18個
        correct | 18 | 정답은 18입니다.
        correct | 18 | La respuesta es 18, con 3 cajas.
        correct | 18 | Ответ: 18 мячей
        correct | 1234.5 | Die Antwort ist 1.234,5.
        correct | 46500 | La réponse est 46 500.
        wrong | 5 | Das ergibt 2,5.
        undecided | 2.5 | Das ergibt 2,5.
    """,
    "several values in a sentence": r"""
        correct | 9, 4 | Answer: 9 adults and 4 children
        undecided | 9 | Answer: 9 adults and 4 children
        wrong | 9, 5 | Answer: 9 adults and 4 children
        undecided | 9, 4 | There are 9 adults and 4 children.
        undecided | 9, 4, 2 | Answer: 9 adults, 4 children and 2 dogs
        correct | 12 | Answer: 3 boxes cost $12.
        correct | 18 | The answer is 18 dollars, so she earns 126 a week.
    """,
    "working under a tag or a label": r"""
        correct | 5 | <solution>¶2 + 2 = 4¶4 + 1 = 5¶</solution>
        wrong | 4 | <solution>¶2 + 2 = 4¶4 + 1 = 5¶</solution>
        correct | 5 | <solution>¶2x = 10¶x = 5¶</solution> Done in 2 steps.
        correct | 5 | <solution>¶3 apples are red.¶So there are 5 apples.¶</solution>
        wrong | 3 | Answer: 3 apples fell.¶So there are 5 apples.
        undecided | 3 | Answer: 3 apples are red.¶There are 5 apples.
        correct | 5 | Answer:¶2 + 2 = 4¶4 + 1 = 5
        correct | 5 | Answer: 4 + 1 = 5¶Check: 5 - 1 = 4
        correct | 5 | <answer>¶5¶We had 2 + 2 = 4 and one more.¶</answer>
        correct | 5 | <answer>She has 5 apples.</answer> Done in 2 steps.
        correct | 5 | Answer: x = 5¶Then 2x = 10.
        wrong | 5 | <answer>5</answer> or maybe 6
        correct | 6 | <answer>5</answer> Wait, it is 6.
        correct | 5 | <solution>¶1. Add 2 and 2.¶2. Add one to get 5.¶</solution>
        undecided | 4 | <solution>¶x = 4¶So there are 5 apples.¶</solution>
        undecided | 2, 3 | <answer>¶x = 2¶y = 3¶</answer>
        undecided | 12 | Answer: 12 - 5 = 7¶Indeed 7 + 5 = 12
    """,
    "a tag that is only spoken of": r"""
        correct | 5 | <answer>5</answer>¶I put it in <answer> tags.
        correct | 5 | <answer>5</answer>¶It is between <answer> and </answer>.
        correct | 5 | <answer>5</answer>¶The format is <answer>...</answer>.
        correct | 5 | She has 5 apples. I left out the `<answer>` tag.
        correct | 6 | <answer>5</answer> Wait, it is <answer>6
        correct | yes | My reply is <answer>yes
    """,
    "words that change a number": r"""
        wrong | 5 | The answer is minus 5.
        correct | -5 | The answer is minus 5.
        correct | -5 | So it ends at minus five degrees.
        undecided | 5 | The answer is less than 5.
        undecided | 5 | The answer is at least 5.
        undecided | 5 | So the total is over 5.
        undecided | 5 | The answer is 5 or more.
        undecided | 5 | The answer is 5 squared.
        undecided | 5 | The answer is 5 factorial.
        undecided | 5 | The answer is 5 to the power of 3.
        undecided | 5 | The answer is half of 5.
        undecided | 5 | The answer is twice 5.
        undecided | 5 | The answer is five minus one.
        undecided | 5 | The answer is x plus 5.
        undecided | 5 | The answer is 5 less than x.
        undecided | 5 | The answer is **5** squared.
        correct | 5 | She goes 5 times a day.
        undecided | 5 | The answer is two thirds of 5.
        undecided | 5 | The answer is the square root of 5.
        undecided | 5 | So the side is the square root of $5$.
        correct | 5 | So the school needs at least 5 buses.
        correct | 5 | Answer: at least 5 buses
        correct | 5 | The area is 5 meters squared.
        correct | 5 | Half of 10 is 5.
        correct | 5 | The answer is a total of 5.
    """,
    "a number in several words": r"""
        wrong | 2 | The answer is two and a half.
        wrong | 2 | The answer is 2 and a half.
        correct | 2.5 | The answer is two and a half.
        correct | 2.75 | It takes 2 and three quarters hours.
        correct | 2.5 | It takes 2 hours and a half.
        correct | 2500000 | The answer is two and a half million.
        wrong | 2 | The answer is 2 hours 30 minutes.
        correct | 2.5 | It takes 2 hours and 30 minutes.
        correct | 150 minutes | \boxed{2 \text{ hours } 30 \text{ minutes}}
        undecided | 150 | The answer is 2 hours 30 minutes.
        wrong | 5 | He is 5 feet, 3 inches tall.
        wrong | 2 | It takes two hours thirty minutes.
        correct | 3.5 | It costs $3 and 50 cents.
        correct | 3.5 | It costs 3 dollars and 50 cents.
        wrong | 3 | The answer is three point five.
        correct | 3.05 | The answer is three point oh five.
        correct | 3.25 | The answer is 3 point twenty-five.
        undecided | 3 | \boxed{3 \text{ tenths}}
        correct | 0.3 | The answer is three tenths.
        correct | 3 | She has 3 quarters.
        correct | 3 | There are 3 fifth graders.
        correct | 101 | The answer is one hundred and one.
        correct | 101 | The answer is a hundred and one.
        correct | 1200300 | The answer is one million, two hundred thousand three hundred.
        correct | 25 | The answer is twenty-fifth.
        wrong | 5 | She takes two three-hour classes.
    """,
    "a box around part of a value": r"""
        correct | -5 | x = -\boxed{5}
        wrong | 5 | $x = - \boxed{5}$
        correct | -x-1 | $y = -\boxed{x+1}$
        correct | -2, 3 | $x = -\boxed{2}$ or $x = \boxed{3}$
        undecided | 2 | \boxed{2}\sqrt{3}
        correct | 2\sqrt3 | \boxed{2}\sqrt{3}
        undecided | 2 | \boxed{2}/3
        correct | 2/3 | \frac{\boxed{2}}{3}
        correct | 32 | $2^{\boxed{5}}$
        correct | 1+\sqrt2 | $1 + \boxed{\sqrt2}$
        correct | 5 | 12 - \boxed{5} = 7
        undecided | 5 | The answer is $\boxed{5}$ squared.
        correct | 2.5 | It is \boxed{2} and a half.
        correct | 5 | So $n$ is at least $\boxed{5}$.
        correct | 5 | The result:¶- \boxed{5}
        correct | 5 | Step 2 - \boxed{5}
        correct | 5 | **\boxed{5}**
        correct | 5 | $\boxed{5}^\circ$
        correct | 5 | $\boxed{5}/\text{hour}$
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


@pytest.mark.parametrize(("escapes", "read"), [(r"\ud83d\ude00", "😀"), (r"\ud83d", "\ufffd")])
def test_an_answer_in_json_can_be_stored_whatever_it_escapes(escapes, read):
    assert final_answer(f'{{"answer": "{escapes} 5"}}') == f"{read} 5"


def test_the_end_of_long_working_in_a_tag_counts():
    working = "2 + 2 = 4\n" * 600
    assert final_answer(f"<solution>{working}4 + 1 = 5</solution>") == "5"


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
