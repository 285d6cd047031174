import json
from dataclasses import replace

import pytest

from corrigo.synth.corrections.fixes import fixes
from corrigo.synth.corrections.registry import METHODS
from corrigo.synth.engines.protocol import Completion, Finish
from corrigo.synth.tasks.maths.kind import Mathematics
from tests.support.cases import (
    FIRST,
    LAST,
    MISREAD,
    RIGHT,
    SECOND,
    SLIP,
    finisher,
    make_case,
    run,
)
from tests.support.scripted import make_kit

CUT_OFF = Completion(text=SECOND, finish=Finish.LENGTH, prompt_tokens=1, completion_tokens=9)
LUCKY = "There are 84 + 15 = 99 rolls.\nThe answer is 58."
TWO_SLIPS = (
    "In all there are 84 + 15 = 98 rolls.\nThat leaves 98 - 41 = 58 rolls.\nThe answer is 58."
)


def says(text):
    return lambda request: text


def guided(text):
    """A policy that says `text` when it is shown anything beyond the question."""
    question = make_case().attempt.prompt
    return lambda request: finisher(request) if request.messages[-1].content == question else text


BAD_PROPOSALS = [
    (
        "exact_fix",
        "answer",
        {"response": SLIP.replace("- 41 = 48", "+ 41 = 130").replace("48", "130")},
        {},
    ),
    (
        "sibling_splice",
        "derivation",
        {
            "siblings": [FIRST + "Half is 29, and 29 * 2 = 58."],
            "response": "There are 12 + 7 = 19 rolls.\nThe answer is 19.",
            "step": 0,
        },
        {},
    ),
    ("sibling_splice", "loop", {"siblings": [RIGHT], "step": 0}, {}),
    ("fix_and_continue", "answer", {}, {"policy": says("The answer is 99.")}),
    ("fix_and_continue", "equations", {}, {"teacher": says(TWO_SLIPS)}),
    ("fresh_restart", "mention", {}, {"teacher": says("As the reference shows:\n" + RIGHT)}),
    ("reflect_retry", "mention", {}, {"policy": says("Using the hint, " + SECOND + LAST)}),
    ("resample", "mention", {}, {"policy": says("As in the last message, " + SECOND + LAST)}),
    ("step_patch", "rescue", {}, {"policy": says("The answer is 3.")}),
    (
        "step_patch",
        "control",
        {},
        {"policy": lambda r: LAST if r.prefix == FIRST or not r.sample else "It is 3."},
    ),
    (
        "self_intervention",
        "leak",
        {},
        {"policy": guided("84 + 15 = 99, so fifty-eight will be left.\n")},
    ),
    (
        "self_intervention",
        "equations",
        {},
        {"policy": guided("In all there are 84 + 15 = 109 rolls.\n")},
    ),
    ("self_intervention", "loop", {}, {"policy": guided(MISREAD[len(FIRST) :])}),
    ("self_intervention", "format", {}, {"policy": guided("The baker bakes 15 more.\n")}),
    (
        "self_intervention",
        "mention",
        {},
        {"policy": guided(f"One correct way to solve this is:\n{SECOND}")},
    ),
    (
        "teacher_repair",
        "mention",
        {},
        {"teacher": says(f"Its next step was wrong.\n{SECOND}{LAST}")},
    ),
    ("teacher_step", "leak", {}, {"teacher": says("84 + 15 - 41 = 58.\n"), "policy": says(LAST)}),
    ("teacher_repair", "truncation", {}, {"teacher": says(CUT_OFF)}),
    ("self_explanation", "leak", {}, {"policy": says("We end with 58 rolls.\n" + RIGHT)}),
    ("self_explanation", "equations", {}, {"policy": says(FIRST + TWO_SLIPS)}),
    ("resample", "derivation", {}, {"policy": says(LUCKY)}),
    ("resample", "loop", {}, {"policy": says(SECOND * 4 + LAST)}),
    (
        "finish_thought",
        "answer",
        {"response": f"<think>\n{FIRST}{SECOND}So 99 - 41 = 58.\nBut is", "step": 3},
        {"policy": says("The answer is 48.")},
    ),
]


@pytest.mark.parametrize(("name", "gate", "case", "models"), BAD_PROPOSALS)
async def test_a_bad_proposal_is_rejected_by_the_right_gate(name, gate, case, models):
    result = await run(name, make_case(**case, tries=1), **models)
    assert (result.rows, result.failed_gates) == ([], [gate])


def test_every_plain_text_method_has_a_bad_proposal():
    plain = {m.name for m in (*Mathematics.methods, *METHODS) if "turns IS NULL" in m.takes}
    assert plain == {name for name, *_ in BAD_PROPOSALS}


def shape(row):
    return [(segment.kind, segment.origin, segment.train) for segment in row.segments]


async def test_exact_fix_carries_the_right_value_to_the_end():
    result = await run("exact_fix", make_case(SLIP, reference=None))
    assert result.text("fix", "continuation") == SECOND + LAST
    assert "99" in result.text("reflection") and "89" in result.text("reflection")
    assert shape(result.row) == [
        ("prefix", "policy", True),
        ("error", "policy", False),
        ("reflection", "template", True),
        ("fix", "template", True),
        ("continuation", "template", True),
    ]


async def test_exact_fix_tells_a_wrong_result_from_a_given_number_that_equals_it():
    response = "There are 12 * 7 = 41 rolls.\nSo 12 * 7 + 15 - 41 = 15 are left.\nThe answer is 15."
    result = await run("exact_fix", make_case(response, 0))
    assert result.text("continuation") == "So 12 * 7 + 15 - 41 = 58 are left.\nThe answer is 58."


async def test_the_error_is_trained_only_on_request():
    result = await run("exact_fix", make_case(SLIP, train_on_error=True))
    assert all(segment.train for segment in result.row.segments)


async def test_a_sibling_is_joined_where_the_two_part():
    sibling = (
        "1. The trays hold 7 * 12 = 84.\n2. Adding, 15 + 84 = 99.\n3. Then 99 - 41 = 58.\n#### 58"
    )
    result = await run("sibling_splice", make_case(siblings=[sibling], reference=None))
    assert (
        result.text("continuation")
        == "Adding, 15 + 84 = 99.\nThen 99 - 41 = 58.\nThe answer is 58."
    )
    assert json.loads(result.row.evidence)["sibling_id"]


async def test_the_policy_goes_on_from_the_fix_and_sees_no_reference_or_error():
    result = await run("fix_and_continue", make_case(), finisher)
    (request,) = result.kit.policy.requests
    assert request.prefix == FIRST + "With the extra ones there are 84+15 = 99 rolls.\n"
    assert [m.content for m in request.messages] == [make_case().problem.question]
    assert shape(result.row)[-2:] == [("fix", "reference", True), ("continuation", "policy", True)]


async def test_with_no_model_the_reference_finishes_in_the_form_that_the_prompt_asks():
    result = await run("fix_and_continue", make_case(prompt="Q. Answer in \\boxed{}."))
    assert result.text("continuation") == (
        "With the extra ones there are 84+15 = 99 rolls.\n"
        "After the sale 99-41 = 58 rolls are left.\nThe answer is $\\boxed{58}$."
    )


@pytest.mark.parametrize(
    ("rewording", "origin"),
    [("Oops, 84 - 15 = 69 was a mistake.", "teacher"), ("I forgot 3.", "template")],
)
async def test_the_teacher_may_reword_a_reflection_but_not_change_its_facts(
    rewording, origin, monkeypatch
):
    def teacher(request):
        return rewording if request.purpose == "correct_smooth" else FIRST + SECOND + LAST

    case = make_case()
    found = replace(
        case.diagnosis, locator="reference", explanation="84 - 15 = 69 is off.", description="Sign"
    )
    monkeypatch.setattr("corrigo.synth.corrections.case.digest", lambda *_: "0")
    result = await run("fix_and_continue", replace(case, diagnosis=found), teacher=teacher)
    assert shape(result.row)[2] == ("reflection", origin, True)
    assert (result.text("fix"), result.text("continuation")) == (SECOND, LAST)


async def test_a_restart_aims_at_a_sibling_before_the_reference():
    result = await run("fresh_restart", make_case(siblings=[RIGHT]))
    assert result.text("continuation") == RIGHT
    assert "".join(result.row.steps) == RIGHT


async def test_a_retry_is_stored_without_its_guidance_and_with_its_prefix_masked():
    def policy(request):
        if request.purpose == "correct_reflect":
            return "Add the extra rolls."
        return SECOND + LAST if "Add the extra" in request.messages[-1].content else "It is 1."

    result = await run("reflect_retry", make_case(), policy)
    assert (result.row.prompt, result.text()) == (make_case().attempt.prompt, RIGHT)
    assert shape(result.row) == [("prefix", "policy", False), ("continuation", "policy", True)]
    assert not any("58" in r.messages[-1].content for r in result.kit.policy.requests)


async def test_a_lone_step_is_unfinished_and_stores_both_rates():
    row = (await run("step_patch", make_case(SLIP, rollouts=3), finisher)).row
    assert [s.text for s in row.segments] == [FIRST, SECOND] and not row.finished
    assert (row.successes, row.rollouts, row.control_successes, row.control_rollouts) == (
        3,
        3,
        0,
        3,
    )


async def test_a_lone_step_that_no_policy_can_test_is_rejected():
    result = await run("step_patch", make_case())
    assert result.rows == [] and set(result.failed_gates) == {"rescue"}


async def test_a_fix_that_makes_the_wrong_step_s_calculation_again_is_not_offered():
    assert await fixes(make_kit(), make_case(FIRST + "So 84 + 15 = 99 are left.")) == []


async def test_a_last_step_is_replaced_by_a_plan_that_stops_short_of_the_answer():
    case = make_case(FIRST + SECOND + "That leaves 99 + 41 = 140 rolls.", 2)
    fix = (await run("step_patch", case, policy=says("59 - 1 = 58.\nThe answer is 58."))).text(
        "fix"
    )
    assert "subtract 41 from 99" in fix and "58" not in fix


async def test_a_replacement_takes_the_number_of_the_step_that_it_replaces():
    response = f"1. {FIRST}2. Then 84 - 15 = 69 rolls.\n3. So 69 - 41 = 28."
    fix = (await run("step_patch", make_case(response), policy=finisher)).text("fix")
    assert fix == "2. With the extra ones there are 84+15 = 99 rolls.\n"


@pytest.mark.parametrize(
    ("step", "origin"),
    [(SECOND, "policy"), ("With the extra ones there are 84+15 = 99 rolls.\n", "reference")],
)
async def test_the_policy_s_own_step_is_tested_without_the_reference(step, origin):
    result = await run("self_intervention", make_case(), guided(step + LAST))
    assert shape(result.row)[-1] == ("fix", origin, True) and result.text("fix") == step
    proposal, *tests = result.kit.policy.requests
    assert "99-41" in proposal.messages[-1].content
    assert len(tests) == 8 and not any("99-41" in r.messages[-1].content for r in tests)


async def test_a_teacher_s_repair_keeps_the_policy_s_prefix():
    result = await run("teacher_repair", make_case(), teacher=says(SECOND + LAST))
    assert result.text() == RIGHT
    assert [origin for _, origin, _ in shape(result.row)] == ["policy", "teacher", "teacher"]
    assert result.kit.teacher.requests[0].prefix == ""


@pytest.mark.parametrize("written", [SECOND, SECOND + LAST])
async def test_a_teacher_s_step_stops_short_of_the_answer_and_the_policy_finishes(written):
    case = make_case("He bakes 7 + 12 = 19 rolls.\nThe answer is 19.", 0)
    result = await run("teacher_step", case, says(SECOND + LAST), teacher=says(FIRST + written))
    assert (result.text("fix"), result.text()) == (FIRST, RIGHT)
    assert [origin for _, origin, _ in shape(result.row)] == ["teacher", "policy"]
    (asked,) = result.kit.policy.requests
    assert (asked.messages[-1].content, asked.prefix) == (case.attempt.prompt, FIRST)
    given_away = await run("teacher_step", case, says(LAST), teacher=says(LAST))
    assert set(given_away.failed_gates) == {"leak"}


async def test_an_explanation_is_stored_under_the_bare_question():
    result = await run("self_explanation", make_case(), guided(RIGHT))
    assert (result.text(), result.row.error_step) == (RIGHT, None)
    assert "58" not in result.row.prompt


@pytest.mark.parametrize(("finds", "failed"), [("\\sqrt{2}", []), ("3", ["rescue"])])
async def test_an_explanation_that_code_cannot_follow_must_lead_the_policy_there(finds, failed):
    question = "Solve $x^2 = 2$ for positive $x$."
    case = make_case("$x = 2$", 0, question=question, answer="\\sqrt{2}", reference=None, tries=1)

    def policy(request):
        if request.messages[-1].content != question:
            return "Take the positive root of both sides.\nThus $x = \\boxed{\\sqrt{2}}$."
        return f"$\\boxed{{{finds}}}$" if request.prefix else "$\\boxed{1}$"

    assert (await run("self_explanation", case, policy)).failed_gates == failed


async def test_a_rejected_proposal_is_retried_and_each_try_counts_its_own_tokens():
    replies = ["It is 1.", "It is 2 now.", SECOND + LAST]
    result = await run("resample", make_case(), lambda request: replies[request.sample])
    assert result.text() == RIGHT and result.failed_gates == ["answer", "answer"]
    tokens = [r.generated_tokens for r in result.records if hasattr(r, "generated_tokens")]
    assert tokens == [len(reply.split(" ")) for reply in replies]


async def test_retries_end_with_the_budget():
    result = await run("resample", make_case(tries=2), says("It is 1."))
    assert len(result.kit.policy.requests) == 2 and not result.rows


async def test_a_family_asks_no_model_when_a_free_method_holds():
    result = await run("reflection", make_case(SLIP), finisher, finisher)
    assert result.row.method == "exact_fix"
    assert result.kit.policy.requests == result.kit.teacher.requests == []


@pytest.mark.parametrize(("stop", "kept"), [(True, 1), (False, 2)])
async def test_a_recipe_can_stop_at_the_first_entry_that_holds(stop, kept):
    case = make_case(stop_at_first=stop)
    result = await run(["resample", "step_patch", "fresh_restart"], case, finisher)
    assert [row.method for row in result.rows] == ["step_patch", "fresh_restart"][:kept]


@pytest.mark.parametrize("step", [0, 1])
async def test_a_correction_inside_thinking_opens_and_closes_it_once(step):
    thought = SLIP if step else SLIP.replace("= 84", "= 74").replace("84 +", "74 +")
    response = f"<think>\n{thought}\n</think>\n\nThe answer is 48."
    text = (await run("teacher_repair", make_case(response, step), teacher=says(RIGHT))).text()
    assert text.startswith("<think>\n") and text.endswith("</think>\n\nThe answer is 58.")
    assert (text.count("<think>"), text.count("</think>")) == (1, 1)


async def test_a_borrowed_step_does_not_displace_the_policy_s_explanation():
    def policy(request):
        return guided("" if request.prefix else RIGHT)(request)

    assert (await run("step_patch", make_case(), policy)).rows
    assert (await run("intervention", make_case(), policy)).row.method == "self_explanation"


async def test_a_teacher_s_step_in_a_thought_skips_the_prefix_that_it_repeats():
    case = make_case(f"<think>\n{MISREAD}\n</think>\n\nThe answer is 28.")
    ending = f"{LAST}\n</think>\n\nThe answer is 58."
    result = await run("teacher_step", case, says(ending), teacher=says(FIRST + SECOND))
    assert result.text("fix") == SECOND
