import csv
import json

import pytest
import yaml

from corrigo.pipelines.recipe.files import ready_recipes
from corrigo.storage.errors import UserError
from tests.support.gazetteer import searching
from tests.support.searching import (
    GOLD,
    PASSAGES,
    QUESTION,
    ROW,
    own_cache,  # noqa: F401
    script,
)

TASK = {"kind": "search", "passages": {"results": 1}}
TWO_HOPS = ("Lantern Guild", "Brenhaven", f"Answer: {GOLD}")
TRAINED = """
SELECT string_agg(s.text) FILTER (s.train) AS trained, string_agg(s.text) AS whole
FROM (SELECT unnest(segments) AS s FROM sft)
"""


def recipe(builder, **more):
    problems = builder.write("questions.jsonl", [ROW])
    return {"problems": problems, "task": TASK, "generate": {"samples": 1}, "diagnose": {}, **more}


@pytest.mark.parametrize("style", ["native", "tags"])
def test_results_are_masked_and_a_right_trace_is_spoilt_with_exact_labels(builder, style):
    task, select = {**TASK, "tools": {"style": style}}, {"easy_share": 1, "validation": 0}
    fields = recipe(builder, task=task, diagnose={"inject": {"slips": 3}}, select=select)
    builder.build(fields, script(*TWO_HOPS, style=style))
    (row,) = builder.sql(TRAINED)
    assert "Mount Ardle" in row["whole"] and "Mount Ardle" not in row["trained"]
    labels = builder.sql(
        "SELECT verdict, trusted, locator FROM attempts JOIN diagnoses ON id = attempt_id"
    )
    assert labels == [{"verdict": "wrong", "trusted": True, "locator": "injected"}] * 3


def test_an_early_answer_is_mended_in_each_family(builder):
    def policy(request):
        outputs = sum(message.role == "tool" for message in request.messages)
        if request.schema:
            return json.dumps({"name": "search", "arguments": {"query": "Brenhaven river"}})
        hasty = request.purpose == "plain" and outputs
        return "Answer: Brenhaven" if hasty else script(*TWO_HOPS)(request)

    builder.build(recipe(builder, correct={}), policy)
    rows = builder.sql("SELECT family, gates FROM corrections ORDER BY family")
    assert [row["family"] for row in rows] == ["intervention", "reflection", "rollback"]
    assert all({"grounded", "results"} <= {*row["gates"]} for row in rows)


def test_an_edit_of_the_passages_is_searched_again(builder):
    rows = [{"title": title, "text": text} for title, text in PASSAGES.items()]
    task = {"kind": "search", "passages": builder.write("wiki.jsonl", rows)}
    problems = builder.write("bare.jsonl", [{"question": QUESTION, "answer": GOLD}])
    fields = recipe(builder, task=task, problems=problems)
    builder.build(fields, script(*TWO_HOPS))
    assert not builder.value("SELECT count(*) FROM decisions")
    builder.write("wiki.jsonl", rows[:1])
    builder.build(fields, script(*TWO_HOPS))
    assert builder.value("SELECT filter FROM decisions WHERE stage = 'diagnose'") == (
        "unsupported_answer"
    )
    assert len(builder.policy.requests) < 3  # The first turn is the same, and is not asked again.


def test_carried_passages_stay_out_of_the_question_in_a_spreadsheet_too(builder):
    with open(builder.folder / "questions.csv", "w", newline="") as file:
        cells = [value if isinstance(value, str) else json.dumps(value) for value in ROW.values()]
        csv.writer(file).writerows([ROW, cells])
    builder.build(recipe(builder, problems=builder.folder / "questions.csv"), script(*TWO_HOPS))
    assert builder.value("SELECT question FROM problems") == QUESTION
    assert "Mount Ardle" in builder.value("SELECT response FROM attempts")


def test_a_function_is_a_tool_of_a_mathematics_task(builder):
    call = searching("x").replace("search", "convert").replace('"query": "x"', '"amount": 2')
    problems = builder.write("sums.jsonl", [{"question": "2 miles in km?", "answer": "3"}])
    task = {"functions": "tests.synth.tools.test_functions:convert"}
    fields = {"problems": problems, "task": task, "generate": {"samples": 1}}
    builder.build(fields, lambda request: "\\boxed{3}" if request.messages[1:] else call)
    (row,) = builder.sql("SELECT response, verdict FROM attempts")
    assert row == {"response": call + '{"km": 3.0}\n\\boxed{3}', "verdict": "correct"}


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"kind": "qa", "passages": "wiki.jsonl"}, "is for `kind: search`"),
        ({"kind": "search", "passages": "nowhere.jsonl"}, "does not exist"),
        ({"kind": "search", "passages": ["a:b", "wiki.jsonl"]}, "no other source"),
        ({"kind": "search", "passages": {"condense": True}}, "needs a `teacher"),
        ({"kind": "search", "tools": {"style": "code"}}, "can only run Python"),
        ({"kind": "qa", "functions": ["json:nothing"]}, "no function `nothing`"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_before_any_token(builder, task, cause):
    with pytest.raises(UserError, match=cause):
        builder.build(recipe(builder, task=task), script(*TWO_HOPS))
    assert not builder.policy.requests


def test_the_ready_recipe_goes_from_its_generator_to_easier_forms(builder):
    fields = yaml.safe_load(ready_recipes()["search"].read_text())
    del fields["policy"]

    def policy(request):
        asked = request.messages[0].content.partition("\n")[0]
        return script(asked, "Answer: Nowhere")(request)

    builder.build({**fields, "limit": 5}, policy)
    assert builder.value("SELECT count(*) FROM diagnoses WHERE trusted") == 10
    assert {"choice4", "hint"} <= {row["format"] for row in builder.sql("FROM variants")}
