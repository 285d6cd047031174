from dataclasses import replace

import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.leaks import leaks, mention_of_help
from corrigo.synth.corrections.method import Method
from corrigo.synth.corrections.proposal import Proposal, trained
from tests.support.cases import FIRST, LAST, MISREAD, SECOND, SLIP, finisher, make_case, run
from tests.support.scripted import make_kit


def proposing(segments, **fields):
    async def propose(kit, case, retry):
        return None if retry else Proposal(tuple(segments(case)), **fields)

    return Method("test", Family.ROLLBACK, propose)


def ending(text, kind=Kind.CONTINUATION):
    return trained(text, kind, Origin.POLICY)


def going_on(text):
    return proposing(lambda case: (*case.kept(), ending(text)))


@pytest.mark.parametrize(
    ("text", "gate"),
    [
        ("", "format"),
        ("</think>\n</think>\n" + SECOND + LAST, "format"),
        ("There are 84+15 = <<84+15=99>>99.\n" + LAST, "format"),
        (SECOND + "So so " * 30 + LAST, "loop"),
        (SECOND + "That leaves 99 - 41 = 58 rolls.\n#### 48\nThe answer is: 58", "answer"),
        ("Half of them is 29, and 29 * 2 = 58.\nThe answer is 58.", "derivation"),
        ("Then 84 * 41 = 3444.\n" + SECOND + LAST, "derivation"),
        ("So 58 * 1 = 58 are left.\nThe answer is 58.", "derivation"),
        ("Then 99 - 41 = 58.\nAlso 84 + 15 = 99.\nThe answer is 58.", "derivation"),
        ("Then 84 - 41 = 43 and 43 + 15 = 58.\nThe answer is 58.", None),
        (SECOND + "99 - 41 = 58. To check, 58 + 41 = 99.\nThe answer is 58.", None),
        ("Let x be left. Then x + 41 = 99, so x = 58.\nThe answer is 58.", None),
    ],
)
async def test_an_ending_is_judged_by_how_it_gets_to_the_answer(text, gate):
    assert (await run(going_on(text), make_case())).failed_gates == ([gate] if gate else [])


@pytest.mark.parametrize("prefix", [FIRST.replace("rolls", "buns"), " " + FIRST, MISREAD[:90]])
async def test_the_prefix_is_the_attempt_s_own_and_stops_before_the_error(prefix):
    method = proposing(lambda case: (ending(prefix, Kind.PREFIX), ending(SECOND + LAST)))
    assert (await run(method, make_case())).failed_gates == ["prefix"]


@pytest.mark.parametrize("earlier", ["Also 15 + 41 = 66.\n", "He also has 37 loaves.\n"])
async def test_a_mistake_that_the_diagnosis_missed_is_not_left_standing(earlier):
    result = await run("resample", make_case(earlier + MISREAD, 2), lambda r: SECOND + LAST)
    assert result.failed_gates == ["prefix"]


async def test_a_prefix_with_an_idle_calculation_is_masked_and_gives_no_step_labels():
    row = (await run(going_on(SECOND + LAST), make_case("15 + 41 = 56.\n" + MISREAD, 2))).row
    assert [segment.train for segment in row.segments] == [False, True] and row.steps == ()


@pytest.mark.parametrize(
    ("words", "failed"),
    [
        ("Wait, I wrote 84 + 15 = 89, a slip.\n", []),
        ("Wait, 84 + 15 = 98 in fact.\n", ["equations"]),
        ("Wait, this should end on 58.\n", ["leak"]),
    ],
)
async def test_a_reflection_may_quote_the_equation_that_it_rejects_and_no_other(words, failed):
    def segments(case):
        return (*case.kept(), case.error(), ending(words, Kind.REFLECTION), ending(SECOND + LAST))

    assert (await run(proposing(segments), make_case(SLIP))).failed_gates == failed


@pytest.mark.parametrize(("response", "stands"), [(MISREAD, False), (SLIP, True)])
def test_the_plan_for_a_wrong_calculation_is_cut_with_it(response, stands):
    plan = "Next we add or subtract the extra rolls.\n"
    case = make_case(FIRST + plan + response[len(FIRST) :], 2)
    assert case.prefix == FIRST + plan * stands
    assert response.splitlines()[1] in case.wrong_step


async def test_a_false_equation_across_two_segments_is_found():
    method = proposing(lambda case: (*case.kept(), ending("84 + 15 = "), ending("98\n" + LAST)))
    assert (await run(method, make_case())).failed_gates == ["equations"]


async def test_a_lucky_continuation_does_not_vouch_for_a_step():
    result = await run("step_patch", make_case(tries=1), lambda request: "The answer is 58.")
    assert result.failed_gates == ["rescue"]


async def test_a_method_that_returns_something_else_is_the_user_s_mistake():
    async def propose(kit, case, retry):
        return "text"

    with pytest.raises(UserError, match="returns a Proposal"):
        await run(Method("mine:f", Family.ROLLBACK, propose), make_case(), finisher)


@pytest.fixture(scope="module")
def kit():
    kit = make_kit()
    yield kit
    kit.verifier.close()


@pytest.mark.parametrize(
    ("gold", "text", "leaked"),
    [
        ("58", "That makes 58.0 rolls.", True),
        ("58", "There will be fifty-eight.", True),
        ("58", "It comes to 116/2 rolls.", True),
        ("58", "So $\\frac{116}{2}$ are left.", True),
        ("58", "What is left is 99 - 41.", True),
        ("58", "Subtract 41 from 99.", False),
        ("58", "Now 158 or 5.8 or 580.", False),
        ("1200", "About $1,200 in all.", True),
        ("-3", "So x is -3.", True),
        ("0.25", "That is 25% of it.", True),
        ("0.5", "Half of it is gone.", True),
        ("41", "He sells 41 rolls.", False),
        ("41", "So $287 / $7 = 41 trays are left.", True),
        ("41", "That leaves 99 - 41 = 58 rolls.", False),
        ("2", "2. Add 84 and 15.", False),
        ("\\frac{3}{4}", "The share is 0.75.", True),
        ("\\frac{3}{4}", "There are 3 of one and 4 of the other.", False),
        ("2\\sqrt{2}", "The side is $\\sqrt{8}$.", True),
        ("2\\sqrt{2}", "Its square is $8$.", False),
        ("\\text{Evelyn}", "So evelyn is fastest.", True),
    ],
)
async def test_the_answer_leaks_in_any_form_but_a_given_number_does_not(kit, gold, text, leaked):
    assert await leaks(kit, make_case(answer=gold), text) is leaked


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("According to the solution, we add.", True),
        ("The provided answer says so.", True),
        ("We know that the answer is large.", True),
        ("I see your mistake. We add.", True),
        ("Here is the corrected solution:", True),
        ("The reference angle is 30 degrees.", False),
        ("The solution is 5% salt.", False),
    ],
)
def test_words_that_speak_of_help_are_told_from_mathematics(text, mentions):
    assert bool(mention_of_help(make_case(), text)) is mentions


def test_a_word_of_the_question_is_no_mention():
    case = make_case()
    case = replace(case, problem=replace(case.problem, question="Each hint costs 2 coins."))
    assert mention_of_help(case, "Three hints cost 6.") is None


async def test_an_answer_that_is_assumed_and_then_recovered_is_no_working():
    circle = "6 * 25 = 150\n150 / 6 = 25\nThe answer is 25."
    case = make_case(
        "There are 7 * 25 = 175 pears.\nThat fills 175 * 6 = 1050 bags.",
        question="Of 7 crates of 25 pears, 25 are bad. How many bags of 6 do the rest fill?",
        answer="25",
        reference="7 * 25 = 175\n175 - 25 = 150\n150 / 6 = 25",
        siblings=[circle],
    )
    assert [route.origin for route in case.routes] == [Origin.REFERENCE]
    assert (await run(going_on(circle), case)).failed_gates == ["derivation"]
    honest = "175 - 25 = 150\n150 / 6 = 25\nCheck: 25 * 6 = 150.\nThe answer is 25."
    assert (await run(going_on(honest), case)).rows


async def test_a_reflection_does_not_advise_what_the_wrong_step_already_did():
    case = make_case("There are 12 * 7 = 84 rolls left.", 0, siblings=[FIRST + SECOND + LAST])
    reflection = (await run("sibling_splice", case)).text(Kind.REFLECTION)
    assert "84" in reflection and "multiply" not in reflection


async def test_a_reflection_never_blames_a_calculation_that_the_correction_then_makes():
    case = make_case(
        FIRST + SECOND + "So 99 + 41 = 140 are left.",
        1,
        siblings=[FIRST + "With 15 more, 15 + 84 = 99.\n" + LAST],
    )
    blame = {"explanation": "84 + 15 uses 15 where 41 is needed.", "expected": "41"}
    result = await run("sibling_splice", replace(case, diagnosis=replace(case.diagnosis, **blame)))
    assert result.failed_gates == ["reflection"]
