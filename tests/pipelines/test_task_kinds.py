"""The seam: `qa`, a user's own kind, and a user's verifier on what is not arithmetic."""

import json
import re
import sys
from contextlib import closing
from pathlib import Path

import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.records.problems import Problem
from corrigo.synth.verifier import Verifier

DOC = (Path(__file__).parents[2] / "docs" / "adding-a-task.md").read_text()


@pytest.fixture
def module(tmp_path, monkeypatch):
    def write(source):
        (tmp_path / "own_task.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    yield write
    sys.modules.pop("own_task", None)


@pytest.mark.parametrize(
    ("gold", "response", "verdict"),
    [
        ("United Kingdom", "<answer>the united kingdom.</answer>", "correct"),
        ("Beyoncé", r"So \boxed{\text{Beyonce}}.", "correct"),
        ("U.S.", "**Answer:** US", "correct"),
        ("Paris", "<think>Answer: Paris</think>Lyon", "wrong"),
        ("Paris", "Answer: Paris\nNo, that is the capital.\nAnswer: Lyon", "wrong"),
        ("1,200", "The answer is 1200.", "correct"),
        ("1990", "Answer: 1991", "wrong"),
        ("-5", "Answer: 5", "wrong"),
        ("C++", "Answer: C", "undecided"),
        ("Barack Obama", "Answer: Obama", "undecided"),
        ("Paris", "Answer: not Paris", "undecided"),
        ("United Kingdom", "Answer: UK", "undecided"),
        ("3", "Answer: three", "correct"),
        ("Paris", "<think>Paris", "no_answer"),
    ],
)
def test_a_short_answer_is_judged_by_its_words(gold, response, verdict):
    assert Verifier("qa").check(gold, response).verdict == verdict


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [("A", "correct"), ("(A) red wine", "correct"), ("Red wine", "correct"), ("B", "wrong")],
)
def test_an_option_goes_by_its_letter_or_its_text(answer, verdict):
    problem = Problem(id="", question="Which?\n\nA. Red wine\nB. White wine", answer="A", source="")
    assert Verifier("qa").check(problem, f"Answer: {answer}").verdict == verdict


def test_aliases_are_alternatives_and_a_wrong_answer_is_corrected_without_arithmetic(builder):
    rows = [{"question": "Which country is Brenhaven in?", "answer": ["United Kingdom", "UK"]}]
    wrong = "Brenhaven is a port.\nIt has 2 + 2 = 5 piers, and lies in Wales.\nSo it is French.\n"

    def policy(request):
        if "French" in request.prefix:
            return "Answer: France"
        return "That is in the UK.\nAnswer: UK" if request.prefix else f"{wrong}Answer: France"

    recipe = {
        "problems": builder.write("p.jsonl", rows),
        "task": {"kind": "qa"},
        "generate": {"samples": 1},
        "diagnose": {"locate": ["rollout"]},
        "correct": {"methods": ["resample"]},
    }
    builder.build(recipe, policy)
    (problem,) = builder.sql("SELECT answer, spec FROM problems")
    assert problem == {"answer": "United Kingdom", "spec": '{"alternatives": ["UK"]}'}
    (row,) = builder.sql("SELECT error_step, gates FROM corrections")
    assert row["error_step"] == 2 and "answer" in row["gates"] and "equations" not in row["gates"]
    with pytest.raises(UserError, match="`arithmetic` is not a locator of this kind"):
        builder.build(recipe | {"diagnose": {"locate": "arithmetic"}}, policy)


def test_a_verifier_of_one_s_own_gets_objects_and_lists_whole(builder, module):
    module("import json\ndef judge(gold, response): return response in json.loads(gold)")
    golds = [{"UK": 1, "Britain": 2}, ["Paris, France", "UK"]]
    rows = [{"question": f"Q{n}?", "answer": g, "response": "UK"} for n, g in enumerate(golds)]
    task = {"verifier": "own_task:judge"}
    builder.build({"attempts": builder.write("a.jsonl", rows), "task": task})
    stored = builder.sql("SELECT answer FROM problems ORDER BY line")
    assert [json.loads(row["answer"]) for row in stored] == golds
    assert builder.value("SELECT list(verdict) FROM attempts") == ["correct"] * 2


def test_arithmetic_leaves_programs_alone_and_still_follows_a_word_problem(builder, module):
    module("def judge(gold, response): return response.endswith(gold)")
    lone = "Which of 6, 3, 6, 5 and 3 has no twin?"
    rolls = "A baker makes 12 trays of 7 rolls. How many rolls are there?"
    attempts = [
        (lone, "5", "Take the XOR of all.\n6^3 = 5, and the pairs cancel.\nThe answer is 5"),
        (lone, "5", "```python\nx = 6^3  # 6^3 = 5\n```\n6^3 = 5, and so\nThe answer is 3"),
        (rolls, "84", "There are 12 * 7 = 74 rolls.\nThe answer is 74"),
    ]
    rows = [dict(zip(("question", "answer", "response"), row, strict=True)) for row in attempts]
    recipe = {"attempts": builder.write("a.jsonl", rows), "diagnose": {}}
    found = "SELECT list(line ORDER BY line) FROM attempts WHERE id IN (SELECT attempt_id FROM {})"
    for kind, flagged, located in (({"kind": "math"}, [1], [2, 3]), ({}, None, [3])):
        builder.build(recipe | {"task": {"verifier": "own_task:judge", **kind}})
        assert builder.value(found.format("decisions WHERE NOT kept")) == flagged
        assert builder.value(found.format("diagnoses")) == located


def test_the_kind_in_the_docs_keeps_problems_and_their_tools_apart(builder, module):
    module(re.search(r"^```python\n(.*?)^```$", DOC, re.S | re.M)[1])
    rows = [
        {
            "question": "List the names.",
            "answer": "SELECT * FROM (SELECT 'Ada' UNION SELECT 'Bo')",
            "database": f"CREATE TABLE {name} (n); INSERT INTO {name} VALUES {values}",
        }
        for name, values in (("cats", "('Ada'), ('Bo')"), ("dogs", "('Ada')"), ("elks", "(1)"))
    ]

    def policy(request):
        if table := re.search(r"CREATE TABLE (\w+)", request.messages[-1].content):
            return f"```sql\nSELECT n FROM {table[1].replace('elks', 'moose')}\n```"
        return '<tool_call>{"name": "tables", "arguments": {}}</tool_call>'

    recipe = {
        "problems": builder.write("p.jsonl", rows),
        "task": {"kind": "own_task:Queries", "tools": {"style": "native"}},
        "screen": {"semantic": None},
        "generate": {"samples": 1},
    }
    builder.build(recipe, policy)
    query = "SELECT verdict, score, feedback FROM attempts JOIN scope ON scope.id = problem_id"
    assert [tuple(row.values()) for row in builder.sql(f"{query} ORDER BY scope.line")] == [
        ("correct", 1, None),
        ("wrong", 0.5, None),
        ("wrong", 0, "no such table: moose"),
    ]
    assert not builder.build(recipe, policy).changed and not builder.policy.requests


OWN = """
import asyncio, json
from corrigo.synth.diagnosis.locator import Finding, Locator
from corrigo.synth.tasks.kind import TaskKind

async def last(kit, case):
    return Finding(step=1, confidence=0.9, explanation="", error_type="typo")

async def no_shouting(kit, case, proposal):
    return "it shouts" if "!" in proposal.text else None

class Fixes(TaskKind):
    spec, needs_gold = ("repo",), False
    locators, error_types = [Locator("last", last)], {"typo": "misspells a name"}
    gates = {"calm": no_shouting}

    def pose(self, question, spec):
        return f"{question} It is in {spec['repo']}."

    async def judge(self, problem, episode):
        await asyncio.sleep(0)
        return json.loads(problem.spec)["repo"] in episode.said
"""


def test_a_kind_may_be_async_need_no_gold_and_bring_a_locator_and_a_gate(builder, module):
    module(OWN)
    rows = [{"question": "Fix the failing test.", "repo": repo} for repo in ("abc", "xyz")]
    recipe = {
        "problems": builder.write("p.jsonl", rows),
        "task": {"kind": "own_task:Fixes"},
        "generate": {"samples": 1},
        "diagnose": {},
        "correct": {"methods": ["resample"], "tries": 1},
    }
    builder.build(recipe, lambda r: "abc or xyz!" if r.prefix else "I look.\nI edit abc.")
    assert builder.value("SELECT list(verdict ORDER BY verdict) FROM attempts") == [
        "correct",
        "wrong",
    ]
    assert builder.value("SELECT error_type FROM diagnoses") == "typo"
    assert builder.value("SELECT filter FROM decisions WHERE stage = 'correct'") == "calm"
    with pytest.raises(UserError, match="no column `repo`, which `task.kind` needs"):  # noqa: RUF043
        builder.build(recipe | {"problems": builder.write("q.jsonl", [{"question": "?"}])}, str)


async def test_an_async_judge_can_be_asked_from_plain_code_and_its_failure_is_named(module):
    module(OWN)
    with closing(Verifier("own_task:Fixes")) as verifier:
        problem = Problem(id="", question="", answer="", spec='{"repo": "abc"}', source="")
        assert verifier.check(problem, "abc").verdict == "correct"
        with pytest.raises(UserError, match=r"own_task:Fixes.*TypeError"):
            await verifier.acheck("", "abc")
