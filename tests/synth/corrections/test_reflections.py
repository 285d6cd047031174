from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrigo.synth.corrections.reflections import reflect
from corrigo.synth.corrections.style import without_annotations
from corrigo.synth.tasks.maths.repair.mistakes import mistakes
from corrigo.synth.tasks.maths.repair.recalculate import carried, spelled
from tests.support.cases import FIRST, MISREAD, SECOND, SLIP, make_case
from tests.support.scripted import make_kit

NAMED = [
    (SLIP, 1, "slip", ["89", "99"]),
    (MISREAD, 1, "operator", ["add"]),
    (FIRST + SECOND + "Left: 41 - 99 = -58.", 2, "order", ["subtract 41 from 99"]),
    (FIRST + "In all 84 + 41 = 125.\nSo 125 - 15 = 110.", 1, "operand", ["41", "15"]),
    (FIRST + "That leaves 84 - 41 = 43.", 1, "skip", ["84", "add 84 and 15"]),
    (FIRST + SECOND + "The answer is 99.", 2, "early", ["99", "subtract 41 from 99"]),
    (FIRST + "Selling leaves 84 + 15 - 41 - 15 = 43.", 1, "unasked", ["43"]),
    ("The answer is 100.", 0, "guess", ["100"]),
    ("He starts with 37 rolls.\nSo 37 + 15 = 52.", 0, "unfounded", ["37"]),
    ("First 41 * 15 = 615.\nSo 615 - 12 = 603.", 0, "detour", ["41 × 15", "multiply 12 by 7"]),
    ("The trays do not matter.\nSo 41 - 15 = 26.", 0, "claim", ['"The trays do not matter"']),
]


@pytest.mark.parametrize(("response", "step", "kind", "words"), NAMED)
async def test_every_wording_names_the_actual_mistake(response, step, kind, words):
    case, kit = make_case(response, step), make_kit()
    assert next(mistakes(case)).kind == kind
    then = case.routes[0].after(case.prefix)[0]
    cases = [replace(case, attempt=replace(case.attempt, id=str(n))) for n in range(12)]
    texts = {(await reflect(kit, case, then=then)).text for case in cases}
    assert len(texts) > 8
    assert all(word in text for text in texts for word in words)


@pytest.mark.parametrize(
    ("response", "step", "confidence"),
    [(MISREAD, 0, 0.9), ("First 41 - 15 = 26.\nSo 26 + 12 = 38.", 0, 0.3)],
)
def test_a_step_that_may_be_sound_is_not_called_wrong(response, step, confidence):
    assert list(mistakes(make_case(response, step, confidence=confidence))) == []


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
    case = replace(
        case, diagnosis=replace(case.diagnosis, locator="judge", explanation=explanation)
    )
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
