import pytest

from corrigo.pipelines.stages.verify import answers_in_thought
from corrigo.storage.errors import UserError
from corrigo.synth.engines.protocol import Completion, Finish

RESPONSES = {
    "2 + 2 = 4.\nSo it is \\boxed{4}.": "correct",
    "It is 5.": "wrong",
    "I cannot solve this.": "no_answer",
    "\\boxed{\\text{twice a pair}}": "undecided",
}


@pytest.fixture
def recipe(builder):
    rows = [{"question": "What is 2 + 2?", "answer": "4", "response": text} for text in RESPONSES]
    return {"attempts": builder.write("attempts.jsonl", rows)}


def test_imported_attempts_get_a_verdict_and_steps(builder, recipe):
    builder.build(recipe)
    rows = builder.sql("FROM attempts")
    assert {row["response"]: row["verdict"] for row in rows} == RESPONSES
    assert all("".join(row["steps"]) == row["response"] for row in rows)


def test_a_changed_verifier_rules_again_without_adding_rows(builder, recipe, monkeypatch):
    builder.build(recipe)
    (builder.folder / "lenient_judge.py").write_text("def judge(gold, response): return True")
    monkeypatch.syspath_prepend(builder.folder)
    builder.build({**recipe, "task": {"verifier": "lenient_judge:judge"}})
    rows = builder.sql("SELECT verdict, ruled_by FROM attempts")
    assert rows == [{"verdict": "correct", "ruled_by": "custom"}] * 4


def test_a_cut_off_attempt_stays_truncated_under_a_new_verifier(builder, monkeypatch):
    cut = Completion(text="\\boxed{4}", finish=Finish.LENGTH, prompt_tokens=1, completion_tokens=1)
    problems = builder.write("problems.jsonl", [{"question": "What is 2 + 2?", "answer": "4"}])
    recipe = {"problems": problems, "generate": {"samples": 1}}
    builder.build(recipe, policy=lambda _: cut)
    monkeypatch.setattr("corrigo.synth.tasks.maths.kind.Mathematics.version", "math@999")
    builder.build(recipe, policy=lambda _: cut)
    rows = builder.sql("SELECT verdict, verifier FROM attempts")
    assert rows == [{"verdict": "truncated", "verifier": "math@999"}]


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Two pairs are four.\n**Ruling: same**", "correct"),
        ("Ruling: different", "wrong"),
        ("Ruling: same, or not. Who knows?", "undecided"),
    ],
)
def test_the_teacher_rules_once_and_only_on_undecided_rows(builder, recipe, reply, verdict):
    recipe["verify"] = {"teacher": True}
    builder.build(recipe, teacher=lambda _: reply)
    assert len(builder.teacher.requests) == 1
    assert builder.value("SELECT verdict FROM attempts WHERE ruled_by = 'teacher'") == verdict

    builder.build(recipe, teacher=lambda _: reply)
    assert not builder.teacher.requests
    assert builder.value("SELECT verdict FROM attempts WHERE ruled_by = 'teacher'") == verdict


def test_asking_for_an_absent_teacher_is_refused(builder, recipe):
    with pytest.raises(UserError, match=r"`verify\.teacher` needs a model"):
        builder.build({**recipe, "verify": {"teacher": True}})


@pytest.mark.parametrize("kind", ["math", "qa"])
def test_answers_inside_the_thought_are_counted_and_can_be_accepted(builder, kind):
    responses = [
        "So it is \\boxed{4}.</think>",
        "<think>So it is \\boxed{5}.</think>",
        "<think>Perhaps 4</think>",
        "<think>So it is \\boxed{4}.</think> It is \\boxed{5}.",
    ]
    row = {"question": "What is 2 + 2?", "answer": "4", "responses": responses}
    recipe = {"attempts": builder.write("a.jsonl", [row]), "task": {"kind": kind}}
    for accepted, verdicts, advice in (
        (False, ["no_answer", "no_answer", "no_answer", "wrong"], "`verify.answer_in_thought"),
        (True, ["correct", "wrong", "no_answer", "wrong"], "Those answers count."),
    ):
        outcome = builder.build({**recipe, "verify": {"answer_in_thought": accepted}})
        assert builder.value("SELECT list(verdict ORDER BY sample_index) FROM attempts") == verdicts
        summary = answers_in_thought(outcome.store, outcome.manifest)
        assert "2 of 4" in summary and advice in summary
