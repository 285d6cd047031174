"""A program that uses the names of the last release still runs."""

import importlib
import inspect
import sys

import pytest

import corrigo
from corrigo.synth.verifier import Verifier
from corrigo.train.rewards import Correctness
from tests.support.cases import LAST, MISREAD, QUESTION, REFERENCE, RIGHT

# Each with the parameters that it had, in order. More may follow them.
RELEASED = {
    "build": "recipe corpus problems limit",
    "open": "path at",
    "verify": "gold response",
    "Corpus": "path at",
    "Verdict": None,
    "CorrigoError": None,
    "UserError": None,
    "storage.records.segments.Kind": None,
    "storage.records.segments.Origin": None,
    "synth.corrections.method.method": "family needs takes",
    "synth.corrections.proposal.Proposal": "segments finished truncated restart probe evidence",
    "synth.corrections.proposal.Rejected": "gate reason segments",
    "synth.corrections.proposal.trained": "text kind origin",
    "synth.corrections.rollouts.go_on": "kit case start sample guidance max_tokens",
    "synth.corrections.fixes.fixes": "kit case longer",
    "synth.corrections.reflections.reflect": "kit case then restart among",
    "synth.corrections.reflections.reflected": "case reflection correction truncated restart",
    "synth.diagnosis.case.Finding": "step confidence explanation error_type description",
    "synth.verifier.Verifier": "name settings journal",
    "train.rewards.Correctness": "verifier verify",
    "flows.scheduled.scheduled_build": "recipe corpus changes train retries retry_seconds",
}
PLUGIN = """
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.fixes import fixes
from corrigo.synth.corrections.method import method
from corrigo.synth.corrections.reflections import reflect, reflected
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.diagnosis.case import Finding

def judge(gold, response):
    return response.rstrip(".").endswith(gold)

def locate(kit, case):
    assert case.gold == "58" and "baker" in case.question and case.reference and case.steps
    return Finding(step=1, confidence=0.9, explanation="The extra rolls add to the total.")

@method("reflection", needs="policy")
async def mend(kit, case, retry):
    assert case.problem.id == case.attempt.problem_id == case.diagnosis.problem_id
    assert case.kept()[0].text == case.prefix and case.error().text == case.wrong_step
    assert case.gap == "\\n" and len(case.siblings) == 1 and kit.teacher is None
    assert len(case.routes[0].after(case.prefix)) == 2
    assert (await kit.verifier.acheck(gold="58", response="58")).verdict == "correct"
    assert (await kit.policy.complete(kit.request("Hello", purpose="mine"))).text
    fix, *_ = await fixes(kit, case)
    rest = await go_on(kit, case, case.prefix + fix.text, sample=retry)
    assert (rest.segment().kind, rest.segment().origin) == (Kind.CONTINUATION, Origin.POLICY)
    return reflected(case, await reflect(kit, case), [fix.segment(), rest.segment()])
"""


@pytest.mark.parametrize(("name", "parameters"), RELEASED.items())
def test_a_released_name_takes_what_it_took(name, parameters):
    module, _, attribute = f"corrigo.{name}".rpartition(".")
    found = getattr(importlib.import_module(module), attribute)
    if parameters:
        wanted, taken = (
            parameters.split(),
            inspect.signature(getattr(found, "fn", found)).parameters,
        )
        assert list(taken)[: len(wanted)] == wanted


def test_the_verifier_and_the_reward_are_called_as_they_were():
    assert corrigo.verify(0.5, r"\boxed{1/2}") == corrigo.Verdict.CORRECT
    ruling = Verifier("math").check(gold="2", response="It is 3.")
    assert (ruling.verdict, ruling.answer, ruling.by) == ("wrong", "3", "exact")
    assert Correctness("math", {})(completions=["2", "3"], answer=["2", "2"]) == [1, 0]


def test_a_verifier_a_locator_and_a_method_written_for_the_release_make_a_row(builder, monkeypatch):
    (builder.folder / "old_plugin.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(builder.folder)
    monkeypatch.delitem(sys.modules, "old_plugin", raising=False)
    row = {"question": QUESTION, "answer": "58", "solution": REFERENCE}
    recipe = {
        "attempts": builder.write("a.jsonl", [row | {"responses": [MISREAD, RIGHT]}]),
        "task": {"verifier": "old_plugin:judge"},
        "diagnose": {"locate": ["old_plugin:locate"]},
        "correct": {"methods": ["old_plugin:mend"]},
    }
    builder.build(recipe, lambda request: LAST)
    (segments,) = builder.value("SELECT list(segments) FROM corrections")
    assert [s["kind"] for s in segments] == ["prefix", "error", "reflection", "fix", "continuation"]
    assert "The extra rolls add to the total." in segments[2]["text"]
