import asyncio
import json

import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal, trained
from corrigo.synth.tasks.code import hard_coding
from corrigo.synth.tasks.code.functions import functions
from corrigo.synth.tasks.task import Task
from tests.support.scripted import make_kit
from tests.support.tooling import block, needs_sandbox

pytestmark = needs_sandbox

CODE = {"task": {"kind": "code"}}
TESTS = ["assert size(3) == 3", "assert size(-14) == 14", "assert size(0) == 0"]
WRONG, RIGHT = "def size(n):\n    return n", "def size(n):\n    return abs(n)"
MBPP = {"task_id": 1, "text": "Find how far n is from zero.", "code": RIGHT, "test_list": TESTS}
HUMANEVAL = {
    "task_id": "HumanEval/0",
    "prompt": 'def twice(n):\n    import math\n    """Double n."""\n',
    "canonical_solution": "    m = n\n    return m + n\n",
    "test": "def check(candidate):\n    assert candidate(2) == 4\n",
    "entry_point": "twice",
}


def test_the_usual_layouts_need_no_mapping(builder):
    broken = MBPP | {"task_id": 2, "test_list": [*TESTS, "assert size(1) == 2"]}
    problems = [builder.write("mbpp.jsonl", [MBPP, broken]), builder.write("he.jsonl", [HUMANEVAL])]
    samples = [{"task_id": "HumanEval/0", "completion": "    return 2 * n\n"}]
    attempts = [
        builder.write("samples.jsonl", samples),
        builder.write("more.jsonl", [{"task_id": 1, "solution": WRONG}]),
        builder.write("cut.jsonl", [MBPP | {"response": f"So:\n{block(WRONG)}", "code": WRONG}]),
    ]
    builder.build({"problems": problems, "attempts": attempts, **CODE})
    mbpp, humaneval = builder.sql("FROM problems ORDER BY question")
    assert mbpp["question"].endswith(TESTS[0]) and mbpp["reference"] == RIGHT
    assert "m + n" in humaneval["reference"]
    assert "assert size(1) == 2" in builder.value("SELECT reason FROM set_aside")
    verdicts = builder.value("SELECT list(verdict ORDER BY verdict) FROM attempts")
    assert verdicts == ["correct", "wrong", "wrong"]


def test_a_reference_that_was_over_its_limit_is_tried_again_under_a_larger_one(builder):
    hungry = MBPP | {"text": "Measure n.", "code": f"room = bytes(300 << 20)\n{RIGHT}"}
    recipe = {"problems": builder.write("p.jsonl", [MBPP, hungry]), **CODE}
    builder.build({**recipe, "verify": {"memory_mb": 200}})
    assert "MemoryError" in builder.value("SELECT reason FROM set_aside")
    builder.build(recipe)
    assert builder.value("SELECT count(*) FROM problems") == 2


def test_a_file_with_no_tests_says_which_columns_would_do(builder):
    with pytest.raises(UserError, match="test_list"):
        builder.build({"problems": builder.write("p.jsonl", [{"question": "Sort it."}]), **CODE})


def test_the_policy_repairs_with_the_test_in_view_and_the_row_stands_without_it(builder):
    repairs = [
        "def size(n):\n    return 14 if n == -14 else n\n```",
        f"# Fixed the failing test.\n{RIGHT}\n```",
        f"{RIGHT}\n\n{TESTS[1]}\n```\nThe bug was the sign.",
    ]
    stages = {"generate": {"samples": 1}, "diagnose": {}, "correct": {}}
    builder.build(
        {"problems": builder.write("p.jsonl", [MBPP]), **CODE, **stages},
        policy=lambda r: repairs[r.retry] if r.prefix else f"Easy.\n{block(WRONG)}",
    )
    (diagnosis,) = builder.sql("FROM diagnoses")
    assert (diagnosis["trusted"], diagnosis["error_type"]) == (True, "wrong_result")
    asked = [r.messages[-1].content for r in builder.policy.requests if r.prefix]
    assert len(asked) == 3 and f"{TESTS[1]}\n`size(-14)` returns `-14`." in asked[1]
    assert TESTS[1] in asked[0] and WRONG not in asked[0] and WRONG in asked[1]
    repaired, reflected = builder.sql("FROM corrections ORDER BY family")
    assert [s["text"] for s in repaired["segments"]] == [block(RIGHT).strip()]
    assert TESTS[1] not in repaired["prompt"]
    assert "but I need `size(-14) == 14`" in reflected["segments"][1]["text"]
    gates = builder.value("SELECT list(filter) FROM decisions WHERE stage = 'correct'")
    assert {"hard_coded", "stands_alone"} <= set(gates)
    assert builder.value("SELECT DISTINCT chosen FROM preferences") == block(RIGHT).strip()


def test_the_teacher_repairs_what_the_policy_cannot_and_only_its_program_is_kept(builder):
    stages = {"generate": {"samples": 1}, "diagnose": {}, "correct": {}}
    builder.build(
        {"problems": builder.write("p.jsonl", [MBPP]), **CODE, **stages},
        policy=lambda r: WRONG if r.prefix else block(WRONG),
        teacher=lambda _: f"The test fails on the sign.\n{block(RIGHT)}Try it:\n{block(TESTS[1])}",
    )
    (request,) = (r for r in builder.teacher.requests if r.purpose == "correct_program")
    assert WRONG in request.messages[-1].content and TESTS[1] in request.messages[-1].content
    (fix,) = builder.value("SELECT segments FROM corrections WHERE method = 'teacher_program'")
    assert (fix["text"], fix["origin"], fix["train"]) == (block(RIGHT).strip(), "teacher", True)


def test_tests_that_are_given_as_the_gold_are_not_shown_in_an_easier_form(builder):
    rows = [{"question": "Write `size(n)`.", "answer": "\n".join(TESTS)}]
    builder.build({"problems": builder.write("p.jsonl", rows), **CODE, "reformulate": {}})
    assert builder.sql("SELECT prompt FROM variants") == []


def attempt_at(tests, program):
    spec = json.dumps({"tests": tests})
    problem = Problem(id="p", question="How far?", answer="", spec=spec, source="")
    given = {"id": "a", "problem_id": "p", "model": "m", "sample_index": 0, "prompt": ""}
    return problem, Attempt(**given, response=program, answer=program)


@pytest.mark.parametrize(
    ("tests", "repair", "reason"),
    [
        (TESTS, "return {-14: 14}.get(n, n)", "takes `-14`"),
        (TESTS, "return 7 + 7 if len(str(n)) == 3 else n", "serves only"),
        (TESTS[1:2], "return abs(n)", "no other test"),
        (TESTS, "return 0 if n == 0 else max(n, -n)", None),
    ],
)
def test_a_repair_may_not_just_answer_the_test_that_it_saw(tests, repair, reason):
    problem, attempt = attempt_at(tests, WRONG)
    fix = trained(block(f"def size(n):\n    {repair}"), Kind.FIX, Origin.POLICY)
    proposal, kit = Proposal((fix,), evidence={"shown": TESTS[1]}), make_kit(task=Task(kind="code"))
    found = asyncio.run(hard_coding.gate(kit, Case(problem=problem, attempt=attempt), proposal))
    assert reason in found if reason else found is None


def test_a_correct_attempt_that_is_a_table_of_its_tests_is_doubted():
    table = "def size(n):\n    return {3: 3, -14: 14}[n]"
    assert hard_coding.doubt(*attempt_at(TESTS[:2], table), 1, 1)
    assert not hard_coding.doubt(*attempt_at(TESTS[:2], f"{RIGHT}\n{TESTS[0]}\n{TESTS[1]}"), 1, 1)


def test_no_generated_function_is_asked_for_twice():
    questions = [row["question"] for row in functions(1000)]
    assert len(questions) == len(set(questions)) == 294
    assert len(list(functions(24))) == 24


def test_generated_functions_pass_their_tests_and_no_constant_does():
    assert list(functions(30, seed=1))[:20] == list(functions(20, seed=1))
    for row in functions(150):
        exec("\n".join([row["solution"], *row["tests"]]), {})
        assert len({test.rpartition(" == ")[2] for test in row["tests"]}) > 1


@pytest.mark.parametrize(
    ("right", "slip"),
    [(">=", ">"), ("<=", "<"), ("' in x", "' in x.lower()"), ("kept, default=0", "[0, *kept]")],
)
def test_generated_tests_catch_a_small_models_slips(right, slip):
    rows = [row for row in functions(200) if right in row["solution"]]
    # The largest of numbers that are all positive is the same either way.
    rows = [row for row in rows if "largest_large" not in row["solution"]]
    assert rows
    for row in rows:
        with pytest.raises(AssertionError):
            exec("\n".join([row["solution"].replace(right, slip), *row["tests"]]), {})
