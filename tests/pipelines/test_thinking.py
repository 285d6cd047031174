"""Whole builds for a model that thinks, on problems with no arithmetic in them."""

import json
import re

import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.history import versions

QUESTION = "Which solid has the most faces among those whose faces are alike?"
REFERENCE = "Five solids have faces that are alike.\nThe largest count is the icosahedron's."
START = (
    "<think>\nOnly the regular solids come into it.\n\nI will go through them by their faces.\n\n"
)
ASTRAY = "The one with pentagons surely has the most.\n\n"
WRONG = f"{START}{ASTRAY}That settles it for me.\n</think>\n\nIt is \\boxed{{dodecahedron}}."
FIX = "Triangles pack more tightly than pentagons do."
FOUND = "So it is the icosahedron, with its many triangles.\n\n"
ANSWER = "It is \\boxed{icosahedron}."
REST = f"{FOUND}</think>\n\n{ANSWER}"


def policy(request):
    prompt, prefix = request.messages[-1].content, request.prefix
    if request.purpose == "correct_reflect":
        return "I guessed. I should compare them."
    if "</think>" in prefix:
        return ANSWER if "icosahedron" in prefix else "It is \\boxed{cube}."
    if request.purpose == "plain" or ASTRAY.strip() in prefix:
        return WRONG.removeprefix(prefix)
    if "You went wrong" in prompt:
        return f"{FIX}\n\n{REST}"
    # Unaided, it is often right from a sound start, but never in its first three samples.
    is_right = request.sample > 2 or FIX in prefix or "Advice" in prompt
    return START[len(prefix) :] + REST if is_right else WRONG.removeprefix(prefix)


def recipe(builder, methods, count=1, **diagnose):
    rows = [
        {"question": QUESTION + " Say." * n, "answer": "icosahedron", "solution": REFERENCE}
        for n in range(count)
    ]
    return {
        "problems": builder.write("problems.jsonl", rows),
        "task": {"kind": "qa", "thinking": True},
        "generate": {"samples": 1},
        "diagnose": {"locate": ["rollout"], "rollouts": 16, **diagnose},
        "correct": {"methods": methods} if methods else None,
    }


def segments(builder):
    found = builder.sql("SELECT segments FROM corrections")
    assert len(found) == 1, builder.sql("SELECT filter, reason FROM decisions")
    return [(s["kind"], s["origin"], s["train"], s["text"]) for s in found[0]["segments"]]


def test_a_rollout_that_succeeded_is_the_correction_and_is_not_paid_for_again(builder):
    builder.build(recipe(builder, ["resample"]), policy)
    assert segments(builder) == [
        ("prefix", "policy", True, START),
        ("continuation", "policy", True, REST),
    ]
    assert builder.value("SELECT sum(calls) FROM usage WHERE stage = 'correct'") == 0


def test_after_a_teachers_step_the_policy_carries_on_and_closes_the_thought(builder):
    builder.build(recipe(builder, ["teacher_repair"]), policy, lambda _: f"{FIX}\n{ANSWER}")
    assert segments(builder)[1:] == [
        ("fix", "teacher", True, f"{FIX}\n\n"),
        ("continuation", "policy", True, REST),
    ]
    assert "<think>" not in builder.teacher.requests[0].messages[0].content


@pytest.mark.parametrize(
    ("method", "text"), [("self_intervention", f"{FIX}\n\n"), ("reflect_retry", REST)]
)
def test_the_policy_mends_its_own_thought(builder, method, text):
    builder.build(recipe(builder, [method]), policy)
    assert [segment[-1] for segment in segments(builder)] == [START, text]


@pytest.mark.parametrize(
    ("reached", "expected"),
    [
        (FOUND, [(True, (START + FOUND).rstrip()), (True, f"\n</think>\n\n{ANSWER}")]),
        (f"{FIX}\n\n", [(False, f"{START}{FIX}\n\nLOOP"), (True, REST)]),
    ],
)
def test_a_cut_off_thought_is_closed_at_its_answer_or_carried_on(builder, reached, expected):
    loop = "Wait, I had better look at all of that once more.\n\n"

    def rambler(request):
        if request.purpose == "plain":
            return START + reached + loop * 200
        return ANSWER if "</think>" in request.prefix else REST

    builder.build(recipe(builder, ["rollback"]), rambler)
    assert builder.value("SELECT verdict FROM attempts") == "truncated"
    assert [
        (train, text.replace(loop, "LOOP")) for *_, train, text in segments(builder)
    ] == expected


def judge(offset):
    def reply(request):
        step = int(re.search(r"\[(\d+)\] The one with", request.messages[0].content)[1]) + offset
        return json.dumps({"explanation": "No.", "step": step, "error_type": "", "description": ""})

    return reply


@pytest.mark.parametrize(("offset", "agreed", "winner"), [(0, 10, "judge"), (1, 0, "rollout")])
def test_a_judge_is_trusted_only_as_far_as_rollouts_bear_it_out(builder, offset, agreed, winner):
    same = recipe(builder, None, 12, locate=["judge", "rollout"], calibrate=10)
    builder.build(same, policy, judge(offset))
    assert builder.sql("SELECT DISTINCT locator, first_error_step, trusted FROM diagnoses") == [
        {"locator": winner, "first_error_step": 2, "trusted": True}
    ]
    (note,) = (note for note in builder.messages.notes if "calibrate: `judge`" in note)
    assert f"agrees with rollouts on {agreed} of 10" in note and "prompt tokens" in note
    builder.build(same, policy, judge(offset))
    assert versions.latest(builder.store).number == 1 and not builder.policy.requests


def test_a_short_record_earns_nothing_and_goes_with_its_setting(builder):
    builder.build(recipe(builder, None, 3, locate=["judge"], calibrate=3), policy, judge(0))
    assert builder.value("SELECT max(confidence) FROM diagnoses") == 0.5
    assert builder.value("SELECT count(*) FROM locator_trials") == 6
    builder.build(recipe(builder, None, 3, locate=["judge"]), policy, judge(0))
    assert builder.value("SELECT count(*) FROM locator_trials") == 0


def test_calibration_needs_a_policy(builder):
    attempts = builder.write("a.jsonl", [{"question": "?", "answer": "1", "response": "2"}])
    with pytest.raises(UserError, match=r"diagnose\.calibrate needs a policy"):
        builder.build({"attempts": attempts, "diagnose": {"calibrate": 5}})
