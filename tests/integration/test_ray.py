"""Builds on a Ray head and a second node, each a `ray start` of its own."""

import itertools
import os
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.stores.store import open_store
from tests.integration.test_schedule import NEVER, scheduled
from tests.support import fake_vllm, sums
from tests.support.server import ScriptedServer, error
from tests.support.services import PATIENCE, eventually, free_ports, kill_family, ray_node, running

pytest.importorskip("prefect_ray", reason="Ray needs the `ray` extra: pip install '.[ray]'")
PROBLEMS, CALLS, SLOTS = 60, 120, 8


@contextmanager
def two_nodes():
    """Each has one core and, as far as Ray knows, one GPU."""
    address, flags = f"127.0.0.1:{free_ports(1)[0]}", ("--num-cpus=1", "--num-gpus=1")
    with ExitStack() as stack:
        # Ray's sockets lie in this folder, so its path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        head = stack.enter_context(ray_node(folder, address, *flags, head=True))
        yield address, [head, stack.enter_context(ray_node(folder, address, *flags))]


@pytest.fixture(scope="module")
def cluster(prefect):
    with two_nodes() as started:
        yield started


@pytest.fixture(scope="module")
def local_rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    with ScriptedServer(sums.answer) as server:
        run_build(load_recipe(recipe(folder, server.url, None)), folder / "corpus")
    return sums.rows(folder / "corpus")


def recipe(folder, url, address, **sections):
    # The source's name is in the rows, so every build reads one file.
    problems = folder.parent / "sums.jsonl"
    sums.write_sums(problems, range(1, PROBLEMS + 1))
    ray = {"address": address, "shard_size": 15, **sections.pop("ray", {})}
    sections = {"problems": str(problems), "runner": "ray", "ray": ray, **sums.STAGES, **sections}
    return sums.write_recipe(folder, url, **sections)


def workers_on(node):
    family = psutil.Process(node.pid).children(recursive=True)
    return [process for process in family if process.name().startswith("ray::Actor")]


def test_a_killed_worker_loses_nothing(cluster, local_rows, prefect, tmp_path):
    (address, nodes), corpus, gate = cluster, tmp_path / "corpus", sums.Gate(0)
    with ScriptedServer(gate) as server:
        build = sums.command("build", recipe(tmp_path, server.url, address), "--corpus", corpus)
        with running(build, tmp_path / "log") as process:
            eventually(lambda: server.totals.in_flight == 2 * SLOTS, "both workers")
            gate.left = 20
            eventually(lambda: server.totals.requests == 20 + 2 * SLOTS, "some replies")
            eventually(lambda: journaled(corpus) == 20, "the journal to have them")
            (victim,) = workers_on(nodes[1])
            victim.kill()
            eventually(lambda: server.totals.in_flight <= SLOTS, "its calls to be dropped")
            gate.open()
            assert process.wait(PATIENCE) == 0, (tmp_path / "log").read_text()
    assert "A worker died" in (tmp_path / "log").read_text()
    assert sums.rows(corpus) == local_rows
    assert server.totals.completions == CALLS == sums.value(corpus, "SELECT sum(calls) FROM usage")
    assert not any(map(workers_on, nodes)) and not (corpus / "work").exists()

    def states():
        tasks = [t for t in prefect.all("task_runs") if t["name"].startswith("generate-")]
        return sorted(task["state_type"] for task in tasks)

    eventually(lambda: states() == ["COMPLETED"] * 4 + ["CRASHED"], "the tasks' states", 60)


def journaled(corpus):
    store = open_store(corpus)
    return sum(store.read(file.path).count(b"\n") for file in store.list("journal"))


def test_an_interrupted_build_resumes_with_another_number_of_workers(cluster, local_rows, tmp_path):
    (address, nodes), corpus, gate = cluster, tmp_path / "corpus", sums.Gate(50)
    with ScriptedServer(gate) as server:
        build = ("build", recipe(tmp_path, server.url, address), "--corpus", corpus)
        with running(sums.command(*build), tmp_path / "log") as process:
            eventually(lambda: journaled(corpus) == 50, "some replies")
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 1
        assert "resume" in (tmp_path / "log").read_text()
        assert sorted(os.listdir(corpus)) == ["journal", "usage"]
        eventually(lambda: not any(map(workers_on, nodes)), "the workers to end", 30)
        gate.open()
        assert "50 calls reused" in sums.run(
            *build, "--set=ray.workers=1", "--set=ray.shard_size=7"
        )
    assert sums.rows(corpus) == local_rows
    assert server.totals.completions == CALLS == sums.value(corpus, "SELECT sum(calls) FROM usage")


def test_cancelling_a_scheduled_run_stops_its_workers(cluster, prefect, tmp_path):
    (address, nodes), gate = cluster, sums.Gate(5)
    with (
        ScriptedServer(gate) as server,
        scheduled(prefect, recipe(tmp_path, server.url, address), NEVER) as schedule,
    ):
        run = schedule.trigger()
        eventually(lambda: journaled(tmp_path / "corpus") == 5, "some replies")
        prefect.post(f"flow_runs/{run['id']}/set_state", state={"type": "CANCELLING"})
        assert schedule.end_of(run)["state_type"] == "CANCELLED"
        eventually(lambda: not any(map(workers_on, nodes)), "the workers to end", 30)
    assert sorted(os.listdir(tmp_path / "corpus")) == ["journal", "usage"]


def test_the_rate_limit_and_the_budget_hold_for_the_whole_cluster(cluster, tmp_path):
    limits = {"policy": {"requests_per_minute": 480}, "budget": {"tokens": 3000}}
    with ScriptedServer(sums.answer) as server:
        generate = {"samples": 2, "max_tokens": 20}
        file = recipe(tmp_path, server.url, cluster[0], generate=generate, **limits)
        assert "Stopped early" in sums.run("build", file, "--corpus", tmp_path / "corpus")
    assert 2800 < server.totals.prompt_tokens + server.totals.completion_tokens <= 3000
    times = [call.arrived for call in server.calls]
    assert max(sum(start <= t < start + 4 for t in times) for start in times) <= 4 * 8 + 4


def test_a_workers_fault_is_the_builds_one_message(cluster, tmp_path):
    with ScriptedServer(lambda call: error(401, "no such key")) as server:
        file = recipe(tmp_path, server.url, cluster[0])
        assert "OPENAI_API_KEY" in sums.run("build", file, "--corpus", tmp_path / "c", status=2)
        greedy = sums.run("build", file, "--corpus", tmp_path / "c", "--set=ray.gpus=2", status=2)
        assert "No node" in greedy
    assert not (tmp_path / "c").exists()


def test_a_lost_node_is_done_without_on_s3(on_s3, local_rows, prefect, tmp_path):
    gate = sums.Gate(0)
    with two_nodes() as (address, nodes), ScriptedServer(gate) as server:
        build = sums.command("build", recipe(tmp_path, server.url, address), "--corpus", on_s3)
        with running(build, tmp_path / "log") as process:
            eventually(lambda: server.totals.in_flight == 2 * SLOTS, "both workers")
            gate.left = 20
            eventually(lambda: journaled(on_s3) == 20, "the journal to be sent")
            kill_family(nodes[1])
            eventually(lambda: server.totals.in_flight <= SLOTS, "its calls to be dropped")
            gate.open()
            assert process.wait(PATIENCE) == 0, (tmp_path / "log").read_text()
    assert sums.rows(on_s3) == local_rows and server.totals.completions == CALLS


def test_a_worker_starts_vllm_once_on_its_own_gpu(prefect, tmp_path, monkeypatch):
    starts = fake_vllm.install(tmp_path, monkeypatch)
    (tmp_path / "slow").mkdir()
    for file in ("config.json", "model.safetensors"):
        (tmp_path / "slow" / file).write_text("{}")
    policy = {"engine": "vllm", "model": "./slow", "concurrency": 4}
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        ray_node(Path(folder), address, "--num-cpus=2", "--num-gpus=2", head=True),
    ):
        file = recipe(tmp_path, None, address, policy=policy, ray={"shard_size": 5})
        said = sums.run("build", file, "--corpus", tmp_path / "corpus")
    assert "workers: 2 (each with cpus: 1, gpus: 1)" in said
    assert sorted(start["gpus"] for start in starts()) == ["0", "1"]
    assert not any(map(fake_vllm.running, starts()))
    assert sums.value(tmp_path / "corpus", "SELECT count(*) FROM attempts") == CALLS


def test_with_no_address_the_cluster_stays_on_loopback_and_ends_with_the_build(
    local_rows, tmp_path, monkeypatch
):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_worker_niceness", "0")
    gate = sums.Gate(0)
    with ScriptedServer(gate) as server:
        build = sums.command("build", recipe(tmp_path, server.url, None))
        with running(build, tmp_path / "log", {"PREFECT_API_URL": ""}) as process:
            eventually(lambda: gate.held or process.poll() is not None, "a worker")
            family = psutil.Process(process.pid).children(recursive=True)
            sockets = itertools.chain(*(member.net_connections("tcp") for member in family))
            hosts = {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"}
            assert hosts == {"127.0.0.1"}
            assert not any("dashboard.py" in " ".join(member.cmdline()) for member in family)
            gate.open()
            assert process.wait(PATIENCE) == 0, (tmp_path / "log").read_text()
    assert sums.rows(tmp_path / "corpus") == local_rows
    eventually(lambda: not fake_vllm.running({"pids": [m.pid for m in family]}), "Ray to end", 30)
