"""The long commands as users run them: as flows, on a temporary Prefect server."""

import pytest
import yaml
from prefect.client.orchestration import get_client
from typer.testing import CliRunner

import corrigo
from corrigo.cli import app
from corrigo.flows.connection import prefect_server
from tests.support.looping import Rig


@pytest.fixture(scope="module")
def server():
    with prefect_server():
        yield


def test_build_train_and_loop(server, builder, monkeypatch):
    rig = Rig(builder, monkeypatch)
    recipe = rig.recipe | {"limit": 6, "notes": None, "train": {"sft": {}}}
    (file := builder.folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))

    def run(*command):
        arguments = [command[0], str(file), *command[1:], "--corpus", str(builder.corpus)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    assert corrigo.build(file, builder.corpus).sql("FROM attempts").height == 24
    built = run("build", "--limit", "7")
    assert "Committed v2" in built.stdout and "import       7" in built.stderr
    assert "sft against base: +25.0 points of pass@1" in run("train").stdout
    looped = run("loop", "--rounds", "2", "--limit", "7")
    assert f"Best: round 2, {rig.jobs[1].weights}" in looped.stdout
    assert len(rig.jobs) == 2
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs()
    assert all(run.state.is_completed() for run in runs)
    assert {run.name for run in runs if not run.parent_task_run_id} == {"build", "train", "loop"}
    assert {"generate", "commit"} < {run.name for run in runs if run.parent_task_run_id}
