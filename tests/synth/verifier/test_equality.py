"""A line is a gold, a sign and an answer: `==` equal, `=/=` unequal, `=?=` undecided."""

import re

import pytest

from corrigo.synth.tasks.maths.answers.golds import gold_fault

KINDS = {
    "tiny values": r"""
        \frac{1}{25!} =/= \frac{1}{26!}
        2^{-200} =/= 2^{-201}
        2^{-200} == \frac{1}{4^{100}}
        0.00000001 =/= 0
        0 =/= e^{-100}
        0.0000007 =/= 0.0000008
        3.1 \times 10^{-25} =/= 3.1 \times 10^{-26}
        3.1 \times 10^{-25} == 3.1e-25
        10^{-9} == 0.000000001
        \frac{\pi}{10^{40}} =/= \frac{e}{10^{40}}
        \frac{x}{10^{30}} =/= \frac{x}{10^{31}}
        (0, 10^{-12}) =/= (0, 10^{-13})
        1 =/= 1 + 10^{-50}
        1 =/= 1.0000001
        \frac{1}{2004!} == \frac{1}{2004 \cdot 2003!}
    """,
    "large values": r"""
        123456789012345678901 =/= 123456789012345678900
        2^{64} == 18446744073709551616
        2^{64} =/= 18446744073709551615
        2^{2024} - 1 =/= 2^{2024}
        10^{200} + \sqrt{2} =/= 10^{200} + \sqrt{3}
        10000000000000001 =/= 1e16
        20! == 2,432,902,008,176,640,000
        9007199254740993 =/= 9007199254740992.0
    """,
    "several answers": r"""
        3 and 8 =/= 8
        3 and 8 == 8, 3
        3 \text{ or } 8 == x = 8 \text{ or } x = 3
        1, 2, 3 =/= 1, 2
        1, 2 =/= 1, 2, 3
        1, 2, 3 == \{3, 1, 2\}
        1; 2 == 2, \text{ and } 1
        \pm 5 =/= -5
        ±5 == 5 \text{ and } -5
        x = \pm 3 == 3, -3
        5 =/= \pm 5
        1 \pm \sqrt{2} == 1 - \sqrt2, 1 + \sqrt2
        \frac{1 \pm \sqrt{5}}{2} =/= \frac{1 + \sqrt{5}}{2}
        x = 1, y = 2 == y = 2, x = 1
        x = 1, y = 2 =/= x = 2, y = 1
        a = 1, b = 2 =/= a = 2, b = 1
        x_1 = 1, x_2 = 2 =?= x_1 = 2, x_2 = 1
        2, 2, 3 =?= 2, 3
        12 =/= 11 \text{ or } 12
        27,125 == 125, 27
        27, 125 =/= 27125
        1,000 and 2,000 == 2000, 1000
    """,
    "plain numbers": r"""
        042 == 42
        42 == 042
        0 == 000
        12.0 == 12
        .5 == \frac12
        \tfrac{7}{4} == 1.75
        -\dfrac{3}{8} == \frac{-3}{8}
        \sqrt{8} == 2\sqrt2
        sqrt(2)/2 == \frac{1}{\sqrt{2}}
        2*pi == 2\pi
        6 == 2(3)
        5 =/= 2(3)
        \frac{3}{2} == 2\left(\frac{3}{4}\right)
        6 == \frac{4}{2}(3)
        1 == \sqrt{4}\frac{1}{2}
        2 == 2^{2}\frac{1}{2}
        0.\overline{3} == \frac{1}{3}
        0.1\overline{6} == 1/6
        0.30000000000000004 == 0.3
        21 == twenty-one
        -2 == \sqrt[3]{-8}
        2 + 3i == 3i + 2
        -1 == i^2
        \frac12 == \sin 30^\circ
        \infty =/= -\infty
        5 =/= \infty
        3 == \log_2 8
        1 =?= \frac{1}{0}
        52_8 == 52_{8}
        52_8 =/= 52_9
        2.5 =?= 2,5
    """,
    "thousands and money": r"""
        12,345 == 12345
        12345 == 12\,345
        12345 == 12,\!345
        1234567 == 1{,}234{,}567
        1 000 000 == 10^6
        1234.5 == \$1,234.50
        $18 == 18 \text{ dollars}
        -5 == -\$5
        €40 == 40
        \$0.75 == 75 \text{ cents}
        \$5 =/= 5 \text{ cents}
        0.75 =?= 75 \text{ cents}
        2500000 == 2.5 \text{ million}
        2.5 =?= 2.5 \text{ million}
        1,250 == 50 \cdot 25
    """,
    "percents": r"""
        25\% == 25
        25% == 0.25
        25 == 25\%
        \frac14 == 25 \text{ percent}
        25\% =/= 0.25\%
        25\% =/= 2.5
        33\frac{1}{3}\% == \frac13
    """,
    "units": r"""
        14 == 14 \text{ m}^3
        14 == 14 apples
        14 == 14\,\mathrm{km/h}
        14 \text{ square feet} == 14 \text{ ft}^2
        2 \text{ km} == 2000 \text{ m}
        2 \text{ hours} =/= 2 \text{ minutes}
        3 kg =/= 3 g
        3kg =/= 3g
        7 \text{ cm}^2 =?= 7 \text{ cm}
        7 \text{ cats} =?= 7 \text{ dogs}
        7 \text{ m} =?= 7 \text{ kg}
        30^\circ C =?= 30^\circ F
        4\pi \text{ cm} =/= 4\pi \text{ m}
        4\pi == 4\pi \text{ square units}
        60^\circ == \frac{\pi}{3}
        60° == 60 \text{ degrees}
        2 =/= 2x
        2 =?= 2m
        2 =/= 2\pi
        2 =/= 2\mathrm{i}
        5 =?= 5 \text{ or more}
    """,
    "ordinals": r"""
        3rd == 3
        21st floor == 21
        4 == 4^{\text{th}}
        4 == 4\text{th}
        the 2nd day == 2
        third == 3
        12th day =/= 13
    """,
    "unicode": r"""
        √2 == \sqrt{2}
        2√3 == \sqrt{12}
        √(x+1) == \sqrt{1+x}
        x² − 1 == (x-1)(x+1)
        3×10⁻⁴ == 0.0003
        ½ == 0.5
        2½ == 2.5
        π/4 == \frac{\pi}{4}
        2πr == 2r\pi
        x ≥ 2 == [2, \infty)
        （１，２） == (1, 2)
        −7 =/= 7
        10² =/= 102
    """,
    "equations": r"""
        x + y = 1 =/= x - y = 1
        x + 2y - 4 = 0 == y = 2 - \frac{x}{2}
        y = 3x + 1 == 6x - 2y + 2 = 0
        y = 3x + 1 =/= y = 3x - 1
        y = 3x + 1 == 3x + 1
        x + y + 7 = 0 =/= 0
        x^2 + y^2 = 4 == \frac{x^2}{4} + \frac{y^2}{4} = 1
        x^2 + y^2 = 4 =/= x^2 - y^2 = 4
        x = 5 =/= y = 5
        x = 5 == 5
        5 == n = 2 + 3 = 5
        y = 0.5x == x = 2y
        0 =?= x^2 - 4 = 0
        AB = 5 == 5
        AB = 2x =/= 3x
        AB = 5 =?= CD = 5
        \angle ABC = 30 == 30
    """,
    "expressions": r"""
        g(u) = u^2 - 1 == g(x) = x^2 - 1
        g(u) = u^2 - 1 =/= g(x) = x^2 + 1
        f(a, b) = a - b == f(x, y) = x - y
        f(a, b) = a - b =/= f(x, y) = y - x
        a_n = 2n + 1 == a_k = 2k + 1
        y(t) = e^{2t} == y(x) = e^{2x}
        2k + 1 =?= 2n + 1
        a - b =/= b - a
        R - r =/= 0
        \sin 2x == 2\sin x\cos x
        |x| =/= x
        \frac{n(n+1)}{2} == \binom{n+1}{2}
        x^T =/= x
        \frac{d}{2} + dk == d(k + 0.5)
        \frac{x^2}{2} + C =?= \frac{x^2}{2}
    """,
    "intervals, inequalities and sets": r"""
        (-\infty, 3) == x < 3
        (-\infty, 3) =/= x \le 3
        (2, 5] == 5 \geq t > 2
        [2, 5] =/= (2, 5)
        [2, 5) =/= (2, 5]
        x > 1 == 1 < x
        x > 1 =/= x < 1
        x >= 1 == 2x - 2 \ge 0
        x > 3 =/= 3
        (-\infty, -1) \cup (1, \infty) == x < -1 \text{ or } x > 1
        (-\infty, -1) \cup (1, \infty) == |x| > 1
        (0, 4) == x > 0 \text{ and } x < 4
        x \ne 2 == (-\infty, 2) \cup (2, \infty)
        \{t : t \geq 1\} == [1, \infty)
        \{x \in \mathbb{R} \mid 0 \le x < 1\} == [0, 1)
        \{x | x < 0 \text{ or } x > 2\} == (-\infty, 0) \cup (2, +\infty)
        \{x \mid 0 < x < 1\} =/= [0, 1]
        \{x \in \mathbb{Z} \mid 0 < x < 3\} =?= (0, 3)
        \mathbb{R} == (-\infty, \infty)
        \emptyset == \text{no solution}
        \{1, 2\} =/= (1, 2)
        a < b < c == c > b > a
        a < b < c =/= b < a < c
        x + y > 1 == y > 1 - x
    """,
    "vectors and tuples": r"""
        \begin{bmatrix} 1 \\ 0.5 \end{bmatrix} == (1, \frac12)
        \begin{pmatrix} 1 & 2 & 3 \end{pmatrix} == \langle 1, 2, 3 \rangle
        \begin{pmatrix} 1 \\ 2 \end{pmatrix} == [1, 2]
        \begin{pmatrix} 1 \\ 2 \end{pmatrix} =/= (2, 1)
        \begin{pmatrix}1&2\\3&4\end{pmatrix} == [[1, 2], [3, 4]]
        \begin{pmatrix}1&2\\3&4\end{pmatrix} =/= \begin{pmatrix}1&3\\2&4\end{pmatrix}
        (1, 2, 3) =/= (1, 3, 2)
        (1, 2, 3) =/= (1, 2)
        (4, 7) =/= 7, 4
        (4, 7) == y = 7, x = 4
        (4, 7) == (x, y) = (4, 7)
        (1, 2), (3, 4) == (3, 4), (1, 2)
        (1, 2), (3, 4) =/= (2, 1), (3, 4)
        (1,200) =/= 1200
    """,
    "rounding": r"""
        66.67 == \frac{200}{3}
        1.414 == \sqrt{2}
        0.33 =?= \frac13
        \frac{2}{3} =?= 0.667
        \frac{1}{3} == 0.33333333
        \frac{1}{3} =/= 0.3
        3.14 =?= 3.1416
        14.29 =/= \frac{101}{7}
        14.29 =/= 14.28
        7.5 =/= 8
        18 =/= 18.2
    """,
    "mixed numbers": r"""
        3.75 == 3\frac{3}{4}
        \frac{7}{3} == 2 1/3
        -1.5 == -1\tfrac12
        1 1/2 =/= 11/2
        1 =/= 2\frac{1}{2}
        \frac{3\pi}{2} == 3\frac{\pi}{2}
        (2.5, 1) == (2\frac12, 1)
    """,
    "clock times and ratios": r"""
        12:30 =/= 2:30
        10:20 =/= 5:10
        3:00 =/= 4:00
        09:05 == 9:05
        4:30 \text{ p.m.} == 16:30
        4:30 PM =/= 4:30 AM
        4:30 PM == 4:30
        3:00 PM == 3 pm
        2:3 == \frac{2}{3}
        2:3 =/= 3:2
        1:2:3 == 2:4:6
    """,
    "options and words": r"""
        \text{(B)} == B
        B == \textbf{(B)}\ 42
        B == b
        B =/= \text{(C)}
        B =/= B \text{ or } C
        B =?= 42
        42 == (B) 42
        A, C == C \text{ and } A
        \text{north} == North
        \text{north} =/= \text{south}
        \text{even} =/= \text{not even}
        yes == True
        yes =/= no
        7 =/= \text{blue}
        7 =/= \text{no solution}
        The longer side is red =?= \text{it is the red one}
    """,
    "a letter beside its value": r"""
        D == 12\ \text{(D)}
        D == 12 \text{ km (option D)}
        D == D)12
        (b) == \text{(b) } 7
        A =/= 12 \text{ (D)}
        12 == 12 \text{ (D)}
        \sqrt{8} == \text{(D) } 2\sqrt{2}
        B =/= 2 P(B)
        (A) 5 (B) 7 =?= (A) 5 (B) 8
    """,
    "float noise": r"""
        81234567.900000006 == 81234567.9
        81234567.900000006 =/= 81234567.8
        3141592.6666666665 == \frac{9424778}{3}
        3141592.6666666665 =/= \frac{9424777}{3}
        1.4142135623730951 == \sqrt{2}
        28.999999999999996 == 29
        123456789012.10001 == 123456789012.1
        0.10000000000000000555 == 0.1
        7.300000190734863 == 7.3
        7.300000190734863 =/= 7.31
        1.00000000000001 =/= 1
    """,
    "digit groups": r"""
        2.5 == 2{,}5
        0.125 == 0{,}125
        2.5 km == 2,5 km
        125 =/= 0,125
        1250000 == 1.250.000
        1250000 == 12,50,000
        1250 == 1'250
        1250 =?= 1.250
        1.125 =?= 1,125
        1.5 =/= 1,500
        2.5 =?= x = 2,5
        2,5 =?= 2.5
        2.6 =/= 2,5
    """,
    "Chinese and Japanese": r"""
        7 == 7只
        7 == 7\text{人}
        150000000 == 1.5亿
        20000 == 2\text{万元}
        20000 =/= 3万
        2千克 == 2000克
        36 == 36平方厘米
        1或2 == 2 \text{ or } 1
        x=1 =/= x=1或x=2
        yes == 是
        是 =/= 否
        35 =?= 三十五
    """,
    "explosive": r"""
        3 =?= 9^{9^{9^{9}}}
        3 =?= ((10!)!)!
        3 =?= 2^{10^{100}}
        3 =?= \binom{10^{12}}{10^{11}}
        9^{9^{9^{9}}} == 9^{9^{9^9}}
    """,
}
OUTCOMES = {"==": True, "=/=": False, "=?=": None}
CASES = [
    pytest.param(*re.split(r" (==|=/=|=\?=) ", line.strip()), id=f"{kind}: {line.strip()}")
    for kind, lines in KINDS.items()
    for line in lines.strip().splitlines()
]


@pytest.mark.parametrize(("gold", "sign", "answer"), CASES)
def test_answers_compare_by_meaning(verifier, gold, sign, answer):
    assert verifier.equal(gold, answer) is OUTCOMES[sign]


def test_a_command_that_json_made_a_control_character_is_mended(verifier):
    assert verifier.equal("\frac{1}{2} \times 4", "2") is True


@pytest.mark.parametrize(
    "gold",
    [
        *("", " ", "nan", "None", "N/A", "#REF!", "?", r"\boxed{}", r"\frac{1}{", r"\frac{1}"),
        *("Not found", "NOT_GIVEN", "[invalid]", "no answer", "Answers may vary.", "见解析", "略"),
        *(r"\text{Q.E.D.}", r"$\square$", "∎", r"\text{Hence proved}", "See the solution"),
    ],
)
def test_an_unusable_gold_never_earns_credit(verifier, gold):
    assert gold_fault(gold)
    assert verifier.equal(gold, gold) is None
    assert verifier.check(gold, rf"\boxed{{{gold}}}").verdict in ("undecided", "no_answer")


@pytest.mark.parametrize(
    "gold",
    [
        "0",
        "∞",
        "<",
        r"\{1\}",
        r"\text{none}",
        "Na",
        "[0, 1)",
        "是",
        "square",
        "no solution",
        r"\frac{n}{a}",
        "n/a + 1",
    ],
)
def test_odd_golds_are_usable(gold):
    assert gold_fault(gold) is None
