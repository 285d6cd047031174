import json
import random
from itertools import islice

import pytest

from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.injection import inject
from corrigo.synth.diagnosis.settings import InjectSettings
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.maths.equations import equations, numbers
from corrigo.synth.tasks.maths.locate.slips import slipped
from corrigo.synth.tasks.maths.word_problems import word_problems
from tests.support.diagnosing import QUESTION, REFERENCE
from tests.support.scripted import make_kit

PROBLEM = Problem(id="p", question=QUESTION, answer="54", reference=REFERENCE, source="test")


def test_a_slip_is_the_only_false_equation_and_is_carried_to_the_answer():
    made = 0
    for row in word_problems(65):
        steps = split_steps(row["solution"])
        for changed, step, slip in islice(slipped(row["question"], steps, random.Random(0)), 2):
            found = equations("".join(changed))
            assert changed[:step] == steps[:step] and slip.stated in changed[step]
            assert [e.expression for e in found if not e.holds] == [slip.expression]
            assert numbers(changed[-1])[-1].value == found[-1].stated_value != int(row["answer"])
            made += 1
    assert made > 110


def test_a_slip_keeps_the_formatting_and_the_step_numbers():
    steps = ["Step 1: 1 + 1 = <<1+1=2>>2 cars\n", "Step 2: 2 * $1,200.25 = $2,400.50"]
    versions = {changed for changed, step, _ in slipped("1 at $1,200.25", steps, random.Random(0))}
    assert ("Step 1: 1 + 1 = 3 cars\n", "Step 2: 3 * $1,200.25 = $3,600.75") in versions


def test_a_result_that_is_also_a_given_is_left_alone():
    steps = ["3 + 4 = 7 boxes.\n", "7 * 7 = 49 pens."]
    versions = slipped("3 and 4 boxes hold 7 pens each.", steps, random.Random(0))
    assert {step for _, step, _ in versions} == {1}


@pytest.mark.parametrize(
    ("steps", "wrong_step", "kept"),
    [
        (["12 + 7 = 19 rolls.", "The answer is 19."], 1, 2),
        (["12 * 7 - 30 = 54 rolls.", "The answer is 54."], 1, 0),
        (["By mistake, 12 + 7 = 19 rolls.", "The answer is 19."], 1, 0),
        (["12 + 7 = 19 rolls.", "The answer is 19."], 3, 0),
    ],
)
async def test_a_written_error_must_be_wrong_and_not_give_itself_away(steps, wrong_step, kept):
    reply = {"steps": steps, "wrong_step": wrong_step, "explanation": "Off.", "description": "Off"}
    kit = make_kit(teacher=lambda _: json.dumps(reply))
    assert len(await inject(kit, InjectSettings(slips=0, written=1), PROBLEM, (), {})) == kept
