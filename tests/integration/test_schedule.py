"""`corrigo schedule` and `prefect.yaml`, against a real Prefect server."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store
from tests.integration.conftest import Prefect
from tests.support import sums
from tests.support.server import ScriptedServer, error
from tests.support.services import BIN, PATIENCE, await_line, eventually, running

KEY = "sk-0f3a-never-to-be-seen"
NEVER = "0 0 29 2 *"
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Schedule:
    def __init__(self, prefect, name):
        self.prefect = prefect
        named = {"name": {"any_": [name]}}
        (self.deployment,) = eventually(
            lambda: prefect.all("deployments", deployments=named), "the deployment"
        )

    def ended(self):
        mine = {"deployment_id": {"any_": [self.deployment["id"]]}}
        runs = self.prefect.all("flow_runs", flow_runs=mine, sort="EXPECTED_START_TIME_ASC")
        return [run for run in runs if run["state_type"] in ENDED]

    def trigger(self, **parameters):
        route = f"deployments/{self.deployment['id']}/create_flow_run"
        return self.prefect.post(route, parameters=parameters)

    def end_of(self, run):
        return eventually(
            lambda: next((r for r in self.ended() if r["id"] == run["id"]), None), "the run to end"
        )


@contextmanager
def scheduled(prefect, recipe, cron, *options):
    name, log = recipe.parent.name, recipe.with_name("log")
    command = sums.command("schedule", recipe.name, "--cron", cron, "--name", name, *options)
    environment = {"OPENAI_API_KEY": KEY, "PREFECT_RUNNER_POLL_FREQUENCY": "2"}
    with running(command, log, environment) as process:
        await_line(process, log, "Serving")
        schedule = Schedule(prefect, name)
        yield schedule
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert prefect.get(f"deployments/{schedule.deployment['id']}")["paused"]
    stored = [prefect.all(kind) for kind in ("deployments", "flow_runs", "logs", "artifacts")]
    assert KEY not in json.dumps(stored)
    assert not any(KEY.encode() in f.read_bytes() for f in log.parent.rglob("*") if f.is_file())


def summary(prefect, run):
    (artifact,) = (a for a in prefect.of_run("artifacts", run) if a["type"] == "markdown")
    return artifact["data"]


def test_each_minute_builds_only_what_is_new(prefect, tmp_path):
    corpus = tmp_path / "corpus"
    sums.write_sums(tmp_path / "problems-1.jsonl", range(1, 11))
    with ScriptedServer(sums.answer, key=KEY) as server:
        price = {"price": {"prompt": 100, "completion": 400}}
        recipe = sums.write_recipe(tmp_path, server.url, policy=price, tag="nightly", **sums.STAGES)
        with scheduled(prefect, recipe, "* * * * *", "--timezone", "Europe/Paris") as schedule:

            def completed(count):
                runs = [run for run in schedule.ended() if run["state_type"] != "CANCELLED"]
                assert all(run["state_type"] == "COMPLETED" for run in runs), runs[-1]["state"]
                return runs if len(runs) >= count else None

            eventually(lambda: completed(1), "the first run")
            assert sorted(map(sums.asked, server.calls)) == sorted([*range(1, 11)] * 2)
            server.calls.clear()
            sums.write_sums(tmp_path / "new", range(11, 14))
            (tmp_path / "new").rename(tmp_path / "problems-2.jsonl")
            first, second, third = eventually(lambda: completed(3), "two more runs")[:3]
    assert sorted(map(sums.asked, server.calls)) == [11, 11, 12, 12, 13, 13]
    assert versions.version_numbers(open_store(corpus)) == [1, 2]
    assert versions.tags(open_store(corpus)) == {"nightly": 2}
    assert schedule.deployment["schedules"][0]["schedule"]["timezone"] == "Europe/Paris"
    assert all(run["auto_scheduled"] for run in (first, second, third))

    stages = prefect.stages(first)
    assert list(stages) == ["ingest", "verify", "generate", "diagnose", "correct", "commit"]
    assert any("10 of 10" in log["message"] for log in prefect.of_run("logs", stages["generate"]))
    for part in ("Committed v2", "| attempts | 26 |", "| model calls | 6 |", "| cost | 0.0"):
        assert part in summary(prefect, second)
    assert "Nothing changed since v2" in summary(prefect, third)


def test_runs_never_overlap_and_can_be_cancelled_retried_and_failed(prefect, tmp_path):
    store, gate = open_store(tmp_path / "corpus"), sums.Gate(12)
    sums.write_sums(tmp_path / "problems.jsonl", range(1, 21))
    with ScriptedServer(gate, key=KEY) as server:
        recipe = sums.write_recipe(tmp_path, server.url, tag="good")
        with scheduled(prefect, recipe, NEVER) as schedule:
            held = schedule.trigger()
            eventually(lambda: gate.held, "the run to be under way")
            assert schedule.end_of(schedule.trigger())["state_type"] == "CANCELLED"
            generate = prefect.stages(held)["generate"]
            (bar,) = eventually(lambda: prefect.of_run("artifacts", generate), "a progress bar")
            assert bar["type"] == "progress" and 0 < bar["data"] < 100

            prefect.post(f"flow_runs/{held['id']}/set_state", state={"type": "CANCELLING"})
            assert schedule.end_of(held)["state_type"] == "CANCELLED"
            assert prefect.stages(held)["generate"]["state_type"] == "CANCELLED"
            assert sorted(os.listdir(store.local)) == ["journal", "usage"]
            assert server.totals.in_flight == 0

            # As real servers do, this one repeats the key that it refuses.
            refusals = [error(401, f"Incorrect API key provided: {KEY}")]
            server.script = lambda call: refusals.pop() if refusals else sums.answer(call)
            retried = schedule.end_of(schedule.trigger(retry_seconds=1))
            assert retried["state_type"] == "COMPLETED"
            assert prefect.stages(retried)["generate"]["run_count"] == 2
            assert sums.value(store.local, "SELECT count(*) FROM attempts") == 40
            assert server.totals.completions <= 40 + 8

            sums.write_sums(tmp_path / "problems-2.jsonl", [99])
            few = {"few": "SELECT count(*) <= 20, count(*) AS n FROM problems"}
            sums.write_recipe(tmp_path, server.url, tag="good", checks=few)
            failed = schedule.end_of(schedule.trigger())
    assert failed["state_type"] == "FAILED" and "few (n = 21)" in failed["state"]["message"]
    assert "| few | FAILED | n = 21 |" in summary(prefect, failed)
    assert versions.version_numbers(store) == [1, 2] and versions.latest(store).number == 1
    assert versions.tags(store) == {"good": 1}


def test_with_no_server_it_starts_one_and_stops_it(tmp_path):
    sums.write_sums(tmp_path / "problems.jsonl", range(1, 4))
    log, environment = tmp_path / "log", {"PREFECT_API_URL": "", "PREFECT_HOME": str(tmp_path)}
    (tmp_path / "recipe.yaml").write_text("problems: problems.jsonl")
    command = sums.command("schedule", "recipe.yaml", "--cron", "* * * * *", "--name", "own")
    with running(command, log, environment) as process:
        await_line(process, log, "Serving")
        ui = re.search(r"UI: (http://127\.0\.0\.1:\d+)", log.read_text())[1]
        assert "<html" in httpx.get(ui, trust_env=False, follow_redirects=True, timeout=60).text
        ended = eventually(Schedule(Prefect(f"{ui}/api"), "own").ended, "a run")
        assert ended[0]["state_type"] == "COMPLETED"
        process.terminate()
        assert process.wait(60) == 0
    assert sums.value(tmp_path / "corpus", "SELECT count(*) FROM problems") == 3
    with pytest.raises(httpx.ConnectError):
        httpx.get(ui, trust_env=False)


def test_prefect_yaml_runs_on_a_work_pool(prefect, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", tmp_path)
    sums.write_sums(tmp_path / "problems.jsonl", range(1, 4))
    (tmp_path / "recipe.yaml").write_text("problems: problems.jsonl")
    paths = {"CORRIGO_RECIPE": tmp_path / "recipe.yaml", "CORRIGO_CORPUS": tmp_path / "corpus"}
    prefect.post("work_pools/", name="corrigo", type="process")
    subprocess.run(
        [BIN / "prefect", "--no-prompt", "deploy", "--all"],
        env={**os.environ, **paths},
        cwd=tmp_path,
        check=True,
        timeout=PATIENCE,
    )
    schedule = Schedule(prefect, "nightly")
    assert schedule.deployment["concurrency_options"]["collision_strategy"] == "CANCEL_NEW"
    run = schedule.trigger()
    with running([BIN / "prefect", "worker", "start", "--pool", "corrigo"], tmp_path / "log"):
        assert schedule.end_of(run)["state_type"] == "COMPLETED", (tmp_path / "log").read_text()
    assert sums.value(tmp_path / "corpus", "SELECT count(*) FROM problems") == 3
