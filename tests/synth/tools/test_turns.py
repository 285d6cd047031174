"""The three families on turns, with a kind that searches."""

import json

import pytest

from corrigo.storage.records.corrections import Correction
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.problems import Problem
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.correcting import correct
from corrigo.synth.corrections.registry import methods_for
from corrigo.synth.corrections.settings import CorrectSettings
from corrigo.synth.diagnosis.cascade import as_diagnosis
from corrigo.synth.diagnosis.locator import Finding, WrongAttempt
from corrigo.synth.diagnosis.locators import judge, rollout
from corrigo.synth.generation import sample_attempt
from corrigo.synth.tasks.task import Task
from corrigo.train.examples import Example
from tests.support.gazetteer import FACTS, GOLD, KIND, QUESTION, searching
from tests.support.scripted import make_kit

PROBLEM = Problem(id="p", question=QUESTION, answer=GOLD, source="t")
ANSWER, WRONG = f"<answer>{GOLD}</answer>", "<answer>Ild</answer>"
FAULT = "That search was not about the town."
ASTRAY = ["guild", "lantern"]
FAMILIES = {"reflection": "reflect_and_call", "intervention": "replace_call"}
FAMILIES |= {"rollback": "resample_with_tools"}


def sure(kit, case):
    return Finding(step=min(1, len(case.steps) - 1), confidence=0.9, explanation=FAULT)


def unsure(kit, case):
    return Finding(step=1, confidence=0.3, explanation=FAULT)


def seen_by(request):
    return "".join(message.content for message in request.messages[1:]) + request.prefix


def policy_of(style, queries=ASTRAY, ending=WRONG, better="Brenhaven"):
    """At first it asks `queries`. In a correction it finds the way, unless it has gone astray."""

    def policy(request):
        seen = seen_by(request)
        if request.purpose == "plain":
            done = seen.count("</search>") + seen.count("</tool_call>")
            return searching(queries[done], style) if done < len(queries) else ending
        query = better if FACTS["guild"] in seen else "guild"
        if request.schema:
            return json.dumps({"name": "search", "arguments": {"query": query}})
        if request.prefix.endswith("<search>"):
            return f"{query}</search>"
        if FACTS["lantern"] in seen:
            return WRONG
        return ANSWER if FACTS["brenhaven"] in seen else searching(query, style)

    return policy


def build(builder, methods, style="native", locate="sure", **script):
    recipe = {
        "problems": builder.write("p.jsonl", [{"question": QUESTION, "answer": GOLD}]),
        "task": {"kind": KIND, "tools": {"style": style}},
        "generate": {"samples": 1},
        "diagnose": {"locate": f"{__name__}:{locate}" if "sure" in locate else locate},
        "correct": {"methods": list(methods), "tries": 1},
    }
    builder.build(recipe, policy_of(style, **script))
    return builder.sql("FROM paths ORDER BY family")


def text(segments, only=None):
    return "".join(s["text"] for s in segments if only is None or s[only])


async def sampled(teacher=None, style="native", max_calls=4, **script):
    task = Task(kind=KIND, tools={"style": style, "max_calls": max_calls})
    kit = make_kit(policy_of(style, **script), teacher, task=task)
    return kit, await sample_attempt(kit, PROBLEM, index=0)


async def corrected(entry, kit, attempt, confidence=0.9, tries=1):
    """The correction, or else the gate that stopped the last proposal."""
    finding = Finding(step=min(1, len(attempt.steps) - 1), confidence=confidence, explanation=FAULT)
    case = Case(
        problem=PROBLEM,
        attempt=attempt,
        diagnosis=as_diagnosis(attempt, "own:locator", finding),
        settings=CorrectSettings(tries=tries),
    )
    taken = [m for m in methods_for(entry, ["policy", "tools"], kit.kind) if m.needs_diagnosis]
    *_, last = await correct(kit, case, [taken])
    assert isinstance(last, Correction | Decision)
    return last if isinstance(last, Correction) else last.filter


def trained(row):
    return "".join(s.text for s in row.segments if s.train and s.kind != "reflection")


@pytest.mark.parametrize("style", ["native", "tags"])
def test_a_reflection_keeps_the_wrong_turn_and_its_path_does_not(builder, style):
    (row,) = build(builder, ["reflection"], style)
    assert [(s["kind"], s["train"]) for s in row["segments"]] == [
        *[("prefix", False), ("tool_output", False), ("error", False), ("tool_output", False)],
        *[("reflection", True), ("fix", True), ("tool_output", False), ("continuation", True)],
    ]
    assert FAULT in row["segments"][4]["text"] and FACTS["lantern"] in text(row["segments"])
    assert row["path"] == row["segments"][:2] + row["segments"][5:]
    assert text(row["path"], "train") == searching("Brenhaven", style) + ANSWER
    (pair,) = builder.sql("FROM preferences")
    assert (pair["history"], pair["finished"]) == (row["path"][:2], style == "native")
    assert (pair["chosen"], pair["rejected"]) == (
        searching("Brenhaven", style),
        searching("lantern", style),
    )
    for side, name in zip(Example.sides_of(pair), ("chosen", "rejected"), strict=True):
        assert [run.text for turn in side.turns for run in turn.runs if run.train] == [pair[name]]
        assert len(side.turns) == (3 if style == "native" else 1)


@pytest.mark.parametrize("family", FAMILIES)
async def test_an_answer_with_no_search_is_corrected_by_turn(family):
    kit, attempt = await sampled(queries=[])
    row = await corrected(family, kit, attempt)
    assert (row.method, row.replaced) == (FAMILIES[family], WRONG)
    assert trained(row) == searching("guild") + searching("Brenhaven") + ANSWER
    assert not any(request.prefix for request in kit.policy.requests)


def test_the_pair_of_such_an_answer_sets_it_against_the_first_call(builder):
    build(builder, ["reflection"], queries=[])
    (pair,) = builder.sql("SELECT prefix, chosen, rejected FROM preferences")
    assert pair == {"prefix": "", "chosen": searching("guild"), "rejected": WRONG}


def test_a_guess_words_no_reflection_labels_no_turn_and_vouches_for_no_prefix(builder):
    rows = build(builder, FAMILIES, locate="unsure")
    assert [row["family"] for row in rows] in (["intervention"], ["rollback"])
    assert text(rows[0]["path"], "train") == searching("Brenhaven") + ANSWER
    assert not builder.sql("FROM preferences") and not builder.sql("FROM step_labels")
    assert not any(FAULT in seen_by(request) for request in builder.policy.requests)


def test_rollouts_name_the_turn_and_each_turn_gets_a_label(builder):
    (row,) = build(builder, ["resample_with_tools"], locate="rollout")
    labelled = builder.sql("SELECT steps, labels FROM step_labels ORDER BY len(steps)")
    assert [one["labels"] for one in labelled] == [[True, False], [True] * 3]
    assert "".join(labelled[1]["steps"]) == text(row["path"])


async def test_rollouts_go_on_from_after_a_call_that_failed():
    kit, attempt = await sampled(queries=["", *ASTRAY])
    finding = await rollout.locate(kit, WrongAttempt(attempt=attempt, problem=PROBLEM))
    assert finding.step == 2 and finding.confidence >= 0.8


async def test_each_try_from_a_guess_starts_a_turn_earlier():
    kit, attempt = await sampled(queries=["lantern", "guild"])
    assert await corrected("rollback", kit, attempt, confidence=0.3) == "answer"
    row = await corrected("rollback", kit, attempt, confidence=0.3, tries=2)
    assert (row.segments[0].text, row.replaced) == (searching("guild"), None)


@pytest.mark.parametrize("query", ["Brenhaven", f"Brenhaven {GOLD}"])
async def test_the_teacher_replaces_a_call_without_the_answer(query):
    call = json.dumps({"name": "search", "arguments": {"query": query}})
    kit, attempt = await sampled(lambda _: f"Try {call}", "tags")
    row = await corrected("intervention", kit, attempt)
    assert GOLD not in kit.teacher.requests[0].messages[0].content
    if GOLD in query:
        assert row == "leak"
    else:
        assert (row.segments[2].text, row.segments[2].origin) == (
            searching(query, "tags"),
            "teacher",
        )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("better", "gate"), [("lantern", "loop"), ("", "execution")])
async def test_a_new_call_must_differ_and_run(family, better, gate):
    assert await corrected(family, *await sampled(better=better, max_calls=3)) == gate


async def test_a_reflection_is_refused_if_the_wrong_turn_uses_up_the_calls():
    assert await corrected("reflection", *await sampled(max_calls=2)) == "replay"


async def test_a_kinds_gates_see_a_reflection_with_and_without_its_wrong_turn(monkeypatch):
    async def needs_detour(kit, case, proposal):
        return None if FACTS["lantern"] in proposal.text else "it rests on the wrong turn"

    kit, attempt = await sampled()
    monkeypatch.setattr(kit.kind, "gates", {"own": needs_detour})
    assert await corrected("reflection", kit, attempt) == "own"


def test_a_right_trace_loses_its_repeated_call(builder):
    (row,) = build(builder, ["rollback"], queries=["guild", "guild", "Brenhaven"], ending=ANSWER)
    assert text(row["path"], "train") == searching("guild") + searching("Brenhaven") + ANSWER
    assert builder.value("SELECT list(len(steps)) FROM step_labels") == [3]


def test_a_trace_that_gives_up_is_diagnosed_and_retried(builder):
    (row,) = build(builder, ["retry_call"], ending="")
    assert builder.value("SELECT verdict FROM attempts JOIN diagnoses ON attempt_id = id") == (
        "no_answer"
    )
    assert text(row["path"], "train") == searching("Brenhaven") + ANSWER


async def test_the_judge_reads_turns_and_its_kinds_error_types():
    vote = {"explanation": FAULT, "step": 2, "error_type": "missing_step", "description": "d"}
    kit, attempt = await sampled(lambda _: json.dumps(vote))
    finding = await judge.locate(kit, WrongAttempt(attempt=attempt, problem=PROBLEM))
    asked = kit.teacher.requests[0].messages[0].content
    assert f"[2] {searching('lantern')}\nReturned: {FACTS['lantern']}" in asked
    assert "unit_conversion" not in asked
    assert (finding.step, finding.error_type) == (1, "missing_step") and finding.confidence < 0.8
