import pytest

from corrigo.storage.errors import UserError
from tests.support.scripted import Scores, ScriptedEngine

USUAL = "There are 6 * 7 = 42 pens in all of the boxes.\nSo the answer is 42."
ENDINGS = [USUAL.replace("There are", start) for start in ("We have", "Behold,")]


def reply(request):
    if request.purpose == "plain":
        return USUAL if request.sample == 0 else "There are 6 * 7 = 41 pens.\nSo the answer is 41."
    return ENDINGS["jars" in request.messages[-1].content]


def test_a_correction_far_less_likely_than_own_samples_is_dropped(builder, monkeypatch):
    async def score(self, request, text):
        return Scores((-4.0 if "Behold" in text else -0.6 if "We have" in text else -0.5,), 1)

    monkeypatch.setattr(ScriptedEngine, "score", score)
    rows = [
        {"question": f"How many pens are in 6 {c} of 7?", "answer": 42} for c in ("bags", "jars")
    ]
    recipe = {
        "problems": builder.write("problems.jsonl", rows),
        "generate": {"samples": 2},
        "diagnose": {"locate": ["arithmetic"]},
        "correct": {"methods": ["resample"]},
        "select": {"max_surprise": 3},
    }
    builder.build(recipe, policy=reply)
    kept = builder.sql("SELECT segments[-1].text AS text FROM sft WHERE family <> 'plain'")
    assert kept == [{"text": ENDINGS[0]}]
    assert builder.value("SELECT score FROM decisions WHERE filter = 'surprise'") == 8

    builder.build(recipe | {"select": {"max_surprise": 9}}, policy=reply)
    assert builder.value("SELECT count(*) FROM sft WHERE family <> 'plain'") == 2


def test_it_needs_a_policy(builder):
    problems = builder.write("problems.jsonl", [{"question": "What is 6 times 7?", "answer": 42}])
    with pytest.raises(UserError, match="needs a `policy`"):
        builder.build({"problems": problems, "select": {"max_surprise": 3}})
