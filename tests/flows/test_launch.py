import os
import signal
import subprocess
import sys

import pytest

from corrigo.flows import launch
from tests.support import sums
from tests.support.server import ScriptedServer
from tests.support.services import PATIENCE, eventually

URL = "http://127.0.0.1:1/api"
PROFILE = f'active = "a"\n[profiles.a]\nPREFECT_API_URL = "{URL}"'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith("PREFECT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        ({}, {"PREFECT_API_URL": URL}),
        ({}, {"prefect_api_url": URL}),
        ({".env": f"PREFECT_API_URL={URL}"}, {}),
        ({"prefect.toml": f'api.url = "{URL}"'}, {}),
        ({"pyproject.toml": f'[tool.prefect]\napi.url = "{URL}"'}, {}),
        ({"pyproject.toml": f'[tool]\nprefect.api.url = "{URL}"'}, {}),
        ({"home/profiles.toml": PROFILE}, {}),
        ({"elsewhere.toml": PROFILE}, {"PREFECT_PROFILES_PATH": "elsewhere.toml"}),
        ({"elsewhere.toml": PROFILE, ".env": "PREFECT_PROFILES_PATH=elsewhere.toml"}, {}),
    ],
)
def test_every_way_to_name_a_server_is_noticed(folder, monkeypatch, files, variables):
    assert not launch._has_prefect_settings()
    for name, text in files.items():
        (folder / name).write_text(text)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert launch._has_prefect_settings()


def test_a_script_that_builds_twice_exits_and_never_loads_prefect(folder):
    sums.write_sums(folder / "p.jsonl", [1])
    (folder / "pyproject.toml").write_text('[project]\ndependencies = ["prefect>=3"]')
    (folder / ".env").mkdir()
    script = (
        "import corrigo, sys\n"
        "print([corrigo.build({'problems': 'p.jsonl'}, name).version for name in 'ab'])\n"
        "print('prefect' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=PATIENCE)
    assert printed == "['v1', 'v1']\nFalse\n"


def test_sigterm_ends_a_build_in_good_order(folder):
    sums.write_sums(folder / "problems.jsonl", range(10))
    with ScriptedServer(gate := sums.Gate(5)) as server:
        command = sums.command("build", sums.write_recipe(folder, server.url))
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build:
            eventually(lambda: gate.held >= 8, "the first replies")
            build.terminate()
            said = build.communicate(timeout=PATIENCE)[1]
    assert build.returncode == 128 + signal.SIGTERM and "Traceback" not in said
    assert not list(folder.glob("corpus/work/*/*"))
    (spending,) = folder.glob("corpus/usage/*.jsonl")
    assert spending.read_text().startswith('["generate","sums",5,')
