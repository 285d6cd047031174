from collections import Counter

import pytest

from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.storage.errors import UserError
from corrigo.synth.tasks.options import options_in
from tests.pipelines.stages.importing.test_layouts import entry

Q = "Which is a square?"
OPTIONS = ["12", "25", "30", "49"]


def unordered(question=Q, **more):
    wrong = {f"Incorrect Answer {n}": text for n, text in enumerate(("12", "30", "50"), 1)}
    return {"Question": question, "Correct Answer": "25", **wrong, **more}


@pytest.mark.parametrize(
    "gold", ["BD", "B D", "B,D", "B and D", "(B)(D)", "B、D", ["B", "D"], [1, 3], ["25", "49"]]
)
def test_several_right_options_are_one_gold(gold):
    assert entry({"question": Q, "options": OPTIONS, "answer": gold}).answer == "B, D"


@pytest.mark.parametrize("gold", ["(B) 25", "Option B", "25.00", "B: 25", r"\frac{50}{2}"])
def test_a_gold_in_another_dress_finds_its_option(gold):
    assert entry({"question": Q, "options": OPTIONS, "answer": gold}).answer == "B"


@pytest.mark.parametrize("gold", ["BE", "BB", "(B) 30", "26"])
def test_a_gold_that_is_no_option_is_refused(gold):
    with pytest.raises(Unusable, match="not one of the 4 options"):
        entry({"question": Q, "options": OPTIONS, "answer": gold})


@pytest.mark.parametrize("names", ["option1 option2 option3 option4", "opa opb opc opd"])
def test_options_may_stand_in_numbered_columns(names):
    found = entry({"question": Q, **dict(zip(names.split(), OPTIONS, strict=True)), "answer": "B"})
    assert list(options_in(found.question).values()) == OPTIONS


@pytest.mark.parametrize(
    "row",
    [
        unordered(),
        {"question": Q, "correct_answer": "25", "incorrect_answers": ["12", "30", "50"]},
        {"question": Q, "answer": 25, "distractor1": 12, "distractor2": 30, "distractor3": 50},
    ],
)
def test_a_right_answer_and_wrong_ones_become_options(row):
    found = entry(row)
    options = options_in(found.question)
    assert sorted(options.values()) == ["12", "25", "30", "50"] and options[found.answer] == "25"
    assert found == entry(unordered())


def test_the_right_answer_has_no_favourite_place():
    places = Counter(entry(unordered(f"{Q} ({n})")).answer for n in range(200))
    assert sorted(places) == ["A", "B", "C", "D"] and min(places.values()) > 30


@pytest.mark.parametrize(
    "row",
    [
        {"question": Q, "answer": "25", "wrong_answers": ["12", "30"]},
        unordered(f"{Q} (A) 50 (B) 30 (C) 25 (D) 12"),
    ],
)
def test_no_options_are_added_from_mistakes_or_to_a_question_that_has_them(row):
    assert entry(row)[:2] == (next(iter(row.values())), "25")


def test_an_attempt_s_letter_is_never_read_against_an_order_that_it_did_not_see(builder):
    problems = builder.write("p.jsonl", [unordered(id="q1")])
    by_value = builder.write("a.jsonl", [{"id": "q1", "response": r"\boxed{25}"}])
    builder.build({"problems": problems, "attempts": by_value})
    assert builder.sql("SELECT verdict FROM attempts") == [{"verdict": "correct"}]
    assert builder.value("SELECT count(*) FROM problems") == 1
    for row in ({"id": "q1"}, unordered()):
        by_letter = builder.write("b.jsonl", [{**row, "response": "Answer: C"}])
        with pytest.raises(UserError, match="in which order the options were shown"):
            builder.build({"problems": problems, "attempts": by_letter})


def test_a_problem_that_was_stored_without_its_options_is_not_doubled(builder):
    builder.build({"problems": builder.write("old.jsonl", [{"question": Q, "answer": "25"}])})
    old = builder.value("SELECT id FROM problems")
    builder.build({"problems": builder.write("new.jsonl", [unordered()])})
    assert builder.sql("SELECT id FROM dropped") == [{"id": old}]
    assert builder.value("SELECT count(*) FROM problems") == 2


def test_a_gap_among_the_options_is_named():
    with pytest.raises(Unusable, match="option B is empty"):
        entry({"question": Q, "options": ["1", None, "7"], "answer": "C"})
