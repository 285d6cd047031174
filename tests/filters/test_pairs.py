import re

RIGHT = "There are 6 * 7 = 42 pens in the boxes, so the answer is 42."
REPLIES = [RIGHT, "42", "So the answer is 41.", "So the answer is 41.", "Then it must be 41.", "40"]


def build(builder, **select):
    rows = [
        {"question": "How many pens are in 6 boxes of 7?", "answer": 42},
        {"question": "How many legs do 3 spiders have?", "answer": 24},
    ]
    recipe = {
        "problems": builder.write("problems.jsonl", rows),
        "task": {"answer_format": "free"},
        "generate": {"samples": len(REPLIES)},
        "select": select or None,
    }
    builder.build(recipe, policy=lambda request: REPLIES[request.sample])
    return builder.sql("FROM preferences")


def test_a_worked_right_sample_meets_each_wrong_answer_before_any_meets_it_twice(builder):
    pairs = build(builder, pairs=2)
    assert sorted(re.findall(r"\d+", pair["rejected"])[0] for pair in pairs) == ["40", "41"]
    assert {(p["method"], p["prefix"], p["chosen"], p["finished"]) for p in pairs} == {
        ("plain", "", RIGHT, True)
    }
    assert len(build(builder, pairs=9)) == 3
    assert build(builder) == []
    assert build(builder, pairs=0) == []
