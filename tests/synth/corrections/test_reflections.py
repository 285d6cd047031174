from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrigo.synth.corrections.reflections import reflect
from corrigo.synth.corrections.style import without_annotations
from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.locator import WrongAttempt
from corrigo.synth.tasks.maths.repair.recalculate import carried, spelled
from tests.support.cases import FIRST, MISREAD, SECOND, SLIP, make_case
from tests.support.scripted import make_kit


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (SLIP, ["89", "99"]),
        (MISREAD, ["84 - 15", "wrong operation"]),
        (FIRST + SECOND + "The answer is 99.", ["99"]),
        ("He starts with 37 rolls.\nSo 37 + 15 = 52.", ["37"]),
    ],
)
async def test_every_wording_names_the_mistake_that_the_diagnosis_found(response, words):
    case, kit = make_case(response), make_kit()
    found = await diagnose(kit, WrongAttempt(attempt=case.attempt, problem=case.problem))
    case = replace(case, diagnosis=replace(found, trusted=True))
    cases = [replace(case, attempt=replace(case.attempt, id=str(n))) for n in range(12)]
    texts = {(await reflect(kit, case)).text for case in cases}
    assert len(texts) > 8 and not any("58" in text for text in texts)
    assert all(word in text for text in texts for word in words)


async def test_a_finding_that_names_no_mistake_has_the_step_quoted_and_a_guess_has_nothing():
    case = make_case("The trays do not matter.\nSo 41 - 15 = 26.", 0)
    found = replace(case.diagnosis, locator="rollout", explanation="After it, 0 of 8 succeed.")
    text = (await reflect(make_kit(), replace(case, diagnosis=found))).text
    assert '"The trays do not matter"' in text and "succeed" not in text
    assert (await reflect(make_kit(), make_case(confidence=0.3))).gate == "guess"


@pytest.mark.parametrize(
    ("explanation", "origin"),
    [
        ("The extra rolls were baked, so they count.", "teacher"),
        ("The reference counts the extra rolls.", "template"),
        ("The student ignores the extra rolls.", "template"),
        ("With the extra rolls it comes to 58.", "template"),
    ],
)
async def test_a_judge_s_explanation_is_used_if_a_solver_could_have_said_it(explanation, origin):
    case = make_case("The extra rolls do not count.\nSo 12 * 7 - 41 = 43.", 0)
    found = replace(case.diagnosis, locator="judge", explanation=explanation, description="Omits")
    case = replace(case, diagnosis=found)
    reflection = await reflect(make_kit(), case)
    assert (reflection.origin, explanation in reflection.text) == (origin, origin == "teacher")


def test_a_route_s_last_step_is_not_skipped_for_a_result_that_only_equals_it():
    (route,) = make_case().routes
    assert route.after("There are 7 * 12 = 84, and 43 + 15 = 58.") == route.steps[1:]


async def test_a_slip_in_the_last_step_is_named_without_the_answer():
    case = make_case(FIRST + SECOND + "That leaves 99 - 41 = 48.", 2)
    text = (await reflect(make_kit(), case)).text
    assert "99 - 41" in text and "48" in text and "58" not in text


@given(st.lists(st.integers(2, 999), min_size=4, max_size=4), st.integers(1, 99))
def test_carrying_a_slip_through_gives_the_text_that_never_had_it(terms, error):
    a, b, c, d = (term * 1000 + offset for offset, term in enumerate(terms))

    def solution(first):
        return (
            f"1. She has {a} * {b} = {first:,} coins.\n"
            f"2. With {first:,} in hand, {first:,} + {c} = {first + c:,}.\n"
            f"3. Then {first + c:,} - {d} = {first + c - d:,}.\n#### {first + c - d:,}"
        )

    assert carried(solution(a * b + error)) == solution(a * b)


def test_carrying_leaves_step_numbers_and_words_alone():
    text = "1. So 9 - 6 = 2.\n2. The two boys share 2 * 10 = 20.\nStep 2: done"
    assert carried(text) == "1. So 9 - 6 = 3.\n2. The two boys share 3 * 10 = 30.\nStep 2: done"


@pytest.mark.parametrize(
    ("value", "like", "text"),
    [
        ("5/2", "3.00", "2.50"),
        ("1200", "1,100", "1,200"),
        ("100", "90", "100"),
        ("1/3", "0.4", None),
    ],
)
def test_a_new_value_is_spelled_like_the_old(value, like, text):
    assert spelled(Fraction(value), like) == text


@pytest.mark.parametrize(
    ("text", "bare"),
    [
        ("He pays 3*4 = $<<3*4=12>>12.", "He pays 3*4 = $12."),
        ("He has <<3*4=12>>12 eggs.", "He has 3 * 4 = 12 eggs."),
        ("He has <<12=12>>12 eggs.", "He has 12 eggs."),
        ("So 3*4 is <<3*4=12>>12.", "So 3*4 is 12."),
        ("Since x << 1 and y >> 2.", "Since x << 1 and y >> 2."),
    ],
)
def test_annotations_go_and_their_calculations_stay(text, bare):
    assert without_annotations(text) == bare
