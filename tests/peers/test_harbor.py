from corrigo.train.exports import Options, export
from tests.peers.conftest import run_in
from tests.support.workspaces import REQUEST, clawgym, clawgym_with_script, harbor, write_tasks


def test_harbor_loads_a_task_of_each_layout(builder, tmp_path):
    tasks = write_tasks(tmp_path / "tasks", a=clawgym(), b=clawgym_with_script(), c=harbor())
    built = builder.build({"problems": tasks, "task": {"kind": "workspace"}})
    export(builder.store, built.manifest, "harbor", tmp_path / "harbor", Options())
    loaded = run_in("harbor", tmp_path, {})
    workdirs = sorted(task.pop("workdir") for task in loaded)
    assert workdirs == ["/app", "/root/.openclaw/workspace", "/workspace"]
    assert loaded == [{"valid": True, "instruction": REQUEST, "solved": True}] * 3
