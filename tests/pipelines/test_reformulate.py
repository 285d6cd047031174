import json

import pytest

from corrigo.storage.history.integrity import find_faults

STEPS = "First 6 * 7 = 42.\nThen 42 + 8 = 50.\nNext 50 - 5 = 45.\nLast 45 * 3 = 135."
PROBLEMS = [
    {"question": "The hard one.", "answer": "135", "solution": STEPS},
    {"question": "The easy one.", "answer": "12"},
]


def policy(request):
    """Masters four choices, half manages ten, fails a cloze, and needs two steps as a hint."""
    prompt = request.messages[-1].content
    if "easy" in prompt:
        return r"\boxed{12}"
    solves = ("D." in prompt and ("J." not in prompt or request.sample % 2)) or "= 50" in prompt
    return r"\boxed{135}" if solves else rf"\boxed{{{131 + 8 * (request.sample % 2)}}}"


@pytest.fixture
def recipe(builder):
    return {
        "problems": builder.write("p.jsonl", PROBLEMS),
        "generate": {"samples": 4},
        "reformulate": {"formats": ["hint", "cloze", "choice10", "choice4"], "samples": 4},
    }


def test_only_the_unsolved_problem_gets_a_measured_ladder(builder, recipe):
    builder.build(recipe, policy)
    rows = builder.sql("FROM variants ORDER BY rung")
    assert [(r["format"], r["pass_rate"], r["start"]) for r in rows] == [
        ("choice4", 1, False),
        ("choice10", 0.5, True),
        ("cloze", 0, False),
        ("hint", 1, False),
        ("open", 0, False),
    ]
    assert [r["chance"] for r in rows[:2]] == [0.25, 0.1]
    assert json.loads(rows[3]["evidence"])["hint"].endswith("42 + 8 = 50.")
    assert builder.value("SELECT start_rung FROM rl WHERE len(ladder) = 5") == 1
    assert builder.value("SELECT sum(samples) FROM difficulty") == 8
    assert not any(find_faults(builder.store).values())
    assert not builder.build(recipe, policy).changed and not builder.policy.requests


def test_other_formats_replace_the_ladder_and_reuse_its_samples(builder, recipe):
    builder.build(recipe, policy)
    builder.build(recipe | {"reformulate": {"formats": ["cloze"], "samples": 4}}, policy)
    assert builder.value("SELECT list(format ORDER BY rung) FROM variants") == ["cloze", "open"]
    assert builder.value("SELECT count(*) FROM attempts WHERE purpose = 'probe'") == 4
    assert not builder.policy.requests


def test_ladders_need_no_model(builder, recipe):
    builder.build({"problems": recipe["problems"], "reformulate": {}})
    assert builder.value("SELECT list(len(ladder)) FROM rl") == [4, 4]
    assert builder.value("SELECT count(pass_rate) FROM variants") == 0


def test_a_gold_that_the_teacher_contradicts_is_dropped(builder, recipe):
    def teacher(request):
        return r"\boxed{140}" if request.sample else r"\boxed{135}"

    builder.build(recipe, policy, teacher)
    assert "reach 140, not 135" in builder.value("SELECT reason FROM decisions WHERE NOT kept")
    assert builder.value("SELECT list(answer) FROM rl") == ["12"]
    assert not builder.build(recipe, policy, teacher).changed


def test_a_teacher_adds_distractors_after_the_policys_own(builder, recipe):
    def teacher(request):
        return "1. 145\n2. $125\n3. 135\nGood luck!" if request.purpose == "distractors" else "135"

    builder.build(recipe, policy, teacher)
    row = builder.sql("FROM variants WHERE format = 'choice10'")[0]
    origins = dict(zip(row["options"], json.loads(row["evidence"])["origins"], strict=True))
    assert (origins["131"], origins["145"], origins["135"]) == ("policy", "teacher", "gold")
