"""A guess may say where to try again from, and nothing more."""

import json
import random
import shutil

import pytest

import corrigo
from corrigo.pipelines.stages.diagnosing.coverage import trust_in
from corrigo.storage import draft
from corrigo.storage.history import shards
from corrigo.synth.diagnosis.locator import Finding
from tests.support.cases import FIRST, LAST, MISREAD, QUESTION, REFERENCE, RIGHT, SECOND, SLIP

PROSE = "The baker has a lot of rolls to count.\n"
MODULAR = {
    "question": "Find the remainder when 3^{50} is divided by 11.",
    "answer": "1",
    "solution": "Powers of 3 repeat with period five, so it is $\\boxed{1}$.",
    "response": "First, 3 * 3 = 9.\nThe powers repeat every four steps.\nSo it is \\boxed{9}.",
}
EVERYTHING = """
SELECT s.kind, s.origin, s.train, s.text FROM (SELECT unnest(segments) AS s FROM {})
"""


def guess(kit, case):
    return Finding(step=1, confidence=0.79, explanation="It may be here.")


def sure(kit, case):
    return Finding(step=1, confidence=0.8, explanation="It is here.")


def recipe(builder, *responses, locate=("arithmetic", "reference"), **sections):
    problem = {"question": QUESTION, "answer": "58", "solution": REFERENCE}
    rows = [r if isinstance(r, dict) else {**problem, "response": r} for r in responses]
    locate = [f"{__name__}:{name.__name__}" if callable(name) else name for name in locate]
    return {
        "attempts": builder.write("attempts.jsonl", rows),
        "task": {"answer_format": "free"},
        "diagnose": {"locate": locate},
        "correct": {},
        "select": {"validation": 0},
        **sections,
    }


def goes_on(request):
    """A policy that finishes rightly from wherever it is, unless it has the wrong step."""
    if "69" in request.prefix:
        return "That leaves 69 - 41 = 28 rolls.\nThe answer is 28."
    return "".join(step for step in (FIRST, SECOND) if step[-15:] not in request.prefix) + LAST


def segments(builder, rows="sft"):
    return [tuple(row.values()) for row in builder.sql(EVERYTHING.format(rows))]


def test_a_guess_gives_a_retry_with_a_masked_prefix_and_no_label_pair_or_reflection(builder):
    correct = {"methods": ["reflection", "step_patch", "rollback"]}
    outcome = builder.build(recipe(builder, MISREAD, locate=[guess], correct=correct), goes_on)
    assert builder.sql("SELECT trusted FROM diagnoses") == [{"trusted": False}]
    retry = [("prefix", "policy", False, FIRST), ("continuation", "policy", True, SECOND + LAST)]
    assert segments(builder, "corrections") == segments(builder) == retry
    assert builder.sql("FROM step_labels") == builder.sql("FROM preferences") == []
    told = trust_in(outcome.store, outcome.manifest)
    assert "0 of 1 wrong" in told and "Add `rollout`" in told


def test_a_trusted_finding_gives_all_three_families_a_label_and_pairs(builder):
    builder.build(recipe(builder, MISREAD, locate=[sure]), goes_on)
    families = builder.value("SELECT list(DISTINCT family ORDER BY family) FROM corrections")
    assert families == ["intervention", "reflection", "rollback"]
    assert builder.value("SELECT labels FROM step_labels WHERE NOT labels[-1]") == [True, False]
    assert builder.value("SELECT count(*) FROM preferences") > 0
    assert {(origin, train) for _, origin, train, _ in segments(builder)} == {("policy", True)}


def test_a_prefix_of_words_gets_a_loss_only_once_the_policy_has_finished_from_it(builder):
    wrong = PROSE + "There are 12 * 7 = 74 rolls.\nSo 74 + 15 - 41 = 48.\nThe answer is 48."
    builder.build(recipe(builder, wrong, correct={"methods": ["exact_fix", "resample"]}), goes_on)
    rows = builder.sql("SELECT method, segments[1].train AS train, len(steps) > 0 FROM corrections")
    assert sorted(tuple(row.values()) for row in rows) == [
        ("exact_fix", False, False),
        ("resample", True, True),
    ]


def test_a_judge_neither_overrules_a_sure_finding_nor_is_trusted_alone(builder):
    def judge(request):
        vote = {"explanation": "Off.", "step": 1, "error_type": "counting", "description": "Off"}
        return json.dumps(vote)

    both = recipe(builder, SLIP, MODULAR, correct=None)
    both["diagnose"] = {"locate": ["arithmetic", "judge"], "confidence": 1}
    builder.build(both, teacher=judge)
    found = builder.sql("SELECT locator, first_error_step, trusted FROM diagnoses ORDER BY 1")
    assert [tuple(row.values()) for row in found] == [("arithmetic", 1, True), ("judge", 0, False)]


def test_rollouts_confirm_a_guess_by_testing_its_step_first(builder):
    long = MISREAD.replace("That leaves", PROSE * 12 + "That leaves")
    builder.build(recipe(builder, long, locate=[guess, "rollout"], correct=None), goes_on)
    assert builder.value("SELECT [first_error_step, trusted::INT] FROM diagnoses") == [1, 1]
    assert len({request.prefix for request in builder.policy.requests}) == 3


def test_rollouts_that_succeed_at_random_confirm_nothing(builder):
    def erratic(request):
        lucky = random.Random(f"{request.prefix}{request.sample}").random() < 0.4
        return f"The answer is {58 if lucky else 1}."

    wrong = [f"Try {n}.\n" + PROSE * 6 + "The answer is 2." for n in range(20)]
    builder.build(recipe(builder, *wrong, locate=["rollout"], correct=None), erratic)
    # The last step always loses what chance there was, and may rightly be named.
    assert builder.value("SELECT count(*) FROM diagnoses") == 20
    assert builder.sql("FROM diagnoses WHERE trusted AND first_error_step < 7") == []


def test_the_rules_abstain_outside_word_problems_and_say_so_before_any_token(builder):
    def policy(request):
        assert "no locator fits" in builder.messages.warnings[0]
        return MODULAR["response"]

    problems = builder.write("p.jsonl", [{k: v for k, v in MODULAR.items() if k != "response"}])
    builder.build({"problems": problems, "generate": {"samples": 1}, "diagnose": {}}, policy)
    assert builder.value("SELECT verdict FROM attempts") == "wrong"
    assert builder.sql("FROM diagnoses") == []
    builder.build(recipe(builder, SLIP, correct=None))
    assert not any("no locator fits" in warning for warning in builder.messages.warnings)


def test_a_right_trace_that_takes_a_slip_back_is_trained_on(builder):
    mended = FIRST + "So 84 + 15 = 89. Wait, no, it is 99.\n" + LAST
    lucky = FIRST + "So 84 + 15 = 89.\nThen 89 - 31 = 58.\nThe answer is 58."
    unworked = FIRST + "So 84 + 41 = 125.\nThe answer is 58."
    builder.build(recipe(builder, mended, lucky, unworked))
    assert [text for *_, text in segments(builder)] == [mended]
    flags = builder.sql("SELECT DISTINCT filter FROM decisions WHERE stage = 'diagnose' ORDER BY 1")
    assert flags == [{"filter": "false_equation"}, {"filter": "lucky_answer"}]


def test_a_slip_that_is_taken_back_is_not_the_first_error(builder):
    wrong = "So 12 * 7 = 74.\nOops, it is 84.\n" + SLIP.removeprefix(FIRST)
    builder.build(recipe(builder, wrong, locate=["arithmetic"]))
    assert builder.value("SELECT stated FROM diagnoses") == "89"


@pytest.mark.parametrize(("right", "kept"), [(2, 0), (7, 4), (8, 4)])
def test_right_options_are_kept_only_if_they_beat_guessing(builder, right, kept):
    asked = {"question": "Which is prime?\nA) 4\nB) 7\nC) 8\nD) 9", "answer": "B"}
    rows = [
        {**asked, "response": f"{PROSE}{'Hm. ' * n}\\boxed{{{'B' if n < right else 'C'}}}"}
        for n in range(8)
    ]
    builder.build(recipe(builder, *rows))
    assert builder.value("SELECT count(*) FROM sft") == kept


def test_reference_and_template_text_is_trained_on_only_when_asked_for(builder):
    builder.build(recipe(builder, SLIP))
    assert builder.value("SELECT count(*) FROM corrections") == 1
    assert segments(builder) == builder.sql("FROM preferences") == []
    builder.build(recipe(builder, SLIP, correct={"methods": ["exact_fix"]}))
    assert "".join(text for *_, text in segments(builder)) == RIGHT
    builder.build(recipe(builder, SLIP, select={"render": "reflection"}))
    assert segments(builder) == segments(builder, "corrections")
    assert "reflection" in [kind for kind, *_ in segments(builder)]


def test_an_error_that_is_to_be_trained_is_shown(builder):
    builder.build(recipe(builder, SLIP, correct={"train_on_error": True}))
    assert ("error", "policy", True) in [row[:3] for row in segments(builder)]


@pytest.mark.parametrize("method", ["exact_fix", "fresh_restart"])
@pytest.mark.parametrize("chosen", ["path", "reflection"])
def test_an_export_renders_either_form_and_the_views_agree_on_the_path(builder, method, chosen):
    select = {"render": chosen, "validation": 0}
    builder.build(recipe(builder, SLIP, correct={"methods": [method]}, select=select))
    path, reflection = (
        corrigo.open(builder.corpus).dataset("hf", render=render)[0]["segments"]
        for render in ("path", "reflection")
    )
    assert reflection == builder.value("SELECT segments FROM corrections")
    text = "".join(segment["text"] for segment in path)
    assert "89" not in text and text.count("84 rolls") == 1 and text.endswith("58.")
    assert "".join(builder.value("SELECT steps FROM step_labels WHERE labels[-1]")) == text
    pairs = builder.sql("SELECT prefix || chosen AS text FROM preferences")
    assert pairs == [{"text": text}] * (method == "exact_fix")


def test_a_correction_that_sft_does_not_need_still_gives_a_pair(builder):
    builder.build(recipe(builder, SLIP, RIGHT, correct={"methods": ["resample"]}), goes_on)
    assert builder.sql("SELECT family FROM sft") == [{"family": "plain"}]
    assert builder.value("SELECT prefix || chosen FROM preferences") == RIGHT


@pytest.mark.parametrize("opening", ["<think>\n", ""])
def test_a_thought_is_mended_only_in_the_policy_s_words(builder, opening):
    def policy(request):
        assert request.prefix.startswith("<think>\n") or not request.prefix
        return f"{goes_on(request)}\n</think>\n\nThe answer is 58."

    wrong = f"{opening}{SLIP}\n</think>\n\nThe answer is 48."
    right = f"{opening}Well. {RIGHT}\n</think>\n\nThe answer is 58."
    methods = ["reflection", "fresh_restart", "fix_and_continue", "step_patch", "rollback"]
    builder.build(recipe(builder, wrong, right, correct={"methods": methods}), policy)
    assert {origin for _, origin, *_ in segments(builder, "corrections")} == {"policy"}


def test_a_path_keeps_the_thinking_tag_that_its_wrong_step_held(builder):
    def teacher(request):
        return "I slipped: 12 × 7 is 84, not 74." if "smooth" in request.purpose else RIGHT

    wrong = "<think>\nSo 12 * 7 = 74.\nThen 74 + 15 - 41 = 48.\n</think>\n\nThe answer is 48."
    builder.build(recipe(builder, wrong, correct={"methods": ["fresh_restart"]}), teacher=teacher)
    text = "".join(text for *_, text in segments(builder))
    assert text.startswith(f"<think>\n{FIRST}") and text.count("think>") == 2


def test_a_build_over_a_few_problems_at_a_time_gives_the_same_rows(builder, monkeypatch):
    rows = [
        {"question": f"{name}: {QUESTION}", "answer": "58", "response": response}
        for response in (SLIP, RIGHT, MISREAD, RIGHT.replace("= 99", "= 98"))
        for name in "ABCDE"
    ]
    tables = ("diagnoses", "corrections", "decisions", "ledger")
    builder.build(recipe(builder, *rows))
    whole = [builder.sql(f"FROM {table} ORDER BY ALL") for table in tables]
    shutil.rmtree(builder.corpus)
    monkeypatch.setattr(shards, "BATCH_ROWS", 3)
    monkeypatch.setattr(shards, "SHARD_BYTES", 1)
    monkeypatch.setattr(draft, "_SHORT_ROW", 0)
    monkeypatch.setattr(draft, "_PART_BYTES", 15_000)
    outcome = builder.build(recipe(builder, *rows))
    assert len(list(draft.Draft(outcome.store, outcome.manifest).in_parts())) > 1
    assert all(whole) and whole == [builder.sql(f"FROM {table} ORDER BY ALL") for table in tables]
    assert not builder.build(recipe(builder, *rows)).changed
