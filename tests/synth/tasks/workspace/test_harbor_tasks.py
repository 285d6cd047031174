"""Harbor's tasks, as people write them."""

import pytest

from corrigo.storage.readers.task_folders import read_task_folders
from corrigo.synth.tasks.workspace.proof import prove
from corrigo.synth.tasks.workspace.record import task_of
from corrigo.synth.tools.settings import ToolSettings
from corrigo.train.exports.formats.harbor import harbor_folder
from tests.support.tooling import needs_sandbox
from tests.support.workspaces import CHECKER, REQUEST, clawgym, harbor, problem_of, write_tasks

UNDER_PYTEST = harbor(
    {
        "tests/test.sh": "pytest /tests/test_sum.py; echo $((!$?)) > /logs/verifier/reward.txt",
        "tests/test_sum.py": "def test_sum(): assert open('/app/out.txt').read() == '42\\n'",
    }
)


@needs_sandbox
def test_a_checker_can_run_pytest():
    assert prove(task_of(problem_of(UNDER_PYTEST)), REQUEST, ToolSettings()) is None


@pytest.mark.parametrize(
    ("folder", "package"),
    [
        (UNDER_PYTEST, "pytest"),
        (clawgym({"reward/check.py": f"import os, yaml{CHECKER}"}), "PyYAML"),
    ],
)
def test_an_exported_image_has_what_the_checker_uses(folder, package):
    exported = harbor_folder("p", REQUEST, task_of(problem_of(folder)))
    assert f"--no-cache-dir {package}==" in exported["environment/Dockerfile"].text


def test_a_file_that_is_copied_to_a_folder_goes_into_it():
    recipe = "FROM debian\nRUN mkdir -p /app/data\nWORKDIR /app\nCOPY in.txt /app/data\n"
    files = task_of(problem_of(harbor({"environment/Dockerfile": recipe}))).files
    assert [*files] == ["data", "data/in.txt"]


def test_a_name_may_hold_any_kind_of_space(tmp_path):
    name = "Screenshot 9.41\u202fAM.png"
    write_tasks(tmp_path, a=clawgym({f"input_files/{name}": b"\0"}))
    (row,) = read_task_folders([tmp_path / "a"])
    assert name in row.fields["files"]
