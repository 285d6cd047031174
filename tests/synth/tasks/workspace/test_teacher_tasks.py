import json

import pytest

from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import checked_build, estimate
from corrigo.storage.errors import UserError
from corrigo.synth.engines import choice
from corrigo.synth.engines.protocol import Identity
from tests.support.tooling import block, needs_sandbox

pytestmark = needs_sandbox

TASK = "**Request:** Write the sum of hives.txt to sum.txt.\n\nFile: `hives.txt`\n```\n3\n4\n```"
SOLUTION = "open('sum.txt', 'w').write(str(sum(map(int, open('hives.txt')))))"
CHECKER = "def check_sum():\n    assert open('sum.txt').read().strip() == '7'\ncheck_sum()"
LAX = "import os\ndef check_sum():\n    assert os.path.exists('sum.txt')"


def recipe(count, **more):
    source = {"generator": "teacher_tasks", "count": count}
    return {"problems": source, "task": {"kind": "workspace"}, **more}


def teacher(request):
    """Its first task needs two repairs. Its others are shapeless, outside, and impossible."""
    replies = {
        "synthesise_task": [TASK, "Add them up.", TASK.replace("`hives", "`../hives"), TASK],
        "synthesise_judge": ["Fair", "", "FAIR.", "Impossible."],
    }
    if request.purpose in replies:
        return replies[request.purpose][request.sample - 1]
    if request.purpose == "synthesise_solution":
        return block(SOLUTION if request.retry else "print(total)")
    return block(CHECKER if request.retry else LAX)


def test_a_task_is_repaired_until_it_is_proven_and_the_others_are_set_aside(builder):
    builder.build(recipe(4), teacher=teacher)
    (problem,) = builder.sql("FROM problems")
    assert problem["question"] == "Write the sum of hives.txt to sum.txt."
    assert json.loads(problem["spec"])["files"] == {"hives.txt": "3\n4\n"}
    reasons = [row["reason"] for row in builder.sql("FROM set_aside ORDER BY line")]
    assert "lacks" in reasons[0] and "not inside" in reasons[1] and "impossible" in reasons[2]
    repairs = [r.messages[-1].content for r in builder.teacher.requests if r.retry]
    assert "NameError" in repairs[0] and "full marks to the solution with" in repairs[1]
    assert [r.purpose for r in builder.teacher.requests if r.sample == 1][2:5] == [
        *["synthesise_solution"] * 2,
        "synthesise_checker",
    ]
    assert SOLUTION not in repairs[1]
    assert builder.value("SELECT sum(calls) FROM usage WHERE stage = 'synthesise'") > 8

    builder.build(recipe(4), teacher=teacher)
    assert not builder.teacher.requests and builder.sql("FROM problems") == [problem]


def test_the_budget_holds_and_the_reason_is_given(builder):
    with pytest.raises(UserError, match=r"none of the teacher's 1 tasks(.|\n)*budget"):
        builder.build(recipe(1, budget={"tokens": 10}), teacher=teacher)
    assert len(builder.teacher.requests) <= 1


def test_a_dry_run_counts_the_calls_and_makes_none(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "identify", lambda _: Identity(revision=None, fingerprint="t"))
    monkeypatch.delattr(choice, "open_engine")
    given = load_recipe(recipe(1, teacher={"engine": "transformers", "model": "teacher"}))
    with checked_build(given, tmp_path, dry=True) as build:
        (line,) = estimate(build).lines
    assert (line.stage, line.calls) == ("synthesise", 7)


def test_it_needs_a_teacher(builder):
    with pytest.raises(UserError, match="needs a `teacher`"):
        builder.build(recipe(1))
