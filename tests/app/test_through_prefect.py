"""The long commands as users run them: as flows, on a temporary Prefect server."""

import subprocess
import sys

import pytest
import yaml
from typer.testing import CliRunner

import corrigo
from corrigo.cli import app
from corrigo.flows.connection import prefect_server
from tests.support.looping import Rig
from tests.support.services import PATIENCE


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


def test_a_script_that_builds_twice_can_exit(builder):
    problems = builder.write("p.jsonl", [{"question": "2 + 2?", "answer": "4"}])
    script = "import corrigo, sys\nfor name in 'ab': corrigo.build({'problems': sys.argv[1]}, name)"
    command = [sys.executable, "-c", script, problems]
    subprocess.run(command, cwd=builder.folder, check=True, timeout=PATIENCE)
    assert corrigo.open(builder.folder / "b").version == "v1"
