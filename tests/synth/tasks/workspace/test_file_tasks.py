"""These run the generator's own scripts, which no model wrote, so they need no sandbox."""

import json
import subprocess
import sys

import pytest

from corrigo.synth.tasks.workspace.synthesis.file_tasks import file_tasks

TASKS = {task.meta["template"]: task for task in file_tasks(16, seed=5)}


def score(task, folder, script):
    folder.mkdir()
    for path, text in task.files.items():
        (folder / path).write_text(text)
    subprocess.run(["bash", "-c", script], cwd=folder, check=True)
    printed = subprocess.check_output([sys.executable, "-S", "-c", task.checker, folder])
    scores = json.loads(printed).values()
    return sum(scores) / len(scores)


@pytest.mark.parametrize("template", TASKS)
def test_the_solution_earns_full_marks_and_the_inputs_none(template, tmp_path):
    task = TASKS[template]
    assert score(task, tmp_path / "solved", task.solution) == 1
    assert score(task, tmp_path / "untouched", "") == 0


@pytest.mark.parametrize(
    ("template", "script"),
    [
        ("rename_file", lambda solution: solution.replace("mv ", "cp ")),
        ("copy_file", lambda solution: solution.replace("cp ", "ln -s ")),
        ("count_lines", lambda solution: solution + "rm *.log"),
        ("add_row", lambda solution: solution.replace(">>", ">")),
        ("fix_operator", lambda _: "echo 'print(1.0); raise SystemExit' > *.py"),
    ],
)
def test_a_near_miss_earns_nothing(template, script, tmp_path):
    task = TASKS[template]
    assert score(task, tmp_path / "near", script(task.solution)) == 0


def test_a_seed_decides_the_tasks_and_a_larger_count_only_adds():
    assert list(file_tasks(30, seed=1))[:20] == list(file_tasks(20, seed=1))
    assert list(file_tasks(20, seed=1)) != list(file_tasks(20, seed=2))
    assert len({task.request for task in file_tasks(200)}) > 190
