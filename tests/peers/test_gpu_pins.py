"""`corrigo schedule`, with Prefect and what it needs as `constraints-gpu.txt` pins them."""

import re
import subprocess
from pathlib import Path

from tests.integration.conftest import Prefect
from tests.peers.conftest import python_of
from tests.support import sums
from tests.support.services import await_line, eventually, running

PINS = Path(__file__).parents[2] / "constraints-gpu.txt"


def test_a_schedule_fires_and_builds(tmp_path):
    python = python_of("prefect")
    asking = "import prefect; print('prefect==' + prefect.__version__)"
    assert subprocess.check_output([python, "-c", asking], text=True) in PINS.read_text()

    sums.write_sums(tmp_path / "problems.jsonl", range(1, 4))
    (tmp_path / "recipe.yaml").write_text("problems: problems.jsonl")
    log, environment = tmp_path / "log", {"PREFECT_API_URL": "", "PREFECT_HOME": str(tmp_path)}
    command = [python, *sums.command("schedule", "recipe.yaml", "--cron", "* * * * *")]
    with running(command, log, environment) as process:
        await_line(process, log, "Serving")
        prefect = Prefect(re.search(r"UI: (http://127\.0\.0\.1:\d+)", log.read_text())[1] + "/api")

        def fired():
            assert "scheduler failed" not in log.read_text()
            runs = prefect.all("flow_runs")
            return [r for r in runs if r["auto_scheduled"] and r["state_type"] == "COMPLETED"]

        eventually(fired, "a scheduled run")
    assert sums.value(tmp_path / "corpus", "SELECT count(*) FROM problems") == 3
