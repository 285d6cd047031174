"""Later stages start on finished problems while one problem holds up its own stage."""

import asyncio
import json
import threading
import time
from collections import Counter

import pytest

import corrigo
from corrigo.pipelines import ahead
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.errors import UserError
from tests.support import sums
from tests.support.server import ScriptedServer, error

SLOW, REFUSED = 100, 104
STAGES = {
    "generate": {"samples": 2, "adaptive": {}},
    "diagnose": {"locate": ["rollout"], "rollouts": 2, "inject": {}},
    "correct": {"tries": 1, "rollouts": 2},
    "reformulate": {"formats": ["choice4"], "samples": 1, "max_pass_rate": 0.5},
}
USAGE = "FROM usage ORDER BY stage"


class Straggler:
    """Holds the calls about one problem until there has been a call of each wanted sort."""

    def __init__(self, *wanted, seconds=60):
        self.wanted, self.seconds, self.overtaken = set(wanted), seconds, set()
        self._until = None

    async def __call__(self, call):
        self._until = self._until or time.monotonic() + self.seconds
        if sums.asked(call) == REFUSED and call.prefix:
            return error(400, "Not this one.")
        if self._holds():
            self.overtaken.add("prefix" if call.prefix else "ladder" if "B" in call.prompt else "")
        while sums.asked(call) == SLOW and self._holds():
            await asyncio.sleep(0.02)
        return sums.answer(call)

    def _holds(self):
        return not self.wanted <= self.overtaken and time.monotonic() < self._until


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr(ahead, "_PATIENCE", 0)
    monkeypatch.setattr(ahead, "_REST_FACTOR", 0)
    sums.write_sums(tmp_path / "problems.jsonl", range(SLOW, SLOW + 8))

    def run(corpus, script, **sections):
        """The bodies of the calls that it made."""
        with ScriptedServer(script) as server:
            recipe = sums.write_recipe(tmp_path, server.url, **STAGES | sections)
            run_build(load_recipe(recipe), tmp_path / corpus)
        return Counter(json.dumps(call.body) for call in server.calls if sums.asked(call))

    return run


def test_work_goes_ahead_and_changes_no_call_and_no_row(build, tmp_path, monkeypatch):
    asked = build("ahead", straggler := Straggler("prefix", "ladder"))
    assert {"prefix", "ladder"} <= straggler.overtaken
    monkeypatch.setattr(ahead, "_PATIENCE", float("inf"))
    assert build("in turn", Straggler()) == asked
    made, expected = (sums.rows(tmp_path / corpus) for corpus in ("ahead", "in turn"))
    assert made == expected and made["corrections"] and made["failures"]
    used, expected = (corrigo.open(tmp_path / name).sql(USAGE) for name in ("ahead", "in turn"))
    assert used["stage", "calls"].equals(expected["stage", "calls"])
    assert used["reused_calls"].sum() <= expected["reused_calls"].sum()
    assert used["completion_tokens"].sum() <= expected["completion_tokens"].sum()


@pytest.mark.parametrize(
    "sections",
    [
        {"budget": {"tokens": 10**9}},
        {"diagnose": {"locate": ["rollout"], "rollouts": 1, "calibrate": 2}},
    ],
)
def test_nothing_goes_ahead_that_may_depend_on_the_other_problems(build, monkeypatch, sections):
    looks = []
    monkeypatch.setattr(ahead.Ahead, "_look", lambda _, plan, *__: looks.append(plan))
    only = {"generate": {"samples": 2}, "reformulate": None, "limit": 2}
    build("corpus", Straggler("never", seconds=0.5), **sections | only)
    assert not looks


def test_a_build_that_fails_stops_the_work_ahead_and_keeps_what_it_paid_for(build):
    paid, holding = set(), Straggler("prefix")
    stages = {"generate": {"samples": 2}, "correct": None, "reformulate": None, "limit": 3}

    async def script(call):
        reply = await holding(call)
        if sums.asked(call) == SLOW:
            await asyncio.sleep(0.5)
            return error(401, "The key has expired.")
        paid.add(json.dumps(call.body))
        return reply

    with pytest.raises(UserError, match="key"):
        build("corpus", script, **stages)
    assert not any(thread.name == "corrigo-calls" for thread in threading.enumerate())
    again = build("corpus", Straggler(), **stages)
    assert any('"assistant"' in body for body in paid - again.keys())
