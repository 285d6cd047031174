import json
from pathlib import Path

import pytest

import corrigo
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.history import versions
from tests.support.looping import Rig


@pytest.fixture
def rig(builder, monkeypatch):
    return Rig(builder, monkeypatch)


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


def test_a_loop_s_rounds_keep_their_samples_through_later_builds(rig, builder):
    rig.run(2, notes=None)
    rounds = corrigo.open(builder.corpus).sql("FROM rounds")
    kept = "SELECT count(DISTINCT sampling) FROM attempts WHERE id NOT IN (FROM dropped)"
    assert builder.value(kept) == 2
    run_build(load_recipe(rig.recipe | {"notes": None, "task": {}}), builder.corpus)
    assert builder.value(kept) == 1
    assert corrigo.open(builder.corpus).sql("FROM rounds").equals(rounds)
