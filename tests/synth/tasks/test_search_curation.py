import json
from collections import Counter

import pytest

from corrigo.storage.records.corrections import Correction
from corrigo.storage.records.problems import Problem
from corrigo.synth.notes.guiding import standing_alone
from corrigo.synth.tasks.search.curation import CURATION
from corrigo.synth.tasks.search.names import names_in
from corrigo.synth.tasks.task import Task
from corrigo.synth.tasks.trace import Exchange
from tests.support.embedding import BagOfWords
from tests.support.scripted import make_kit
from tests.support.searching import turn
from tests.synth.tasks.search.test_evidence import attempt_of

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


@pytest.mark.parametrize("names", [{"answer": "the Tarn Studio"}, {"aliases": ["Tarn Studios"]}])
def test_a_hint_holds_no_form_of_the_gold(builder, names):
    builder.build(recipe(builder, [ROW | names], reformulate={"formats": ["hint"], "samples": 0}))
    hint = builder.value("SELECT prompt FROM variants WHERE format = 'hint'")
    assert "is a film" in hint and "Tarn" not in hint


def test_a_teacher_that_cannot_search_does_not_overrule_the_gold(builder):
    settings = recipe(builder, [ROW], reformulate={"formats": ["hint"], "samples": 0})
    builder.build(settings, teacher=lambda _: "Answer: London")
    assert builder.sql("SELECT reason FROM decisions WHERE filter = 'gold_audit'") == []
    assert builder.value("SELECT count(*) FROM variants") == 2


@pytest.mark.parametrize(("second", "is_wasted"), [("1921", False), ("1915", True)])
def test_a_result_that_is_a_bare_number_can_be_new(second, is_wasted):
    trace = [turn("Ada Quill born", "1915\n"), turn("Tom Hale born", f"{second}\n")]
    assert bool(CURATION.waste(trace)) == is_wasted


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


@pytest.mark.parametrize(("words", "is_kept"), [("", True), ("As the tips say: ", False)])
async def test_a_passage_that_speaks_of_lessons_does_not_make_a_trace_look_guided(words, is_kept):
    problem = Problem(id="p", question="Where did Ada Quill teach?", answer="Ulver", source="")
    trace = [turn("Ada Quill", "Ada Quill gave lessons in Ulver.\n", words)]
    attempt = attempt_of(*trace, Exchange("Answer: Ulver"), source="log.jsonl")
    records = await standing_alone(make_kit(task=Task(kind="search")), problem, attempt, [])
    assert any(isinstance(record, Correction) for record in records) == is_kept


def test_names_are_runs_of_capitals():
    text = "Later he met J. R. Éluard's son in Saint-Malo. The Dutch Republic fell. Is Oslo near?"
    assert names_in(text) == ["J. R. Éluard", "Saint-Malo", "Dutch Republic", "Oslo"]
