"""A correction's later tries start while an earlier one waits, where that costs only time."""

import asyncio
import time

import pytest

from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import checked_build, run_build
from corrigo.synth.corrections import early_tries
from corrigo.synth.corrections.early_tries import EarlyTries
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.server.settings import OpenAISettings
from corrigo.synth.engines.vllm.settings import VllmSettings
from tests.support import sums
from tests.support.server import ScriptedServer

TRIES = 4
STAGES = {
    "policy": {"concurrency": 64},
    "generate": {"samples": 1},
    "diagnose": {"locate": ["arithmetic"]},
    "correct": {"methods": ["resample"], "tries": TRIES},
}


class Retries:
    """The sample is wrong, and so is the first retry, which waits for `others` to arrive."""

    def __init__(self, others):
        self.others, self.retries = others, 0

    async def __call__(self, call):
        if not sums.asked(call):
            return "Yes."
        if not call.prefix:
            return "We start from 100.\n100 + 7 = 108.\nThe answer is \\boxed{108}."
        self.retries += 1
        number, until = self.retries, time.monotonic() + 60
        while number == 1 and self.retries <= self.others and time.monotonic() < until:
            await asyncio.sleep(0.02)
        if number > 2:
            await asyncio.Event().wait()
        total = 109 if number == 1 else 107
        return f"100 + 7 = {total}.\nThe answer is \\boxed{{{total}}}."


@pytest.fixture(autouse=True)
def impatient(tmp_path, monkeypatch):
    monkeypatch.setattr(early_tries, "_PATIENCE", 0.05)
    sums.write_sums(tmp_path / "problems.jsonl", [100])


def recipe_for(folder, server, **sections):
    policy = STAGES["policy"] | {"continuation": "chat"} | sections.get("policy", {})
    return load_recipe(
        sums.write_recipe(folder, server.url, **STAGES | sections | {"policy": policy})
    )


def test_early_tries_change_no_row_and_those_not_needed_are_dropped(tmp_path, monkeypatch):
    with ScriptedServer(in_turn := Retries(others=0)) as server:
        run_build(recipe_for(tmp_path, server), tmp_path / "in turn")
    monkeypatch.setattr(OpenAISettings, "runs_here", True)
    with ScriptedServer(early := Retries(others=TRIES - 1)) as server:
        run_build(recipe_for(tmp_path, server), tmp_path / "early")
    assert (in_turn.retries, early.retries) == (2, TRIES)
    made, expected = (sums.rows(tmp_path / corpus) for corpus in ("early", "in turn"))
    assert made == expected and len(made["corrections"]) == 1


@pytest.mark.parametrize(
    ("sections", "starts_early"),
    [
        ({}, True),
        ({"policy": {"price": {"completion": 1}}}, False),
        ({"budget": {"tokens": 10**9}}, False),
        ({"task": {"functions": "os.path:basename"}}, False),
    ],
)
def test_nothing_starts_early_where_a_call_costs_more_than_time(
    tmp_path, monkeypatch, sections, starts_early
):
    async def has_room(build):
        async with build.kit("correct") as kit:
            return kit.has_room is not None and kit.has_room()

    monkeypatch.setattr(OpenAISettings, "runs_here", True)
    with (
        ScriptedServer(sums.answer) as server,
        checked_build(recipe_for(tmp_path, server, **sections), tmp_path / "corpus") as build,
    ):
        assert build.loop.run(has_room(build)) is starts_early


def test_only_models_that_corrigo_runs_are_free():
    served = OpenAISettings(model="m", base_url="http://127.0.0.1:1/v1")
    models = TransformersSettings(model="m"), VllmSettings(model="m"), served
    assert [model.is_free for model in models] == [True, True, False]


async def test_no_try_starts_early_while_the_engine_is_busy():
    started, looks = [], []

    def has_room():
        looks.append(len(started))
        return False

    async def one_try():
        started.append(True)
        while len(looks) < 3:
            await asyncio.sleep(0.01)
        return "done"

    async with EarlyTries([one_try] * 3, has_room) as early:
        assert await early.result(0) == "done"
    assert len(started) == 1
