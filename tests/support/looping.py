"""Loops over products, with a policy that multiplies wrongly unless it is told how not to."""

import json
import re

from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.training import stages
from corrigo.pipelines.training.loop import Loop
from corrigo.synth.engines import choice
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Identity
from tests.support.building import Messages
from tests.support.embedding import BagOfWords
from tests.support.scripted import ScriptedEngine
from tests.support.tiny_model import tiny_model

HELPFUL = "Multiply by each digit's place value separately"
STORIES = [
    f"{who} {verb} {{}} {things} of {{}} {items} each. How many {items} is that?"
    for who, verb in [("Ann", "packs"), ("Bo", "sells"), ("Cy", "counts"), ("Di", "orders")]
    for things, items in [
        ("boxes", "pens"),
        ("trays", "eggs"),
        ("bags", "nails"),
        ("rows", "seeds"),
        ("tins", "nuts"),
        ("jars", "beads"),
    ]
]


def solution(request, right):
    a, b = map(int, re.findall(r"\d+", request.messages[-1].content)[-2:])
    product = a * b + 10 * (not right)
    return f"There are {a} * {b} = {product}.\nSo the answer is {product}."


def products_recipe(builder, monkeypatch):
    BagOfWords(monkeypatch)
    rows = [
        {"question": story.format(13 + n, 41 + n), "answer": (13 + n) * (41 + n)}
        for n, story in enumerate(STORIES)
    ]
    return {
        "problems": builder.write("problems.jsonl", rows),
        "task": {"answer_format": "free"},
        "generate": {"samples": 2},
        "diagnose": {"locate": ["arithmetic"]},
        "notes": {"proposals": 1},
    }


class Rig:
    """Loops whose every checkpoint is right on `skill[round]` of four samples."""

    def __init__(self, builder, monkeypatch):
        self.builder, self.skill, self.jobs, self.built = builder, [1, 2, 3, 3, 3], [], []
        self.base = str(tiny_model(builder.folder / "base"))
        tests = [{"question": f"What is {n} times 12?", "answer": 12 * n} for n in range(3, 9)]
        self.recipe = products_recipe(builder, monkeypatch) | {
            "policy": {"model": self.base},
            "generate": {"samples": 4},
            "evaluate": {"problems": builder.write("test.jsonl", tests), "branching": 0},
            "notes": {"proposals": 1, "min_similarity": -1},
        }
        monkeypatch.setattr(choice, "open_engine", lambda settings: self._open(settings))
        monkeypatch.setattr(
            TransformersSettings,
            "identify",
            lambda s: Identity(revision=s.model, fingerprint=s.model),
        )
        monkeypatch.setattr(stages, "launch", self._launch)

    def run(self, rounds, **changes):
        def build(recipe):
            self.built.append(recipe)
            return run_build(recipe, self.builder.corpus)

        recipe, corpus = load_recipe(self.recipe | changes), str(self.builder.corpus)
        return Loop(recipe=recipe, corpus=corpus, progress=Messages(), build=build).run(rounds)

    def _open(self, settings):
        trained = [self.base, *(str(job.weights) for job in self.jobs)].index(settings.model)
        return ScriptedEngine(
            lambda r: solution(
                r, HELPFUL in r.messages[-1].content or r.sample < self.skill[trained]
            ),
            settings.model,
        )

    def _launch(self, job, *_):
        self.jobs.append(job)
        job.result.write_text(json.dumps({"metrics": {"steps": 1}, "history": []}))
        tiny_model(job.weights, seed=len(self.jobs))
