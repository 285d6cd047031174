import json
from collections import Counter

import pytest

from corrigo.synth.tasks.search.names import names_in
from tests.support.embedding import BagOfWords

CONTEXT = [
    ["Blue Harbour", ["Blue Harbour is a film.", "It was directed by Ada Quill for Tarn Studios."]],
    ["Ada Quill", ["Ada Quill is a director.", "She was born in Port Selm and lives in Ulver."]],
    ["Tarn Studios", ["Tarn Studios stands in Kest Bay, near Old Marrow and the town of Selm."]],
]
ROW = {
    "question": "Where was the director of Blue Harbour born?",
    "answer": "Port Selm",
    "aliases": ["Ulver"],
    "context": CONTEXT,
    "supporting_facts": [["Ada Quill", 1], ["Blue Harbour", 1]],
}


def agent(*plans):
    """Sample i makes the searches of plan i, and then gives its last item as the answer."""

    def reply(request):
        *queries, answer = plans[request.sample % len(plans)]
        done = sum(message.role == "tool" for message in request.messages)
        if done >= len(queries):
            return f"The passages that I found settle it.\n<answer>{answer}</answer>"
        call = {"name": "search", "arguments": {"query": queries[done]}}
        return f"<tool_call>\n{json.dumps(call)}\n</tool_call>"

    return reply


def recipe(builder, rows, **more):
    task = {"kind": "search", "passages": {"results": 1}}
    return {"problems": builder.write("q.jsonl", rows), "task": task, **more}


def test_the_right_trace_with_the_fewest_useful_searches_stays(builder):
    film, person, studio = "Blue Harbour film", "Quill born", "Kest Bay"
    plans = [film, studio, person], [film, "Harbour film", person], [film, person]
    settings = recipe(builder, [ROW], generate={"samples": 3}, select={"per_problem": 1})
    builder.build(settings, agent(*([*plan, "Port Selm"] for plan in plans)))
    fates = builder.sql(
        "SELECT filter FROM attempts LEFT JOIN decisions ON subject_id = id AND NOT kept "
        "ORDER BY sample_index"
    )
    assert [row["filter"] for row in fates] == ["per_problem", "wasted_call", None]


def test_a_budget_takes_deep_questions_first_and_each_keyword_once(builder, monkeypatch):
    BagOfWords(monkeypatch)
    questions = [
        "Where was Ada Quill born?",
        "Where was the woman born who directed the film that made Ada Quill known?",
        "Where was the woman born who directed a film which Ada Quill, who is old, wrote?",
        "Where was the director of Blue Harbour born?",
    ]
    rows = [{**ROW, "question": question} for question in questions]
    settings = recipe(builder, rows, generate={"samples": 1}, select={"size": 2})
    builder.build(settings, agent(["Blue Harbour film", "Quill born", "Port Selm"]))
    kept = builder.sql("SELECT question FROM sft JOIN problems ON problems.id = problem_id")
    assert {row["question"] for row in kept} == set(questions[2:])


def test_an_unsolved_question_gets_choices_and_its_first_hop(builder):
    ladder = {"formats": ["choice4", "hint"], "samples": 1}
    settings = recipe(builder, [ROW], generate={"samples": 1}, reformulate=ladder)
    builder.build(settings, agent(["Blue Harbour", "Kest Bay"]))
    choice, hint, _ = builder.sql("FROM variants ORDER BY rung")
    assert sorted(choice["options"]) == ["Ada Quill", "Kest Bay", "Port Selm", "Tarn Studios"]
    origins = Counter(json.loads(choice["evidence"])["origins"])
    assert origins == {"gold": 1, "policy": 1, "template": 2}
    assert "directed by Ada Quill" in hint["prompt"] and "Selm" not in hint["prompt"]


@pytest.mark.parametrize("gold", ["yes", "Blue Harbour"])
def test_a_question_that_holds_its_own_options_gets_no_others(builder, gold):
    ladder = {"formats": ["choice4"], "samples": 0}
    builder.build(recipe(builder, [{**ROW, "answer": gold}], reformulate=ladder))
    assert builder.value("SELECT count(*) FROM variants") == 0
    assert "the question" in builder.value("SELECT reason FROM decisions WHERE filter = 'choice4'")


def test_a_gold_that_turns_up_without_its_first_hop_is_not_trained_on(builder):
    settings = recipe(builder, [ROW], generate={"samples": 2}, diagnose={})
    hops = ["Blue Harbour film", "born", "Port Selm"]
    builder.build(settings, agent(hops[1:], hops))
    assert builder.value("SELECT sample_index FROM attempts SEMI JOIN sft USING (id)") == 1
    assert "supporting passages" in builder.value("SELECT reason FROM decisions WHERE NOT kept")


def test_names_are_runs_of_capitals():
    text = "Later he met J. R. Éluard's son in Saint-Malo. The Dutch Republic fell. Is Oslo near?"
    assert names_in(text) == ["J. R. Éluard", "Saint-Malo", "Dutch Republic", "Oslo"]
