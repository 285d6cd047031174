"""The driver's accounts, with workers that are threads. tests/integration has real Ray."""

import pickle
from concurrent import futures
from dataclasses import replace
from functools import partial

import pytest

from corrigo.pipelines.distributed.driver import Lost, brief, spread
from corrigo.pipelines.distributed.worker import Worker
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import checked_build, run_build, run_stages
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.stores.store import open_store
from tests.support import sums
from tests.support.server import ScriptedServer


class Threads:
    """The results of the first `losses` jobs never arrive."""

    def __init__(self, build, count, losses):
        self.free = [Worker(pickle.loads(pickle.dumps(brief(build)))) for _ in range(count)]
        self.count, self.losses, self.busy, self.jobs = count, losses, {}, []
        self.pool = futures.ThreadPoolExecutor(count)

    def size(self):
        return self.count

    def idle(self):
        return bool(self.free)

    def start(self, job):
        worker = self.free.pop()
        self.jobs.append(job)
        self.busy[self.pool.submit(worker.run, pickle.loads(pickle.dumps(job)))] = worker, job

    def wait(self):
        call = next(futures.as_completed(self.busy))
        worker, job = self.busy.pop(call)
        self.free.append(worker)
        is_lost = any(job is early for early in self.jobs[: self.losses])
        return {job.name: Lost("It was killed.") if is_lost else call.result()}

    def status(self):
        return {job.name: worker.status() for worker, job in self.busy.values()}

    def stop(self):
        for worker, _ in self.busy.values():
            worker.stop()
        futures.wait(self.busy)


@pytest.fixture
def server(tmp_path):
    sums.write_sums(tmp_path / "problems.jsonl", range(1, 13))
    with ScriptedServer(sums.answer) as running:
        yield running


def build(folder, server, *, losses=0, **sections):
    sections = {"generate": {"samples": 2, "max_tokens": 20}, "ray": {"shard_size": 4}, **sections}
    recipe = load_recipe(sums.write_recipe(folder, server.url, **sections))
    with checked_build(recipe, folder / "corpus") as started:
        workers = Threads(started, 3, losses)
        started.spread = partial(spread, started, workers)
        return run_stages(started), workers.jobs


def tokens(server):
    return server.totals.prompt_tokens + server.totals.completion_tokens


def test_lost_jobs_change_neither_the_rows_nor_the_bill(server, tmp_path):
    price = {"price": {"prompt": 1e6, "completion": 1e6}, "requests_per_minute": 1e6}
    outcome, jobs = build(tmp_path, server, losses=2, policy=price, **sums.STAGES)
    assert outcome.usage["calls"] == server.totals.completions == 24
    assert outcome.usage["cost"] == pytest.approx(tokens(server))
    assert outcome.usage["reused_calls"] == 16
    assert [job.rate_share for job in jobs[:5]] == [1 / 3] * 5
    assert len(open_store(tmp_path / "corpus").list("usage")) == 1
    run_build(load_recipe(tmp_path / "recipe.yaml"), tmp_path / "local")
    assert sums.rows(tmp_path / "corpus") == sums.rows(tmp_path / "local")


def test_a_shard_that_kills_every_worker_ends_the_build(server, tmp_path):
    with pytest.raises(CorrigoError, match="3 workers died on shard"):
        build(tmp_path, server, losses=99)
    assert sorted(path.name for path in (tmp_path / "corpus").iterdir()) == ["journal", "usage"]
    build(tmp_path, server)
    assert sums.value(tmp_path / "corpus", "SELECT sum(calls) FROM usage") == 24


@pytest.mark.parametrize("budget", [{"tokens": 600}, {"cost": 600}])
def test_the_workers_spend_one_budget_between_them(server, tmp_path, budget):
    price = {"price": {"prompt": 1e6, "completion": 1e6}}
    outcome, _ = build(tmp_path, server, losses=1, budget=budget, policy=price)
    assert "budget of 600" in outcome.stopped
    assert 500 < tokens(server) <= 600


def test_a_shard_whose_part_was_too_small_gets_what_the_others_left(server, tmp_path):
    # The first shard has 11 of the 12 problems, and half of the budget.
    outcome, jobs = build(tmp_path, server, budget={"tokens": 1200}, ray={"shard_size": 11})
    assert [job.name for job in jobs] == ["generate-1", "generate-2", "generate-1"]
    assert outcome.stopped is None and outcome.manifest.counts["attempts"] == 24
    assert 600 < tokens(server) <= 1200


def test_a_worker_refuses_another_folder_release_or_model(server, tmp_path):
    recipe = load_recipe(sums.write_recipe(tmp_path, server.url))
    with checked_build(recipe, tmp_path / "corpus") as started:
        briefing = brief(started)
        other = {"policy": replace(briefing.identities["policy"], fingerprint="other")}
        for change, message in [
            ({"corpus": str(tmp_path / "elsewhere")}, "cannot see"),
            ({"release": "0.0.1"}, "Install the same"),
            ({"identities": other}, "other weights"),
        ]:
            with pytest.raises(UserError, match=message):
                Worker(replace(briefing, **change))
