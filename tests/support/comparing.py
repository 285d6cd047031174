"""Comparisons over products, in which a trained model's skill is planted by what it was fed."""

import json
import re
from zlib import crc32

import pyarrow.parquet as pq

from corrigo.pipelines.comparison.contest import compare
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.training import stages
from corrigo.synth.engines import choice
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Identity
from tests.support.building import Messages
from tests.support.looping import products_recipe
from tests.support.scripted import ScriptedEngine
from tests.support.tiny_model import tiny_model


def sums(numbers):
    return [{"question": f"What is {n} times 12?", "answer": 12 * n} for n in numbers]


class Rig:
    """`skill(job)` is the chance that the job's model solves a problem. Each errs on its own."""

    def __init__(self, builder, monkeypatch):
        self.builder, self.jobs, self.engines, self.messages = builder, [], [], Messages()
        self.base = str(tiny_model(builder.folder / "base"))
        self.skill, self._skills = lambda job: 0.5, {self.base: ("base", 0.4)}
        self.recipe = products_recipe(builder, monkeypatch) | {
            "policy": {"model": self.base},
            "notes": None,
            "correct": {"methods": ["resample"], "per_problem": 1},
            "select": {"validation": 0},
            "train": {"sft": {}},
            "evaluate": {"problems": builder.write("test.jsonl", sums(range(100, 400)))},
            "compare": {"seeds": 2},
        }
        monkeypatch.setattr(choice, "open_engine", lambda settings: self._open(settings))
        monkeypatch.setattr(
            TransformersSettings,
            "identify",
            lambda s: Identity(revision=None, fingerprint=self._skills[s.model][0]),
        )
        monkeypatch.setattr(stages, "launch", self._launch)

    def run(self, testing=True, **changes):
        recipe, corpus = load_recipe(self.recipe | changes), str(self.builder.corpus)
        return compare(recipe, corpus, self.messages, self._build, testing=testing)

    def results(self, split="test"):
        rows = self.builder.sql(f"FROM comparisons WHERE split = '{split}'")
        return {row["arm"]: row for row in rows}

    def requests(self):
        return [request for engine in self.engines for request in engine.requests]

    def _build(self, recipe):
        return run_build(recipe, self.builder.corpus)

    def _open(self, settings):
        name, skill = self._skills[settings.model]

        def reply(request):
            a, b = map(int, re.findall(r"\d+", request.messages[-1].content)[-2:])
            luck = crc32(f"{name} {a} {request.purpose} {request.sample} {request.retry}".encode())
            product = a * b + 10 * (luck % 1000 >= 1000 * skill)
            return f"There are {a} * {b} = {product}.\nSo the answer is {product}."

        self.engines.append(ScriptedEngine(reply, settings.model))
        return self.engines[-1]

    def _launch(self, job, *_):
        self.jobs.append(job)
        job.result.write_text(json.dumps({"metrics": {"steps": 1, "epochs": 1}, "history": []}))
        tiny_model(job.weights, seed=len(self.jobs))
        self._skills[str(job.weights)] = f"model {len(self.jobs)}", self.skill(job)


def has_corrections(job):
    return set(pq.read_table(job.data)["method"].to_pylist()) != {"plain"}
