import pytest

from corrigo.synth.tasks.maths.equations import false_equations, standing_slips

FILLER = "The pens are blue, and the boxes stand on a shelf by the door of the shop. " * 3


@pytest.mark.parametrize(
    "text",
    [
        "12 * 7 = 74.\nWait, that is wrong. 12 * 7 = 84.\nThen 84 - 30 = 54.",
        "12 * 7 = 74, so 74 - 30 = 44. Checking it, 7 × 12 = 84, so 84 - 30 = 54.",
        "12 * 7 = 74. Oops, it's 84. Then 84 - 30 = 54.",
        "12 * 7 = 74. No, 84. Then 84 - 30 = 54.",
        "12 * 7 = 74. That can't be right. Another way: 12 * 5 - 6 = 54.",
        f"12 * 7 = 74, so 74 - 30 = 44. {FILLER}I made a mistake: it is 84. So 84 - 30 = 54.",
        "At first I had 12 * 7 = 74, but it comes to 84. So 84 - 30 = 54.",
        "12 * 7 = 84, so my 12 * 7 = 74 was wrong. Then 84 - 30 = 54.",
    ],
)
def test_a_slip_that_is_taken_back_does_not_stand(text):
    assert false_equations(text) and not standing_slips(text)


@pytest.mark.parametrize(
    "text",
    [
        "12 * 7 = 74. Then 74 - 20 = 54.",
        "12 * 7 = 74. Then 84 - 30 = 54.",
        "12 * 7 = 74. Wait, is that so? Yes. Then 74 - 30 = 44.",
        "12 * 7 = 74. Wait, let me see. Yes, the answer is 74.",
        "12 * 7 = 84. Hmm, no, 12 * 7 = 74. So 74 - 30 = 44.",
        f"12 * 7 = 74. {FILLER}Wait, 30 are sold. That leaves 44.",
        "She got 20 - 3 = 16 questions wrong, and 4 right.",
    ],
)
def test_a_slip_that_is_built_on_or_passed_over_stands(text):
    assert len(standing_slips(text)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "The block is 120-128, which is 9 pages.",
        "The block is 120–128, which is 9 pages.",
        "So 120 - 128 gives 9 pages.",
        "440-449 is 10 numbers.",
        "The digits are 0-8, which is 9 digits.",
        "She ruled 1990-1995 = 5 years.",
        "The years 1990 - 1995 = 5.",
        "That is 3-4, which is 2 days.",
        "He works 9-5, which is 8 hours.",
        "2-3 hours * 5 days = 10-15 hours",
    ],
)
def test_a_range_is_no_subtraction(text):
    assert not false_equations(text)


@pytest.mark.parametrize(
    "text", ["128-120 is 9.", "20 - 30 = 10 apples", "20-30=10", "3-5 = -3", "9 - 5 = 8"]
)
def test_a_subtraction_is_still_checked(text):
    assert false_equations(text)
