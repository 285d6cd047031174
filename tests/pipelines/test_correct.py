import re
import sys
from pathlib import Path

import pytest
import yaml

from corrigo.storage.errors import UserError
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections import registry
from corrigo.synth.corrections.method import method
from corrigo.synth.corrections.proposal import Proposal, trained
from corrigo.synth.engines.protocol import RequestFailed
from tests.support.cases import (
    FIRST,
    LAST,
    MISREAD,
    QUESTION,
    REFERENCE,
    RIGHT,
    SECOND,
    SLIP,
    finisher,
)


def recipe(builder, responses=(SLIP, MISREAD), **correct):
    rows = [
        {"question": QUESTION, "answer": "58", "solution": REFERENCE, "response": response}
        for response in responses
    ]
    return {
        "attempts": builder.write("attempts.jsonl", rows),
        "task": {"answer_format": "free"},
        "diagnose": {},
        "correct": correct,
    }


def methods(builder):
    return builder.value("SELECT list(method ORDER BY method) FROM corrections")


def test_imported_attempts_are_corrected_with_no_model(builder):
    builder.build(recipe(builder))
    assert methods(builder) == ["exact_fix", "fix_and_continue"]
    assert any("rollback" in warning for warning in builder.messages.warnings)


def test_a_second_build_changes_nothing_and_new_settings_replace_the_rows(builder):
    builder.build(recipe(builder), policy=finisher)
    gates = builder.sql("SELECT filter, kept FROM rejections JOIN decisions ON subject_id = id")
    assert {"filter": "answer", "kept": False} in gates
    assert not builder.build(recipe(builder), policy=finisher).changed
    assert builder.policy.requests == []
    builder.build(recipe(builder, methods=["exact_fix"]), policy=finisher)
    assert methods(builder) == ["exact_fix"]
    assert (
        builder.sql("FROM rejections")
        == builder.sql("FROM decisions WHERE stage = 'correct'")
        == []
    )


def test_pairs_and_labels_part_at_the_wrong_step(builder):
    named = recipe(builder, [SLIP], methods=["exact_fix", "step_patch", "fresh_restart"])
    builder.build(named, policy=finisher)
    wrong_step = SLIP.splitlines(keepends=True)[1]
    assert builder.sql("SELECT prefix, chosen, rejected, finished FROM preferences ORDER BY 4") == [
        {"prefix": FIRST, "chosen": SECOND, "rejected": wrong_step, "finished": False},
        {
            "prefix": FIRST,
            "chosen": SECOND + LAST,
            "rejected": SLIP[len(FIRST) :],
            "finished": True,
        },
    ]
    assert builder.sql("SELECT steps, labels FROM step_labels WHERE len(steps) = 2 ORDER BY 2") == [
        {"steps": [FIRST, wrong_step], "labels": [True, False]},
        {"steps": [FIRST, SECOND], "labels": [True, True]},
    ]


def test_the_cap_takes_the_surest_diagnosis_and_twins_are_corrected_once(builder):
    responses = [MISREAD, SLIP, SLIP]
    builder.build(recipe(builder, responses, methods=["reflection"], per_problem=3))
    assert methods(builder) == ["exact_fix", "fix_and_continue"]
    builder.build(recipe(builder, responses, methods=["reflection"], per_problem=1))
    surest = "SELECT max(confidence) FROM diagnoses"
    assert builder.value(f"{surest} SEMI JOIN corrections USING (attempt_id)") == builder.value(
        surest
    )
    assert len(methods(builder)) == 1


def test_the_same_correction_of_two_attempts_is_kept_once(builder):
    builder.build(recipe(builder, methods=["resample"]), policy=lambda request: SECOND + LAST)
    assert builder.sql("SELECT filter, match_id FROM decisions WHERE stage = 'correct'") == [
        {"filter": "duplicate", "match_id": builder.value("SELECT id FROM corrections")}
    ]


def test_a_new_sibling_is_used_and_a_withdrawn_one_is_not(builder):
    builder.build(recipe(builder, [MISREAD], methods=["reflection"]))
    both = recipe(builder, [MISREAD, RIGHT], methods=["reflection"])
    builder.build(both)
    assert methods(builder) == ["sibling_splice"]
    sibling = builder.value("SELECT id FROM attempts WHERE verdict = 'correct'")
    builder.build(
        both | {"overrides": builder.write("o.jsonl", [{"id": sibling, "withdraw": True}])}
    )
    assert methods(builder) == ["fix_and_continue"]


def test_a_failed_request_is_tried_again_by_the_next_build(builder):
    def failing(request):
        raise RequestFailed("the server went away")

    one = recipe(builder, [SLIP], methods=["exact_fix", "resample"])
    builder.build(one, policy=failing)
    assert builder.value("SELECT stage FROM failures") == "correct"
    assert methods(builder) == ["exact_fix"]
    builder.build(one, policy=lambda request: SECOND + LAST)
    assert methods(builder) == ["exact_fix", "resample"] and builder.sql("FROM failures") == []


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("reflecton", "Did you mean `reflection`"),
        ("teacher_repair", "needs a teacher"),
        ("resample", "needs a policy"),
        ("json:dumps", "Decorate it"),
    ],
)
def test_a_method_that_cannot_run_is_refused_before_any_work(builder, entry, message):
    with pytest.raises(UserError, match=message):
        builder.build(recipe(builder, methods=[entry]))
    assert not builder.corpus.exists()


def test_correcting_without_diagnosing_is_refused(builder):
    with pytest.raises(UserError, match="Add `diagnose"):
        builder.build({k: v for k, v in recipe(builder).items() if k != "diagnose"})


def test_the_method_in_the_docs_runs_and_is_redone_when_its_file_changes(builder, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/adding-a-method.md").read_text()
    code, section = (
        re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "yaml")
    )
    (builder.folder / "reread.py").write_text(code)
    monkeypatch.syspath_prepend(builder.folder)
    own = recipe(builder, [MISREAD]) | yaml.safe_load(section)
    builder.build(own, policy=lambda request: SECOND + LAST)
    assert methods(builder) == ["reread:reread"]
    assert builder.policy.requests[0].prefix == f"{FIRST}The question again: {QUESTION}\n"
    (builder.folder / "reread.py").write_text(code.replace("question again", "task once more"))
    monkeypatch.delitem(sys.modules, "reread")
    assert builder.build(own, policy=lambda request: SECOND + LAST).changed
    assert "once more" in builder.value("SELECT segments[2].text FROM corrections")


@method("rollback", takes="attempt.verdict = 'correct'")
async def restate(kit, case, retry):
    assert case.diagnosis is None
    return Proposal((trained(case.attempt.response, Kind.CONTINUATION, Origin.POLICY),))


def test_a_method_gets_the_attempts_that_it_says_it_takes(builder, monkeypatch):
    monkeypatch.setattr(registry, "FOR_TEXT", (restate,))
    builder.build(recipe(builder, [SLIP, RIGHT], per_problem=1))
    assert builder.sql(
        "SELECT method, verdict FROM corrections JOIN attempts a ON a.id = attempt_id ORDER BY 1"
    ) == [{"method": "exact_fix", "verdict": "wrong"}, {"method": "restate", "verdict": "correct"}]
