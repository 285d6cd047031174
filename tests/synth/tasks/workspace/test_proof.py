import pytest

from corrigo.synth.tasks.workspace.proof import prove
from corrigo.synth.tasks.workspace.record import WorkspaceTask, task_of
from corrigo.synth.tasks.workspace.scores import read_scores
from corrigo.synth.tools.settings import ToolSettings
from tests.support.tooling import needs_sandbox
from tests.support.workspaces import REQUEST, SOLUTION, clawgym, problem_of


def checking(condition):
    return f"""import os, random
text = open("out.txt").read() if os.path.exists("out.txt") else None
print(float({condition}))"""


@needs_sandbox
@pytest.mark.parametrize(
    ("checker", "solution", "fault"),
    [
        (checking("text == '42\\n'"), f"{SOLUTION}; echo 7 > scratch.txt", None),
        (checking("False"), None, None),
        ("print(", None, "the checker failed: SyntaxError"),
        ("print('passed')", None, "printed no score: passed"),
        ('print(\'{"kept": 1, "made": 0}\')', None, "untouched inputs 0.5, for kept"),
        (checking("random.random()"), None, "marks the untouched inputs differently"),
        (checking("bool(text) and random.random()"), SOLUTION, "marks the solution differently"),
        (checking("text == '42\\n'"), "cp no out.txt", "the solution fails: cp:"),
        (checking("text == '43\\n'"), SOLUTION, "gives the solution only 0"),
        (checking("text is not None"), SOLUTION, "with its files emptied"),
        (checking("bool(text)"), SOLUTION, "with other words and numbers"),
        (checking("'sum' in (text or '')"), "echo sum 42 >out.txt", "with other numbers"),
        (checking("text == '40\\n2\\n'"), "mv in.txt out.txt", "with in.txt left as it was"),
    ],
)
def test_a_checker_is_proven_or_its_fault_is_named(checker, solution, fault):
    folder = clawgym({"reward/check.py": checker, "solution/solve.sh": solution})
    found = prove(task_of(problem_of(folder)), REQUEST, ToolSettings())
    assert found is None if fault is None else fault in found


@pytest.mark.parametrize(
    ("output", "score"),
    [("Checking\n0.5\n", 0.5), ('{"a": true, "b": 0}', 0.5), ('1\n{\n "a": 0.25\n}\n', 0.25)],
)
def test_the_last_score_printed_counts(output, score):
    assert read_scores(output)[0] == score


@pytest.mark.parametrize("output", ["", "nan", "2", "-1", "{}", '{"a": "1"}', "1\nall good"])
def test_anything_else_is_no_score(output):
    with pytest.raises(ValueError, match="score"):
        read_scores(output)


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"checker": {"grade.py": ""}}, "none of"),
        ({"files": ["a.txt"]}, "`files` must map"),
        ({"files": {"../a": ""}}, "not inside"),
        *(
            ({"workdir": place}, "cannot put")
            for place in ("/", "/usr/bin", "app", "/a b", "/a/..")
        ),
    ],
)
def test_a_row_that_is_no_task_is_refused(spec, fault):
    with pytest.raises(ValueError, match=fault):
        WorkspaceTask.from_spec({"checker": "print(0)"} | spec)
