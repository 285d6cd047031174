"""Notes and the loop, with a policy that multiplies wrongly unless it is told how not to."""

import json
import re
from pathlib import Path

import pytest

import corrigo
from corrigo.pipelines.recipe_files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.training import stages
from corrigo.pipelines.training.loop import Loop
from corrigo.storage import versions
from corrigo.storage.errors import UserError
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Identity
from corrigo.train.exports import FORMATS, Options, export
from tests.support.building import Messages
from tests.support.embedding import BagOfWords
from tests.support.scripted import ScriptedEngine
from tests.support.tiny_model import tiny_model

HELPFUL = "Multiply by each digit's place value separately"
TRIGGER = "When you multiply large numbers"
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


def heeding(request):
    """Right with the helpful note, wrong with any other, and otherwise right once in two."""
    prompt = request.messages[-1].content
    return solution(request, HELPFUL in prompt or ("tips" not in prompt and request.sample == 0))


def teaching(action):
    def reply(request):
        answer = re.search(r" is (\d+), not", request.messages[-1].content)[1]
        lesson = {"topic": "Equal groups", "trigger": TRIGGER, "action": action.format(answer)}
        return json.dumps(lesson)

    return reply


@pytest.fixture
def recipe(builder, monkeypatch):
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


def test_a_helpful_note_is_accepted_and_no_export_shows_it(builder, recipe, tmp_path):
    recipe |= {"correct": {"methods": ["exact_fix"]}}
    outcome = builder.build(recipe, heeding)
    (note,) = builder.sql("FROM notes")
    assert (note["status"], note["origin"]) == ("accepted", "template")
    assert (note["score_without"], note["score_with"], note["trial_problems"]) == (0.5, 1, 8)
    guided = builder.sql("SELECT problem_id, prompt FROM attempts WHERE purpose = 'guided'")
    assert len(guided) == 2 * (24 - 4) and all(HELPFUL in row["prompt"] for row in guided)
    assert not {row["problem_id"] for row in guided} & set(note["problem_ids"])
    assert builder.sql("SELECT DISTINCT samples, successes FROM difficulty") == [
        {"samples": 2, "successes": 1}
    ]
    assert builder.value("SELECT count(*) FROM sft WHERE method = 'note_guided'") == 20

    tokenizer = str(tiny_model(tmp_path / "tiny"))
    for name in FORMATS:
        out = tmp_path / name / ("rows.jsonl" if name != "hf" else "rows.csv")
        export(builder.store, outcome.manifest, name, out, Options(tokenizer=tokenizer))
        assert ("place value" in out.read_text()) == (name == "notes"), name
    from transformers import AutoTokenizer

    rows = map(json.loads, (tmp_path / "trl-sft/rows.jsonl").read_text().splitlines())
    texts = AutoTokenizer.from_pretrained(tokenizer).batch_decode([r["input_ids"] for r in rows])
    assert not any("tips" in text or "place value" in text for text in texts)

    assert not builder.build(recipe, heeding).changed and not builder.policy.requests
    builder.build(recipe | {"correct": {"methods": ["exact_fix"], "tries": 1}}, heeding)
    assert builder.value("SELECT count(*) FROM sft WHERE method = 'note_guided'") == 20


def test_a_harmful_note_is_rejected_and_stays_with_its_scores(builder, recipe):
    builder.build(recipe, heeding, teaching("Round the result up to look tidy."))
    (note,) = builder.sql("SELECT status, origin, score_without, score_with FROM notes")
    assert tuple(note.values()) == ("rejected", "teacher", 0.5, 0)
    assert not builder.value("SELECT count(*) FROM attempts WHERE purpose = 'guided'")


def test_a_note_that_holds_an_answer_is_refused_untried(builder, recipe):
    builder.build(recipe, heeding, teaching(HELPFUL + ", which gives {}."))
    (note,) = builder.sql("FROM notes")
    assert note["status"] == "refused" and "holds the answer" in note["reason"]
    assert not any("tips" in request.messages[-1].content for request in builder.policy.requests)


def test_a_near_duplicate_must_beat_its_rival(builder, recipe):
    def policy(request):
        prompt = request.messages[-1].content
        return solution(request, "twice" in prompt or (HELPFUL in prompt and request.sample == 0))

    for seed, ending in enumerate([".", " please.", " twice."]):
        generate, teacher = {"samples": 2, "seed": seed}, teaching(HELPFUL + ending)
        recipe |= {"generate": generate, "teacher": {"revision": str(seed)}}
        builder.build(recipe, policy, teacher)
    notes = {n["action"].removeprefix(HELPFUL): n for n in builder.sql("FROM notes")}
    assert {key: note["status"] for key, note in notes.items()} == {
        ".": "replaced",
        " please.": "rejected",
        " twice.": "accepted",
    }
    assert notes[" twice."]["rival_id"] == notes[" please."]["rival_id"] == notes["."]["id"]


@pytest.mark.parametrize("opening", ["Using the tips: ", HELPFUL + ". ", "2 + 2 = 5.\n"])
def test_a_guided_success_must_stand_alone_and_pass_the_gates(builder, recipe, opening):
    builder.build(recipe, lambda r: opening * (HELPFUL in r.messages[-1].content) + heeding(r))
    assert not builder.value("SELECT count(*) FROM corrections")
    gate = builder.value("SELECT DISTINCT filter FROM decisions WHERE stage = 'guide'")
    assert gate == ("equations" if "=" in opening else "guidance")


def test_notes_need_diagnoses(builder, recipe):
    with pytest.raises(UserError, match="diagnose"):
        builder.build(recipe | {"diagnose": None}, heeding)


class Rig:
    """Loops whose every checkpoint is right on `skill[round]` of four samples."""

    def __init__(self, builder, recipe, monkeypatch, tmp_path):
        self.builder, self.skill, self.jobs, self.built = builder, [1, 2, 3, 3, 3], [], []
        self.base = str(tiny_model(tmp_path / "base"))
        tests = [{"question": f"What is {n} times 12?", "answer": 12 * n} for n in range(3, 9)]
        self.recipe = recipe | {
            "policy": {"model": self.base},
            "generate": {"samples": 4},
            "evaluate": {"problems": builder.write("test.jsonl", tests), "branching": 0},
            "notes": {"proposals": 1, "min_similarity": -1},
        }
        monkeypatch.setattr(TransformersSettings, "open", lambda settings: self._open(settings))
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
        job.result.write_text(json.dumps({"metrics": {}, "history": []}))
        tiny_model(job.weights, seed=len(self.jobs))


@pytest.fixture
def rig(builder, recipe, monkeypatch, tmp_path):
    return Rig(builder, recipe, monkeypatch, tmp_path)


def test_a_loop_tapers_resumes_and_stops_when_nothing_improves(rig, builder):
    changes = {"train": {"sft": {}}, "loop": {"patience": 1}}
    assert rig.run(1, **changes).stopped is None
    looped = rig.run(5, **changes)
    assert "no round has beaten round 2" in looped.stopped
    assert looped.best.checkpoint == str(rig.jobs[1].weights)
    assert [recipe.notes.share for recipe in rig.built] == [1, 0.5, 0.25]
    chain = [rig.base, *(str(job.weights) for job in rig.jobs[:2])]
    assert [r.policy.model for r in rig.built] == [job.model for job in rig.jobs] == chain
    assert all(Path(model).is_dir() for model in chain)
    rounds = corrigo.open(builder.corpus).sql("FROM rounds").to_dicts()
    assert [(r["round"], r["version"], r["pass_rate"]) for r in rounds] == [
        (0, "v1", 0.25), (1, "v1", 0.5), (2, "v2", 0.75), (3, "v3", 0.75),
    ]  # fmt: skip
    assert [sum(c["before"] - c["after"] for c in r["shrank"]) for r in rounds[1:3]] == [0.25, 0.25]
    assert rounds[3]["shrank"] is None


def test_a_loop_with_no_training_improves_the_notes(rig, builder):
    rig.skill[0] = 0
    looped = rig.run(2)
    assert not rig.jobs and versions.version_numbers(builder.store) == [1, 2]
    rounds = corrigo.open(builder.corpus).sql("SELECT pass_rate, gained, lost FROM rounds")
    assert rounds.rows() == [(0, None, None), (1, 6, 0), (1, 0, 0)]
    assert (looped.best.round, looped.best.checkpoint) == (1, None)


def test_a_loop_s_budget_covers_all_its_rounds_and_can_be_raised(rig):
    first = json.loads(rig.run(1).rounds[1].metrics)["build_tokens"]
    looped = rig.run(2, budget={"tokens": first + 100})
    assert "round 2 ran out of budget" in looped.stopped and len(looped.rounds) == 2
    assert rig.built[-1].budget.tokens == 100
    assert len(rig.run(2).rounds) == 3
