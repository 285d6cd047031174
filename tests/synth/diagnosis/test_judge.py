import json
import re

import pytest

from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.locator import Finding
from corrigo.synth.diagnosis.locators import judge
from corrigo.synth.tasks.task import Task
from tests.support.diagnosing import make_case
from tests.support.scripted import make_kit

STEPS = ("He makes 12 * 7 = 84 rolls.", "He keeps 84 * 12 = 1008 rolls.", "The answer is 1008.")


def vote(step, kind="concept_confusion", explanation="It is off."):
    fields = {"explanation": explanation, "step": step, "error_type": kind, "description": "Off"}
    return json.dumps(fields)


async def test_votes_stop_at_a_majority_and_their_agreement_earns_no_confidence():
    agreed = make_kit(teacher=lambda _: f"Let me see.\n```json\n{vote(2)}\n```")
    split = make_kit(teacher=lambda request: vote([1, 2, 2][request.sample]))
    sure, unsure = [
        await diagnose(kit, make_case(*STEPS, locate="judge")) for kit in (agreed, split)
    ]
    assert (sure.first_error_step, sure.error_type) == (1, "concept_confusion")
    assert (len(agreed.teacher.requests), len(split.teacher.requests)) == (2, 3)
    assert unsure.first_error_step == 1 and unsure.confidence == sure.confidence == 0.5


@pytest.mark.parametrize(
    "reply", [vote(4), vote(-1), vote(0), vote("two"), "Step 2.", '{"step": 2']
)
async def test_a_vote_that_names_no_step_of_the_attempt_places_nothing(reply):
    kit = make_kit(teacher=lambda _: reply)
    assert await diagnose(kit, make_case(*STEPS, locate="judge")) is None


async def test_latex_in_a_vote_survives_its_single_backslashes():
    reply = vote(2, explanation="LATEX").replace(
        "LATEX", r"\(\frac{1}{2} \times 4 \neq 3\)\nequals"
    )
    found = await diagnose(make_kit(teacher=lambda _: reply), make_case(*STEPS, locate="judge"))
    assert found.explanation == r"\(\frac{1}{2} \times 4 \neq 3\)" + "\nequals"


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


def long_thought(**marked):
    """Some twelve windows of it."""
    steps = [f"Thought {n} is idle, and goes on for a while. " * 5 for n in range(300)]
    for word, index in marked.items():
        steps[index] = f"Here is the {word}."
    return ["<think>\nLet me see.", *steps[1:], "</think>\nThe answer is 1."]


def careful_reader(request):
    prompt = request.messages[0].content
    if request.purpose == "judge_later":
        mended = "the slip." in prompt and "the mending." in prompt
        return json.dumps({"explanation": "So.", "taken_back": mended})
    found = re.search(r"\[(\d+)\] Here is the (slip|blunder)", prompt)
    return vote(int(found[1]) if found else 0)


@pytest.mark.parametrize("blunder", [41, 200])
async def test_a_long_thought_is_read_in_windows_past_a_slip_that_is_taken_back(blunder):
    kit = make_kit(teacher=careful_reader)
    case = make_case(*long_thought(slip=40, mending=120, blunder=blunder), locate="judge")
    found = await diagnose(kit, case)
    assert (found.first_error_step, json.loads(found.evidence)["taken_back"]) == (blunder, [40])
    prompts = {r.messages[0].content: r.purpose for r in kit.teacher.requests}
    assert all(len(prompt) < 11_000 and "think>" not in prompt for prompt in prompts)
    assert all(case.reference in p for p, purpose in prompts.items() if purpose == "judge_step")


async def test_a_mistake_far_into_a_thought_is_named_from_its_own_window():
    kit = make_kit(teacher=careful_reader)
    case = make_case(*long_thought(blunder=200), locate="judge")
    named = await judge.name_type(kit, case, Finding(step=200, confidence=0.9, explanation=""))
    assert named.error_type == "concept_confusion"


async def test_a_teacher_that_thinks_is_held_to_the_schema_only_if_its_thought_leads_nowhere():
    def teacher(request):
        if not request.thinking:
            return vote(3)
        return f"<think>Perhaps {vote(1)}" + (f"</think>{vote(2)}" if request.sample else "")

    kit = make_kit(teacher=teacher, task=Task(thinking=True))
    found = await diagnose(kit, make_case(*STEPS, locate="judge"))
    assert json.loads(found.evidence)["votes"] == [2, 1, 1]
    assert all((r.schema is None) == r.thinking for r in kit.teacher.requests)


async def test_the_judge_chooses_among_the_types_of_the_tasks_kind():
    kit = make_kit(teacher=lambda _: vote(2, "unit_conversion"), task=Task(kind="qa"))
    assert (await diagnose(kit, make_case(*STEPS, locate="judge"))).error_type == "unknown"
    assert "takes one person, place or thing" in kit.teacher.requests[0].messages[0].content
