import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.folders import LINK, File
from corrigo.storage.readers.task_folders import task_row
from corrigo.storage.stores.store import open_store
from corrigo.synth.tasks.workspace.checker import check
from corrigo.synth.tasks.workspace.record import WorkspaceTask, task_of
from corrigo.synth.tools.settings import ToolSettings
from corrigo.train.exports import Options, export
from corrigo.train.exports.formats.harbor import harbor_folder
from tests.support.tooling import needs_sandbox
from tests.support.workspaces import CHECKER, clawgym, clawgym_with_script, problem_of, write_tasks
from tests.train.corpora import add_version, problem


@needs_sandbox
def test_exported_tasks_import_again_and_pass_their_proofs(builder, tmp_path):
    given = clawgym({"input_files/a/b.bin": b"\0\xff", "reward/check.py": f"import yaml{CHECKER}"})
    recipe = {"problems": write_tasks(tmp_path / "tasks", a=given), "task": {"kind": "workspace"}}
    manifest, out = builder.build(recipe).manifest, tmp_path / "out"
    for _ in range(2):  # The second takes the place of the first.
        (written,) = export(builder.store, manifest, "harbor", out, Options()).files
    (folder,) = (out / "train").iterdir()
    assert (written.rows, folder.name) == (1, builder.value("SELECT id FROM problems"))
    assert "pip install --no-cache-dir PyYAML==" in (folder / "environment/Dockerfile").read_text()
    builder.build(recipe | {"problems": str(out)})
    both = builder.sql("SELECT question, spec::JSON->>'files' AS files FROM problems")
    assert len(both) == 2 and both[0] == both[1]
    with pytest.raises(UserError, match="must be a folder"):
        export(builder.store, manifest, "harbor", tmp_path / "a.jsonl", Options())


@needs_sandbox
@pytest.mark.parametrize(("folder", "partly"), [(clawgym(), 0.5), (clawgym_with_script(), 0)])
def test_an_exported_checker_gives_the_same_scores(folder, partly):
    exported = harbor_folder("p", "Add.", task_of(problem_of(folder)))
    task = WorkspaceTask.from_spec(task_row(exported, "p"))
    left = [File(b"42\n"), File(b"41\n"), File(b"\xff"), File(b"/tests/sum", LINK)]
    marks = [check(task, {"out.txt": file}, ToolSettings()) for file in left]
    assert [(m.score, m.fault) for m in marks] == [(1, None), (partly, None), (0, None), (0, None)]


def test_another_kind_is_refused(tmp_path):
    store = open_store(tmp_path / "corpus")
    with pytest.raises(UserError, match="`workspace`"):
        export(store, add_version(store, problem(0)), "harbor", tmp_path / "out", Options())
