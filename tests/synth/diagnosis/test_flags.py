import pytest

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.doubts import Dissent
from corrigo.synth.tasks.maths.locate.flags import doubt_gold
from tests.support.diagnosing import QUESTION, REFERENCE

ADDS = "12 * 7 = 84, and 84 + 30 = 114."


def doubt(gold, reference, response=REFERENCE, answer="54", samples=4, faulted=False):
    problem = Problem(id="p", question=QUESTION, answer=gold, reference=reference, source="test")
    dissents = [
        Dissent(id=str(i), answer=form, response=response, faulted=faulted)
        for i, form in enumerate([answer, f"{answer}.0", f"${answer}"])
    ]
    return doubt_gold(problem, dissents, samples, supported=False)


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (None, "no error was found"),
        (f"{REFERENCE}\n#### 55", "the reference itself works out 54"),
        ("( ( 12.0 * 7.0 ) - 30.0 )", "the reference itself works out 54"),
        ("12 * 7 = 85\n85 - 30 = 55", "12 × 7 is 84, not 85"),
    ],
)
def test_a_gold_that_nothing_supports_is_doubted(reference, words):
    assert words in doubt("55", reference).reason


@pytest.mark.parametrize("reference", [REFERENCE, "By symmetry it is $\\boxed{54}$.", None])
def test_a_policy_that_agrees_on_a_wrong_answer_casts_no_doubt_on_a_sound_gold(reference):
    assert doubt("54", reference, ADDS, "114") is None


def test_dissent_must_be_a_majority_with_no_error_of_its_own():
    assert doubt("55", None, samples=6) is None
    assert doubt("55", None, faulted=True) is None
    assert doubt("55", None, "12 * 7 = 74, and 74 - 30 = 54.") is None
    assert doubt("55", None, "84 - 30 = 54.") is None
