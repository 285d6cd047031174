from dataclasses import replace

import pytest

from corrigo.synth.diagnosis.cascade import diagnose
from tests.support.diagnosing import make_case
from tests.support.scripted import make_kit


def believer():
    """It favours the gold unless the last thing that it read of note was `astray`."""

    def logprob(request, text):
        lost = request.prefix.rfind("astray") > request.prefix.rfind("back")
        return -0.1 if text.startswith("54") != lost else -6.0

    kit = make_kit(policy=str)
    kit.policy.logprob = logprob
    return kit


def attempt(count, marks, first="Think on.", last="The answer is 1."):
    steps = [marks.get(index, "Think on.") for index in range(1, count - 1)]
    return make_case(first, *steps, last, locate="likelihood")


@pytest.mark.parametrize(("count", "wrong"), [(4, 1), (9, 7), (1000, 613)])
async def test_the_fall_is_found_in_few_probes_and_is_only_a_guess(count, wrong):
    kit = believer()
    found = await diagnose(kit, attempt(count, {wrong: "Go astray."}))
    assert (found.first_error_step, found.trusted) == (wrong, False)
    assert found.step_values[wrong - 1] > 0.99 > 0.01 > found.step_values[wrong]
    assert len(kit.policy.requests) <= 2 * min(count + 1, 52)


async def test_a_slip_that_is_taken_back_is_passed_over():
    case = attempt(12, {2: "Go astray.", 4: "Come back.", 8: "Go astray."})
    assert (await diagnose(believer(), case)).first_error_step == 8


async def test_a_policy_whose_mind_never_changes_places_nothing():
    assert await diagnose(believer(), attempt(5, {})) is None


@pytest.mark.parametrize("first", ["<think>\nLet me see.", "Let me see."])
async def test_a_thought_is_closed_once_before_the_answer_is_cued(first):
    kit = believer()
    await diagnose(kit, attempt(5, {2: "Go astray."}, first, "</think>\nThe answer is 1."))
    for request in kit.policy.requests:
        assert request.thinking and request.prefix.startswith("<think>")
        assert request.prefix.count("<think>") == request.prefix.count("</think>") == 1


async def test_an_attempt_with_no_answer_goes_by_the_gold_alone():
    case = attempt(6, {3: "Go astray."})
    case = replace(case, attempt=replace(case.attempt, answer=None))
    assert (await diagnose(believer(), case)).first_error_step == 3
