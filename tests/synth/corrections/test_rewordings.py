import pytest

from corrigo.synth.corrections.reflections import keeps_the_facts

SLIP = "Hold on. I miscalculated 33 - 140: it isn't 117. Let me fix that."
SKIP = "That's not right. I skipped a step: 23 is not the amount that belongs here."
EARLY = "Wait. I treated 60 as the end, but there is more to work out."
OPERATOR = "The numbers are right and the operation is not: I have to add."


@pytest.mark.parametrize(
    ("draft", "rewording"),
    [
        (SLIP, "Oops: 33 - 140 does not come to 117. I'll redo it."),
        (SKIP, "I jumped ahead, and 23 isn't the amount I need."),
        (EARLY, "I stopped at 60, though there is more to do."),
        (OPERATOR, "I picked the wrong operation, and should be adding."),
    ],
)
def test_other_words_for_the_same_claim_pass(draft, rewording):
    assert keeps_the_facts(draft, rewording)


@pytest.mark.parametrize(
    ("draft", "rewording"),
    [
        (SLIP, "I made a mistake. 33 - 140 is not 117, it is actually 117."),
        (SLIP, "I slipped: 140 - 33 is not 117."),
        (SLIP, "I checked, and 33 - 140 is 117."),
        (SKIP, "I skipped a step. The amount that belongs here was actually 23."),
        (EARLY, "I should have made it 60 beads. Dev actually has 60."),
        (EARLY, "I stopped too soon."),
        (OPERATOR, "I picked the wrong operation, and should multiply."),
    ],
)
def test_a_claim_that_is_turned_around_or_added_to_fails(draft, rewording):
    assert not keeps_the_facts(draft, rewording)
