import re

import pytest

RIGHT = "There are 6 * 7 = 42 pens in the boxes, so the answer is 42."
SLIP = "There are 6 + 7 = 13 pens in the boxes, so the answer is 13."
REPLIES = [RIGHT, "42", "So the answer is 41.", "So the answer is 41.", "Then it must be 41.", "40"]


def build(builder, replies=REPLIES, kind="math", **select):
    rows = [
        {"question": "How many pens are in 6 boxes of 7?", "answer": 42},
        {"question": "How many legs do 3 spiders have?", "answer": 24},
    ]
    recipe = {
        "problems": builder.write("problems.jsonl", rows),
        "task": {"answer_format": "free", "kind": kind},
        "generate": {"samples": len(replies)},
        "select": select,
    }
    builder.build(recipe, policy=lambda request: replies[request.sample])
    return builder.sql("FROM preferences")


def test_a_worked_right_sample_meets_each_wrong_answer_before_any_meets_it_twice(builder):
    pairs = build(builder, pairs=2)
    assert sorted(re.findall(r"\d+", pair["rejected"])[0] for pair in pairs) == ["40", "41"]
    assert {(p["method"], p["prefix"], p["chosen"], p["finished"]) for p in pairs} == {
        ("plain", "", RIGHT, True)
    }
    assert len(build(builder, pairs=9)) == 3
    assert build(builder, pairs=0) == []


@pytest.mark.parametrize("place", range(3))
def test_by_default_only_a_wrong_answer_with_no_working_gets_a_pair(builder, place):
    guess = "Based on what the question says, the boxes hold 13 pens in total."
    replies = [RIGHT, SLIP]
    replies.insert(place, guess)
    for select in ({}, {"pairs": 1}):
        pairs = build(builder, replies, **select)
        assert [(pair["chosen"], pair["rejected"]) for pair in pairs] == [(RIGHT, guess)]
    assert {pair["rejected"] for pair in build(builder, replies, pairs=2)} == {guess, SLIP}


@pytest.mark.parametrize(
    ("kind", "replies"),
    [
        ("math", [RIGHT, SLIP]),
        ("math", ["The boxes hold 42 pens when they are all counted together.", "41"]),
        ("qa", [f"{RIGHT}\nAnswer: 42", "Answer: 41"]),
    ],
)
def test_no_pair_is_made_unasked_unless_working_is_what_the_wrong_side_lacks(
    builder, kind, replies
):
    assert build(builder, replies, kind) == []
    assert {"correct", "wrong"} <= {row["verdict"] for row in builder.sql("FROM attempts")}


def test_working_counts_in_a_script_without_spaces(builder):
    right, slip = (f"一共有6个盒子，每个盒子里有7支笔，所以6*7={n}。答案是{n}。" for n in (42, 41))
    pairs = build(builder, [RIGHT, right, slip, guess := "所以一共有40支笔。"])
    assert [pair["rejected"] for pair in pairs] == [guess]
    assert len(builder.sql("FROM sft")) == 2
