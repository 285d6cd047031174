import json

import numpy as np
import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.synth.diagnosis.locator import Locator
from corrigo.synth.embeddings import Embedder
from corrigo.synth.tasks.maths.kind import Mathematics

QUESTION = "A baker makes 12 trays of 7 rolls and sells 30 rolls. How many rolls are left?"
REFERENCE = "The baker makes 12 * 7 = 84 rolls.\nThat leaves 84 - 30 = 54 rolls."
SLIP = "He makes 12 * 7 = 74 rolls.\nHe keeps 74 - 30 = 44 rolls.\nThe answer is 44."
WRONG_OPERATOR = "He makes 12 * 7 = 84 rolls.\nHe keeps 84 + 30 = 114 rolls.\nThe answer is 114."
RIGHT = "He makes 12 * 7 = 84 rolls.\nHe keeps 84 - 30 = 54 rolls.\nThe answer is 54."
LUCKY = RIGHT.replace("= 84", "= 74")


def recipe(builder, responses, *, gold="54", solution=REFERENCE, name="a.jsonl", **diagnose):
    row = {"question": QUESTION, "answer": gold} | ({"solution": solution} if solution else {})
    attempts = builder.write(name, [row | {"response": response} for response in responses])
    return {"attempts": attempts, "diagnose": diagnose}


def test_wrong_attempts_are_diagnosed_with_no_model(builder):
    builder.build(recipe(builder, [SLIP, WRONG_OPERATOR, RIGHT]))
    slip, operator = builder.sql("FROM diagnoses ORDER BY first_error_step")
    assert (slip["first_error_step"], slip["locator"]) == (0, "arithmetic")
    assert slip["explanation"] == "12 × 7 is 84, not 74."
    assert (slip["expression"], slip["stated"], slip["expected"]) == ("12 * 7", "74", "84")
    assert (operator["first_error_step"], operator["locator"]) == (1, "reference")
    assert (operator["error_type"], operator["expected"]) == ("wrong_operator", "54")


def test_a_second_build_changes_nothing(builder):
    same = recipe(builder, [SLIP, SLIP, SLIP, WRONG_OPERATOR, LUCKY, RIGHT], inject={"slips": 2})
    builder.build(same)
    builder.build(same)
    assert versions.latest(builder.store).number == 1


def test_a_sibling_guides_where_there_is_no_reference(builder):
    builder.build(recipe(builder, [WRONG_OPERATOR, RIGHT], solution=None))
    (row,) = builder.sql("SELECT first_error_step, evidence ->> 'guide' AS guide FROM diagnoses")
    assert row == {"first_error_step": 1, "guide": "sibling"}


def test_a_correct_attempt_with_a_false_equation_stays_out_of_training(builder):
    builder.build(recipe(builder, [LUCKY, RIGHT]))
    (flag,) = builder.sql("FROM decisions WHERE stage = 'diagnose'")
    assert not flag["kept"] and "12 × 7 is 84, not 74" in flag["reason"]
    assert builder.value("SELECT segments[1].text FROM sft") == RIGHT
    builder.build(recipe(builder, [LUCKY, RIGHT], drop_flagged=False))
    assert builder.value("SELECT kept FROM decisions WHERE stage = 'diagnose'")
    assert builder.value("SELECT count(*) FROM sft") == 2


def test_a_gold_that_the_samples_dispute_is_dropped_until_one_reaches_it(builder):
    builder.build(recipe(builder, [RIGHT] * 3, gold="55", solution=None))
    (flag,) = builder.sql("FROM decisions WHERE filter = 'suspect_gold'")
    assert not flag["kept"] and flag["reason"].startswith("3 of 3 samples answer 54, not 55")
    assert builder.value("SELECT count(*) FROM rl") == 0
    another = "One is kept back: 84 - 29 = 55. The answer is 55."
    builder.build(recipe(builder, [another], gold="55", solution=None, name="b.jsonl"))
    assert builder.sql("FROM decisions WHERE filter = 'suspect_gold'") == []


def test_an_override_that_confirms_a_disputed_gold_clears_the_flag(builder):
    flags = "SELECT count(*) FROM decisions WHERE filter = 'suspect_gold'"
    builder.build(disputed := recipe(builder, [RIGHT] * 3, gold="55", solution=None))
    confirmed = {"id": builder.value("SELECT id FROM problems"), "answer": "55"}
    builder.build(disputed | {"overrides": builder.write("o.jsonl", [confirmed])})
    assert (builder.value(flags), builder.value("SELECT count(*) FROM rl")) == (0, 1)
    builder.build(disputed)
    assert builder.value(flags) == 0
    undone = {"id": confirmed["id"], "withdraw": False, "reason": "unsure"}
    builder.build(disputed | {"overrides": builder.write("o.jsonl", [undone])})
    assert builder.value(flags) == 1


def test_injected_attempts_are_wrong_and_diagnosed_and_go_with_their_setting(builder):
    builder.build(recipe(builder, [RIGHT], inject={"slips": 2}))
    rows = builder.sql("FROM attempts JOIN diagnoses ON attempt_id = id WHERE purpose = 'injected'")
    assert [(row["verdict"], row["error_type"]) for row in rows] == [("wrong", "calculation")] * 2
    assert all(row["stated"] in row["steps"][row["first_error_step"]] for row in rows)
    assert builder.value("SELECT samples FROM difficulty") == 1
    builder.build(recipe(builder, [RIGHT]))
    assert builder.value("SELECT count(*) FROM attempts") == 1
    assert builder.sql("FROM diagnoses") == []


def test_the_teacher_imitates_the_types_that_were_observed(builder):
    steps = ["He makes 12 * 7 = 84 rolls.", "The answer is 84."]
    reply = {"steps": steps, "wrong_step": 2, "explanation": "It stops.", "description": "Stops"}
    early = "\n".join(steps)
    settings = recipe(builder, [early], inject={"slips": 0, "written": 1})
    builder.build(settings, teacher=lambda _: json.dumps(reply))
    assert "leaves out a step" in builder.teacher.requests[0].messages[0].content
    assert (
        builder.value("SELECT error_type FROM diagnoses WHERE locator = 'injected'")
        == "missing_step"
    )


def test_rollout_values_are_stored_with_gaps(builder):
    def policy(request):
        return "The answer is 114." if "114" in request.prefix else "The answer is 54."

    padded = f"Let us think.\nFirst the trays.\n{WRONG_OPERATOR}"
    builder.build(recipe(builder, [padded], locate=["rollout"], rollouts=2), policy=policy)
    (row,) = builder.sql("FROM diagnoses")
    assert (row["first_error_step"], row["step_values"]) == (3, [None, 1, 1, 0, 0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"locate": ["judge"]}, "needs a teacher"),
        ({"locate": ["rollout"]}, "needs a policy"),
        ({"locate": ["arithmatic"]}, "Did you mean `arithmetic`"),
        ({"locate": ["prm"]}, "needs a model"),
        ({"locate": ["prm"], "prm": {"model": "./absent"}}, "no model folder"),
        ({"locate": ["absent:locate"]}, "Cannot import"),
        ({"inject": {"written": 1}}, "needs a teacher"),
    ],
)
def test_what_cannot_run_is_refused_before_any_work(builder, settings, message):
    with pytest.raises(UserError, match=message):
        builder.build(recipe(builder, [SLIP], **settings))


def test_clusters_keep_their_ids_and_new_kinds_open_new_ones(builder, monkeypatch):
    def by_first_word(self, texts):
        kinds = ["Arithmetic", "Wrong", "Stops"]
        return np.array([[text.startswith(k) for k in kinds] for text in texts], np.float32)

    monkeypatch.setattr(Embedder, "_compute", by_first_word)
    taxonomy = {"taxonomy": {"min_size": 2}}
    early = "He makes 12 * 7 = 84 rolls.\nThe answer is 84."
    builder.build(recipe(builder, [SLIP] * 3 + [WRONG_OPERATOR] * 2 + [early], **taxonomy))
    before = builder.sql("FROM error_clusters ORDER BY id")
    assert [cluster["name"].split()[0] for cluster in before] == ["Arithmetic", "Wrong"]
    later = recipe(
        builder, [f"Well. {early}", RIGHT.replace("54", "55")], name="b.jsonl", **taxonomy
    )
    builder.build(later)
    assert builder.sql("FROM error_clusters WHERE id < 3 ORDER BY id") == before
    counts = builder.sql(
        "SELECT cluster_id, sum(errors) AS n FROM error_taxonomy GROUP BY 1 ORDER BY 1"
    )
    assert [(row["cluster_id"], row["n"]) for row in counts] == [(1, 4), (2, 2), (3, 2)]
    builder.build(later)
    assert versions.latest(builder.store).number == 2


def test_no_slip_is_made_in_a_trace_whose_tool_output_would_pass_for_the_models_words(builder):
    trace = f"```python\nprint(12 * 7)\n```\n```output\n84\n```\n{RIGHT}"
    builder.build(recipe(builder, [trace], inject={}))
    assert builder.value("SELECT turns NOTNULL FROM attempts WHERE purpose = 'plain'")
    injected = builder.value("SELECT response FROM attempts WHERE purpose = 'injected'")
    assert injected.startswith("The baker makes")


def test_calibration_passes_over_a_wrong_attempt_with_no_steps(builder, monkeypatch):
    (builder.folder / "strict.py").write_text("def judge(gold, response): return gold in response")
    monkeypatch.syspath_prepend(builder.folder)
    replies = {
        "problems": builder.write("p.jsonl", [{"question": QUESTION, "answer": "54"}]),
        "task": {"verifier": "strict:judge"},
        "generate": {"samples": 3},
        "diagnose": {"locate": "likelihood", "calibrate": 2},
    }
    builder.build(replies, lambda request: ["", SLIP, RIGHT][request.sample % 3])
    assert builder.value("SELECT count(*) FROM attempts WHERE verdict = 'wrong'") == 2
    assert builder.value("SELECT count(DISTINCT attempt_id) FROM locator_trials") == 1


def test_a_locator_is_released_after_it_has_read_the_written_mistakes(builder, monkeypatch):
    events = []

    async def locate(kit, case):
        events.append(case.attempt.purpose)

    heavy = Locator("heavy", locate, release=lambda: events.append("released"))
    monkeypatch.setattr(Mathematics, "locators", (heavy,))
    steps = ["He makes 12 * 7 = 84 rolls.", "The answer is 84."]
    reply = {"steps": steps, "wrong_step": 2, "explanation": "It stops.", "description": "Stops"}
    settings = recipe(builder, [SLIP], inject={"slips": 0, "written": 1})
    builder.build(settings, teacher=lambda _: json.dumps(reply))
    assert events[-2:] == ["injected", "released"]


def vote(request):
    return json.dumps({"explanation": "No.", "step": 1, "error_type": "", "description": ""})


def test_a_judge_that_was_shown_the_gold_does_not_vouch_for_it(builder):
    judged = recipe(builder, [RIGHT] * 3, gold="55", solution=None, locate="judge", confidence=0.5)
    builder.build(judged, teacher=vote)
    assert builder.value("SELECT count(*) FROM diagnoses") == 3
    assert builder.value("SELECT count(*) FROM decisions WHERE filter = 'suspect_gold'") == 1
