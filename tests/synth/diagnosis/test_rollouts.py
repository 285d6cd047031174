import json
import random
from dataclasses import replace

import pytest

from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.locator import Finding
from corrigo.synth.generation import sampling_key
from tests.support.diagnosing import make_case
from tests.support.scripted import make_kit


def replaying(curve):
    """A kit whose policy succeeds from `k` steps with the chance `curve[k]`."""

    def policy(request):
        chance = curve[request.prefix.count("Think")]
        return f"The answer is {54 if random.Random(request.identity()).random() < chance else 1}."

    return make_kit(policy=policy)


def thought(steps, start="", **settings):
    return make_case(*[f"Think {start}on."] * steps, locate="rollout", **settings)


async def searched(curve, seed=0, known=None, **settings):
    kit = replaying(curve)
    found = await diagnose(kit, thought(len(curve), f"{seed} ", **settings), known)
    return found, len(kit.policy.requests)


@pytest.mark.parametrize("wrong", [0, 6, 15])
async def test_a_clean_fall_is_found_and_trusted(wrong):
    found, spent = await searched([step <= wrong for step in range(16)], rollouts=4)
    assert found.first_error_step == wrong and found.trusted and spent <= 28
    assert found.step_values[wrong] == 0 and None in found.step_values


async def test_the_search_stops_when_it_is_sure():
    found, spent = await searched([1] * 100 + [0] * 100)
    assert found.first_error_step == 99 and found.trusted and spent <= 48


async def test_a_fall_to_half_is_found_though_bisection_would_pass_it():
    curve = [0.97] * 20 + [0.35] * 44
    results = [await searched(curve, seed, rollouts=16) for seed in range(5)]
    assert sum(found.first_error_step == 19 for found, _ in results) >= 4


async def test_a_dip_that_recovers_is_not_the_fall():
    curve = [0.9] * 31 + [0.6] * 3 + [0.9] * 16 + [0] * 14
    assert [(await searched(curve, seed))[0].first_error_step for seed in range(3)] == [49] * 3


async def test_a_slow_decline_is_seldom_trusted_and_says_that_no_step_is_to_blame():
    curve = [0.7 * (1 - step / 100) for step in range(100)]
    results = [(await searched(curve, seed))[0] for seed in range(8)]
    assert sum(found.trusted for found in results) <= 1
    assert sum("no single step" in found.explanation for found in results) >= 5


async def test_a_policy_that_never_succeeds_places_nothing_and_is_soon_given_up():
    assert await searched([0] * 200) == (None, 24)


async def test_success_that_needs_a_good_start_is_found():
    found, _ = await searched([0] * 4 + [1] * 20 + [0] * 8)
    assert found.first_error_step == 23


async def test_a_cheaper_finding_shortens_the_search_and_can_be_overruled():
    curve = [1] * 77 + [0] * 123

    def guess(step):
        return {"own": Finding(step=step, confidence=0.7, explanation="")}

    (_, alone), (led, spent), (misled, _) = [
        await searched(curve, known=known) for known in (None, guess(76), guess(150))
    ]
    assert spent <= 0.6 * alone and led.trusted
    assert (led.first_error_step, misled.first_error_step) == (76, 76)


async def test_attempts_that_start_alike_mostly_ask_for_the_same_rollouts():
    kit, asked = replaying([1] * 37 + [0] * 200), []
    for steps in (110, 140):
        assert (await diagnose(kit, thought(steps))).first_error_step == 36
        asked.append({request.identity() for request in kit.policy.requests})
        kit.policy.requests.clear()
    assert len(asked[0] & asked[1]) >= len(asked[1]) / 2


async def test_the_policys_other_attempts_count_as_rollouts_from_the_start():
    kit, case = replaying([1] * 5 + [0] * 5), replace(thought(10), peers=(7, 7))
    sampling = sampling_key(kit.policy_identity, kit.task, kit.sampling)
    found = await diagnose(kit, replace(case, attempt=replace(case.attempt, sampling=sampling)))
    assert json.loads(found.evidence)["success_from_start"] == 1
    assert all(request.prefix for request in kit.policy.requests)
    await diagnose(kit, case)
    assert not all(request.prefix for request in kit.policy.requests)
