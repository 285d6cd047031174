"""Finding a workspace trace's wrong turn, and what may be trained on."""

import pytest

from corrigo.storage.records.segments import Role
from corrigo.synth.tasks.trace import Exchange, reply
from corrigo.synth.tasks.workspace.gates import false_report, unread_inputs
from corrigo.synth.tasks.workspace.locate import first_wrong_turn
from corrigo.synth.tasks.workspace.record import task_of
from corrigo.synth.tasks.workspace.tools import Workspaces
from corrigo.synth.tools.settings import ToolSettings
from tests.support.tooling import needs_sandbox
from tests.support.workspaces import (
    REQUEST,
    SOLUTION,
    call,
    clawgym,
    problem_of,
    shell,
    turn_of,
    write_tasks,
)

PROBLEM, WORKSPACES = problem_of(clawgym()), Workspaces(ToolSettings(), None)
READ, MISS = call("read_file", filename="in.txt"), call("read_file", path="no.txt")
RIGHT, WRONG = (call("write_file", filename="out.txt", content=text) for text in ("42", "41"))


def trace(*calls, closing="It is done."):
    return [*(Exchange(said, (reply("", Role.TOOL),)) for said in calls), Exchange(closing)]


@needs_sandbox
@pytest.mark.parametrize(
    ("calls", "found"),
    [
        ([], (0, "early_stop")),
        ([READ], (1, "early_stop")),
        ([MISS, call("list_files")], (0, "failed_call")),
        ([MISS, READ, shell("sum > /out.txt"), READ], (2, "failed_call")),
        ([MISS, READ, WRONG], (2, "wrong_change")),
        ([READ, READ, WRONG], (1, "repeated_call")),
        ([call("list_files"), WRONG, READ], (1, "unread_input")),
        ([call("list_files"), shell("echo 1 > in.txt"), shell(SOLUTION)], (1, "lost_input")),
        ([shell("mv in.txt kept"), shell("mv kept in.txt")], (2, "early_stop")),
        ([READ, shell("echo 42 > sum.txt")], (1, "wrong_change")),
        ([MISS, WRONG, READ, RIGHT], None),
    ],
)
def test_the_first_wrong_turn_is_found(calls, found):
    finding = first_wrong_turn(WORKSPACES, task_of(PROBLEM), REQUEST, trace(*calls))
    assert (finding and (finding.step, finding.error_type)) == found
    assert not finding or "42" not in finding.explanation


@pytest.mark.parametrize(
    ("closing", "is_false"),
    [
        ("I’m not able to create the file. Could you please provide the path?", True),
        ("Sorry. I couldn't write it.", True),
        ("The sum is in out.txt. It is 42. I cannot tell the units.", False),
    ],
)
def test_a_right_trace_must_not_say_that_it_failed(closing, is_false):
    assert bool(false_report(PROBLEM, trace(READ, RIGHT, closing=closing))) == is_false


@pytest.mark.parametrize(
    ("calls", "is_guess"),
    [
        ([RIGHT], True),
        ([call("list_files"), shell("echo 42 > out.txt")], True),
        ([READ, RIGHT], False),
        ([shell("cat *"), RIGHT], False),
        ([call("write_file", filename="a.sh", content=SOLUTION), shell("bash a.sh")], False),
    ],
)
def test_a_right_trace_must_have_used_its_inputs(calls, is_guess):
    assert bool(unread_inputs(PROBLEM, trace(*calls))) == is_guess


@needs_sandbox
def test_a_correction_goes_on_from_the_files_as_they_were_before_the_wrong_turn(builder, tmp_path):
    def policy(request):
        """Its second call wipes the input. Only a real rollback lets the solution work."""
        redo = shell(SOLUTION) if request.purpose == "correct" else shell("echo 1 > in.txt")
        return [call("list_files"), redo, "It is done."][min(turn_of(request), 2)]

    recipe = {
        "problems": write_tasks(tmp_path / "tasks", a=clawgym()),
        "task": {"kind": "workspace"},
        "generate": {"samples": 1},
        "diagnose": {},
        "correct": {"methods": ["resample_with_tools"]},
    }
    builder.build(recipe, policy)
    assert builder.value("SELECT (first_error_step, error_type)::TEXT FROM diagnoses") == (
        "(1, lost_input)"
    )
    text = "".join(part["text"] for part in builder.value("SELECT segments FROM corrections"))
    assert (
        "paste" in text and "echo 1" not in text and text.endswith("Created out.txt.\nIt is done.")
    )
