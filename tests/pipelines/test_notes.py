import json
import re

import pytest

from corrigo.storage.errors import UserError
from corrigo.train.exports import FORMATS, Options, export
from tests.support.looping import HELPFUL, products_recipe, solution
from tests.support.tiny_model import tiny_model

TRIGGER = "When you multiply large numbers"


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
    return products_recipe(builder, monkeypatch)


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
    for name in sorted(set(FORMATS) - {"harbor"}):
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


@pytest.mark.parametrize(("concurrency", "together"), [(16, False), (32, True)])
def test_small_trials_are_sampled_together_and_judged_in_turn(
    builder, recipe, concurrency, together
):
    def policy(request):
        slips_in_a_sum = request.sample == 1 and "Bo " in request.messages[-1].content
        if slips_in_a_sum and "tips" not in request.messages[-1].content:
            return "There are 20 + 30 = 60.\nSo the answer is 60."
        return heeding(request)

    recipe |= {"notes": {"proposals": 2, "share": 0}, "policy": {"concurrency": concurrency}}
    builder.build(recipe, policy)
    rows = builder.sql("SELECT score_without, score_with, status FROM notes ORDER BY status")
    assert [tuple(row.values()) for row in rows] == [(0.5, 1, "accepted"), (1, 1, "rejected")]
    prompts = [request.messages[-1].content for request in builder.policy.requests]
    assert any("small parts" in p and HELPFUL not in p for p in prompts) == together


@pytest.mark.parametrize("opening", ["Using the tips: ", HELPFUL + ". ", "2 + 2 = 5.\n"])
def test_a_guided_success_must_stand_alone_and_pass_the_gates(builder, recipe, opening):
    builder.build(recipe, lambda r: opening * (HELPFUL in r.messages[-1].content) + heeding(r))
    assert not builder.value("SELECT count(*) FROM corrections")
    gate = builder.value("SELECT DISTINCT filter FROM decisions WHERE stage = 'guide'")
    assert gate == ("equations" if "=" in opening else "guidance")


def test_notes_need_diagnoses(builder, recipe):
    with pytest.raises(UserError, match="diagnose"):
        builder.build(recipe | {"diagnose": None}, heeding)
