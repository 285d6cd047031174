import random

import pytest

from corrigo.synth.steps import split_steps

SPLITS = [
    ["He has 3 + 4 = 7.\n", "So 7 * 2 = 14.\n\n", "#### -14\n", "The answer is: -14"],
    ["Mr. Lee has $5. ", "He buys 2.5 kg for $3. ", "So 5 - 3 = 2."],
    ["1. First 3 + 4 = 7. ", "2. Then 7 * 2 = 14."],
    [
        "### Step 1\nAdd them:\n\\[\n3 + 4\n\n= 7\n\\]\n\n",
        "2. **Double it**\n   - 7 * 2 = 14\n",
        "Done.",
    ],
    ["Run this:\n```python\na = 1\n\nprint(a)\n```\n", "It prints 1."],
    ["Then\n\\begin{align*}\nx &= 1 \\\\\n\ny &= 2\n\\end{align*}\n", "So it is 3."],
    ["We have $a = 1. B = 2$ here. ", "So it ends."],
    ["It is 2*3 = $<<2*3=6>>6\n", "Then 6*2 = $<<6*2=12>>12"],
    ["It costs $5 a day.\n", "That is $35 a week."],
    ["Total = 6 * 7\n      = 42\n", "So it is 42."],
    ["先算三加四。", "再乘以二。"],
]


@pytest.mark.parametrize("steps", SPLITS)
def test_steps_are_cut_where_a_reader_would_cut_them(steps):
    assert split_steps("".join(steps)) == tuple(steps)


def test_a_long_thinking_block_is_cut_between_sentences():
    text = (
        "<think>\n" + "I should look at this from the other side again. " * 60 + "\n</think>\n\n42"
    )
    steps = split_steps(text)
    assert len(steps) > 10 and max(map(len, steps)) < 200
    assert all(step.startswith("I should") for step in steps[1:-1])


def test_any_text_joins_back_exactly():
    rng = random.Random(0)
    pieces = [
        "\n",
        "\r\n",
        "\n\n",
        " ",
        ". ",
        "A",
        "b",
        "1.",
        "= 2",
        "$",
        "$$",
        "\\[",
        "\\]",
        "```",
    ]
    pieces += [":", "**", "- ", "Step 2: ", "\u2028", "\x0b", "</think>"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 40)))
        steps = split_steps(text)
        assert "".join(steps) == text
        assert all(step.strip() for step in steps) or not text.strip()


def test_a_long_line_that_begins_as_a_heading_is_still_cut():
    steps = split_steps("# Plan. " + "We look at the thing again. " * 200)
    assert max(map(len, steps)) < 1_100
