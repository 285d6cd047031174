import json

import pytest

from corrigo.synth.diagnosis.cascade import diagnose
from tests.support.diagnosing import make_case
from tests.support.scripted import make_kit

STEPS = ("He makes 12 * 7 = 84 rolls.", "He keeps 84 * 12 = 1008 rolls.", "The answer is 1008.")


def vote(step, kind="concept_confusion", explanation="It is off."):
    fields = {"explanation": explanation, "step": step, "error_type": kind, "description": "Off"}
    return json.dumps(fields)


@pytest.mark.parametrize("wrong", [0, 6, 15])
async def test_rollouts_bisect_to_the_step_that_ends_success(wrong):
    def policy(request):
        return "The answer is 1." if "astray" in request.prefix else "The answer is 54."

    kit = make_kit(policy=policy)
    steps = ["Go astray." if index == wrong else "Think on." for index in range(16)]
    found = await diagnose(kit, make_case(*steps, locate="rollout", rollouts=4))
    assert found.first_error_step == wrong and found.trusted
    searching = [request for request in kit.policy.requests if request.sample < 4]
    assert len(searching) == 4 * (1 + 4)
    assert found.step_values[wrong] == 0 and None in found.step_values


async def test_a_policy_that_never_succeeds_places_nothing():
    kit = make_kit(policy=lambda _: "The answer is 1.")
    assert await diagnose(kit, make_case(*STEPS, locate="rollout")) is None


async def test_votes_stop_at_a_majority_and_dissent_lowers_confidence():
    agreed = make_kit(teacher=lambda _: f"Let me see.\n```json\n{vote(2)}\n```")
    split = make_kit(teacher=lambda request: vote([1, 2, 2][request.sample]))
    sure, unsure = [
        await diagnose(kit, make_case(*STEPS, locate="judge")) for kit in (agreed, split)
    ]
    assert (sure.first_error_step, sure.error_type) == (1, "concept_confusion")
    assert (len(agreed.teacher.requests), len(split.teacher.requests)) == (2, 3)
    assert unsure.first_error_step == 1 and unsure.confidence < sure.confidence


@pytest.mark.parametrize(
    "reply", [vote(4), vote(-1), vote(0), vote("two"), "Step 2.", '{"step": 2']
)
async def test_a_vote_that_names_no_step_of_the_attempt_places_nothing(reply):
    kit = make_kit(teacher=lambda _: reply)
    assert await diagnose(kit, make_case(*STEPS, locate="judge")) is None


async def test_latex_in_a_vote_survives_its_single_backslashes():
    reply = vote(2, explanation="LATEX").replace("LATEX", r"\(\frac{1}{2} \times 4\)")
    found = await diagnose(make_kit(teacher=lambda _: reply), make_case(*STEPS, locate="judge"))
    assert found.explanation == r"\(\frac{1}{2} \times 4\)"


async def test_types_that_are_disputed_or_made_up_are_unknown():
    for kinds in (["counting", "calculation"], ["sloppiness"] * 2):
        kit = make_kit(teacher=lambda request, kinds=kinds: vote(2, kinds[request.sample]))
        assert (await diagnose(kit, make_case(*STEPS, locate="judge"))).error_type == "unknown"


async def test_the_judge_names_only_what_no_rule_could():
    kit = make_kit(teacher=lambda _: vote(2))
    settings = {"locate": ["arithmetic", "reference", "judge"], "confidence": 0.1}
    await diagnose(kit, make_case("12 * 7 = 74.", "74 - 30 = 44.", **settings))
    assert kit.teacher.requests == []
    found = await diagnose(kit, make_case(*STEPS, **settings))
    assert (found.locator, found.error_type) == ("reference", "concept_confusion")


async def test_the_teacher_may_add_no_keys_of_its_own():
    kit = make_kit(teacher=lambda _: "")
    await diagnose(kit, make_case("12 + 7 = 19.", locate="judge"))
    assert kit.teacher.requests[0].schema["additionalProperties"] is False
