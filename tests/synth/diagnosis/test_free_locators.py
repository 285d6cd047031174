import pytest

from corrigo.storage.errors import UserError
from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.locator import Finding
from corrigo.synth.tasks.maths.equations import false_equations
from tests.support.diagnosing import make_case
from tests.support.scripted import make_kit

KIT = make_kit()
MAKES = "He makes 12 * 7 = 84 rolls."
SHOP = {
    "question": "Each of 5 baskets takes 3 roses at $4 and 2 ferns at $6. What do they all cost?",
    "reference": "Roses are 3*4 = 12.\nFerns are 2*6 = 12.\n"
    "A basket is 12+12 = 24.\nAll are 24*5 = 120.",
    "gold": "120",
}
TRIP = {
    "question": "A ship sails at 50 km an hour for 3 days. How far does it go?",
    "reference": "It sails for 3 * 24 = 72 hours.\nIt goes 50 * 72 = 3600 km.",
    "gold": "3600",
}
LIBRARY = {
    "question": "A library has 345 books and lends 120. How many are left?",
    "reference": "( 345.0 - 120.0 )",
    "gold": "225",
}
AGES = {
    "question": "Ann is 6 years older than Bo, and together they are 30. How old is Bo?",
    "reference": "Twice Bo's age is 30 - 6 = 24.\nBo is 24 / 2 = 12.",
    "gold": "12",
}
MISTAKES = [
    ({}, ["He makes 12 * 7 = 74.", "74 - 30 = 44 are left."], 0, "calculation", "is 84, not 74"),
    ({}, [MAKES, "84 + 30 = 114 are left."], 1, "wrong_operator", "should be 84 - 30"),
    ({}, [MAKES, "30 - 84 = -54 are left."], 1, "wrong_operator", "wrong order"),
    ({}, [MAKES, "48 - 30 = 18 are left."], 1, "miscopied_result", "was 84, not 48"),
    ({}, [MAKES, "84 - 17 = 67 are left."], 1, "invented_information", "17 is not given"),
    ({}, [MAKES, "84 - 30 - 30 = 24 are left."], 1, "counting", "more than it should"),
    ({}, [MAKES, "So 84 rolls are left."], 1, "missing_step", "84 - 30 is still to be done"),
    ({}, [MAKES, "The answer is 84."], 1, "missing_step", "84 - 30 is still to be done"),
    ({}, [MAKES, "84 - 30 = 54.", "The answer is 84."], 2, "question_misinterpretation", "54"),
    ({}, [MAKES, "84 - 30 = 54.", "54 * 7 = 378 are left."], 2, "question_misinterpretation", "54"),
    (TRIP, ["It goes 50 * 3 = 150 km."], 0, "unit_conversion", "3 × 24, which is 72"),
    (LIBRARY, ["We subtract.", "354 - 120 = 234 books."], 1, "miscopied_given", "345, not 354"),
    (AGES, ["Let Bo be x.", "x + x + 6 = 30", "2x = 24", "x = 14"], 3, "calculation", "x = 12"),
    (AGES, ["Let Bo be x.", "x + 6x = 30", "7x = 30", "x = 4.29"], 1, "unknown", "does not fit"),
]


@pytest.mark.parametrize(("problem", "steps", "step", "kind", "words"), MISTAKES)
async def test_the_mistake_is_placed_named_and_explained(problem, steps, step, kind, words):
    found = await diagnose(KIT, make_case(*steps, **problem))
    assert (found.first_error_step, found.error_type) == (step, kind)
    assert words in found.explanation and not false_equations(found.explanation)
    assert not any(character.isdigit() for character in found.description)


async def test_another_valid_route_is_not_the_error():
    steps = ["There are 5 * 3 = 15 roses.", "They cost 15 * 4 = 60.", "There are 5 * 2 = 10 ferns."]
    steps += ["They cost 10 * 6 = 60.", "All cost 60 + 60 + 5 = 125."]
    assert (await diagnose(KIT, make_case(*steps, **SHOP))).first_error_step == 4


async def test_plans_and_restated_givens_in_markdown_are_passed_over():
    case = make_case(
        "To solve this, we note:\n- 12 trays\n- 7 rolls on each\n- 30 sold",
        "1. **Plan:** multiply, then account for the sales.",
        "2. **Rolls made:**\n\\[\n12 \\times 7 = 84 \\text{ rolls}\n\\]",
        "3. **Rolls left:**\n\\[\n\\frac{84}{30} = 2.8\n\\]",
        "Therefore the answer is \\(\\boxed{2.8}\\).",
    )
    assert (await diagnose(KIT, case)).first_error_step == 3


async def test_a_bracketed_operand_is_not_taken_for_a_list_number():
    case = make_case("A = (12 * 7) - 30 = 84 - 30 = 54", "A = 54 + 1 = 56", locate="arithmetic")
    assert (await diagnose(KIT, case)).first_error_step == 1


async def test_an_earlier_misstep_beats_a_later_slip():
    found = await diagnose(KIT, make_case("He makes 12 + 7 = 19.", "19 + 30 = 48 are left."))
    assert (found.first_error_step, found.locator) == (0, "reference")


async def test_a_slip_that_the_attempt_mends_is_not_its_error():
    steps = ["12 * 7 = 74.", "Wait: 12 * 7 = 84.", "84 + 30 = 114 are left."]
    assert await diagnose(KIT, make_case(*steps, locate="arithmetic")) is None


async def test_with_only_a_gold_a_short_route_is_searched_for_and_trusted_less():
    steps = [MAKES, "84 + 30 = 114 are left."]
    guided, alone = [await diagnose(KIT, make_case(*steps, **p)) for p in ({}, {"reference": None})]
    assert alone.first_error_step == 1 and alone.confidence < guided.confidence


async def test_an_attempt_with_no_numbers_gets_no_diagnosis():
    assert await diagnose(KIT, make_case("I think it is blue.")) is None


def own(monkeypatch, locate):
    monkeypatch.setattr("corrigo.synth.diagnosis.cascade.load_function", lambda _: locate)
    return ["mine:locate", "arithmetic"]


async def test_only_unsure_rows_go_on_to_the_next_locator(monkeypatch):
    locate = own(monkeypatch, lambda kit, case: Finding(step=0, confidence=0.8, explanation="Mine"))
    sure = make_case("12 * 7 = 74.", "74 - 30 = 44.", locate=locate)
    unsure = make_case("12 + 7 = 19.", "19 + 30 = 48.", locate=locate)
    assert (await diagnose(KIT, sure)).locator == "arithmetic"
    assert (await diagnose(KIT, unsure)).locator == "mine:locate"


@pytest.mark.parametrize(
    ("locate", "message"),
    [
        (lambda kit, case: 0, "gave a int"),
        (lambda kit, case: Finding(step=5, confidence=1, explanation=""), "from 0 to 0"),
        (lambda case: None, r"takes \(kit, case\)"),
    ],
)
async def test_a_faulty_locator_of_the_users_is_named(monkeypatch, locate, message):
    with pytest.raises(UserError, match=f"mine:locate.*{message}"):
        await diagnose(KIT, make_case("It is 3.", locate=own(monkeypatch, locate)))
