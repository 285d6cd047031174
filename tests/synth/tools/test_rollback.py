"""Each method for tool traces, with a proposal that holds and some that the gates turn away."""

import json

import pytest

from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.corrections import Correction
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.problems import Problem
from corrigo.synth.corrections.correcting import correct
from corrigo.synth.corrections.proposal import joined
from corrigo.synth.corrections.registry import methods_for
from corrigo.synth.corrections.settings import CorrectSettings
from corrigo.synth.diagnosis.cascade import as_diagnosis
from corrigo.synth.diagnosis.locator import Finding, WrongAttempt
from corrigo.synth.diagnosis.locators import rollout
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.maths.repair.case import MathCase
from corrigo.synth.tasks.task import Task
from corrigo.synth.tasks.trace import as_turns, split_inline
from tests.support.scripted import make_kit
from tests.support.tooling import (
    ANSWER,
    BROKEN,
    MENDED,
    QUESTION,
    UNLIKE,
    block,
    needs_sandbox,
    output,
    traceback,
)

FAILED = f"Subtract.\n{block(BROKEN)}{output(traceback(BROKEN, 1))}"
RETRY = f"Oops, I forgot a name.\n{block(MENDED)}{output(54)}"
MADE = f"First the rolls.\n{block('made = 12 * 7; made')}{output(84)}"
ADDED = f"{MADE}Now add.\n{block('made + 30')}{output(114)}So \\boxed{{114}} are left."


def trace(response, verdict="correct"):
    turns = as_turns(split_inline(response))
    return Attempt(
        id="a",
        problem_id="p",
        model="m",
        sample_index=0,
        prompt=QUESTION,
        response=response,
        steps=split_steps(response),
        turns=turns if len(turns) > 1 else None,
        verdict=Verdict(verdict),
    )


async def run(name, attempt, *replies, tools=None, wrong_at=None, teacher=None):
    """The correction, or else the gate that stopped it."""
    diagnosis: Diagnosis | None = None
    if wrong_at:
        step = next(i for i, text in enumerate(attempt.steps) if wrong_at in text)
        diagnosis = as_diagnosis(attempt, "test", Finding(step=step, confidence=1, explanation=""))
    case = MathCase(
        problem=Problem(id="p", question=QUESTION, answer="54", source="test", line=1),
        attempt=attempt,
        diagnosis=diagnosis,
        settings=CorrectSettings(tries=1),
    )
    said = iter(replies)
    kit = make_kit(lambda _: next(said), teacher, task=Task(tools={} if replies else tools))
    *_, last = await correct(kit, case, [methods_for(name, ["policy", "tools"], kit.kind)])
    assert isinstance(last, Correction | Decision)
    return last if isinstance(last, Correction) else last.filter


def rest_of(code):
    """A block that was opened for the policy."""
    return f"{code}\n```\n"


def depth(row):
    evidence = json.loads(row.evidence)
    return evidence["shallow"], evidence["deep"]


async def test_a_like_retry_takes_the_place_of_the_code_alone():
    row = await run("purify", trace(f"{FAILED}{RETRY}That fixed the error. {ANSWER}"))
    assert [(s.kind, s.train, s.text) for s in row.segments] == [
        ("prefix", True, "Subtract.\n"),
        ("fix", True, block(MENDED)),
        ("tool_output", False, output(54)),
        ("continuation", True, ANSWER),
    ]
    assert depth(row) == (1, 0)


async def test_an_unlike_retry_brings_its_own_reasoning():
    rest = f"Take a product.\n{block(UNLIKE)}{output(54)}{ANSWER}"
    row = await run("purify", trace(f"{MADE}{FAILED}Sorry about that. {rest}"))
    assert (joined(row.segments), depth(row)) == (MADE + rest, (0, 1))


@pytest.mark.parametrize(
    ("response", "verdict", "gate"),
    [
        (f"{FAILED}{RETRY}So \\boxed{{55}}.", "wrong", "answer"),
        (FAILED + ANSWER, "correct", "retries"),
        (FAILED * 4 + RETRY + ANSWER, "correct", "retries"),
        (f"{FAILED}{RETRY}Since 12 * 7 = 74, {ANSWER}", "correct", "equations"),
        (f"{FAILED}{RETRY}As the hint says, \\boxed{{54}}.", "correct", "mention"),
        (f"{FAILED}{RETRY}Then\n{output(54)}{ANSWER}", "correct", "format"),
    ],
)
async def test_a_trace_that_cannot_be_purified_is_left_alone(response, verdict, gate):
    assert await run("purify", trace(response, verdict)) == gate


@needs_sandbox
async def test_with_tools_the_purified_calls_are_run_again():
    sound = trace(FAILED + RETRY + ANSWER)
    assert isinstance(await run("purify", sound, tools={}), Correction)
    false = trace(FAILED + RETRY.replace("30", "31") + ANSWER)
    assert await run("purify", false, tools={}) == "replay"


@needs_sandbox
@pytest.mark.parametrize(
    ("code", "words", "depths"), [(MENDED, "Subtract.", (1, 0)), (UNLIKE, "Multiply.", (0, 1))]
)
async def test_a_live_retry_is_spliced_in_and_the_policy_goes_on(code, words, depths):
    given_up = trace(f"{FAILED}I cannot.", "no_answer")
    row = await run("retry_call", given_up, f"Oops. Multiply.\n{block(code)}", ANSWER)
    assert joined(row.segments) == f"{words}\n{block(code)}{output(54)}{ANSWER}"
    assert depth(row) == depths


@needs_sandbox
async def test_a_policy_that_only_talks_of_the_error_is_started_on_a_block():
    given_up = trace(f"{FAILED}I cannot.", "no_answer")
    row = await run("retry_call", given_up, "Define it.", rest_of(MENDED), ANSWER)
    assert joined(row.segments) == f"Subtract.\n{block(MENDED)}{output(54)}{ANSWER}"


@needs_sandbox
@pytest.mark.parametrize(
    ("name", "replies", "gate"),
    [
        ("retry_call", [block(BROKEN), rest_of(BROKEN), rest_of(BROKEN)], "retries"),
        ("retry_call", [block(MENDED), "So \\boxed{55}."], "answer"),
        ("retry_call", [block(MENDED), "word " * 2000], "truncation"),
        ("retry_call", [block("print(54)"), rest_of("x = 1"), rest_of(BROKEN)], "retries"),
        ("resample_with_tools", [block(BROKEN), ANSWER], "execution"),
        ("resample_with_tools", [block(r"print(r'\boxed{54}')"), "Done."], "answer"),
    ],
)
async def test_a_bad_live_proposal_is_rejected_by_the_right_gate(name, replies, gate):
    attempt = trace(f"{FAILED}So \\boxed{{9}}.", "wrong")
    assert await run(name, attempt, *replies, wrong_at="Subtract") == gate


@needs_sandbox
async def test_resampling_keeps_the_calls_before_the_wrong_step_and_their_variables():
    rest = block("made - 30")
    row = await run("resample_with_tools", trace(ADDED, "wrong"), rest, ANSWER, wrong_at="Now add")
    assert joined(row.segments) == MADE + rest + output(54) + ANSWER
    assert [s.train for s in row.segments] == [True, False, True, False, True]


async def test_a_method_for_plain_text_may_not_make_up_a_call():
    plain = trace("He has 84 + 30 = 114.\nSo \\boxed{114}.", "wrong")
    made_up = block(MENDED) + output(54) + ANSWER
    assert await run("resample", plain, made_up, wrong_at="114") == "format"


@needs_sandbox
async def test_the_rollout_locator_goes_on_with_tools():
    def policy(request):
        if "114" in request.prefix:
            return "So \\boxed{114}."
        return ANSWER if request.prefix.endswith(output(54)) else block("12 * 7 - 30")

    attempt = trace(ADDED, "wrong")
    case = WrongAttempt(
        attempt=attempt,
        problem=Problem(id="p", question=QUESTION, answer="54", source="t"),
        settings=DiagnoseSettings(rollouts=1),
    )
    finding = await rollout.locate(make_kit(policy, task=Task(tools={})), case)
    assert "made + 30" in "".join(attempt.steps[finding.step - 1 : finding.step + 1])
    assert await rollout.locate(make_kit(policy), case) is None


@needs_sandbox
async def test_the_teacher_mends_a_call_that_the_policy_cannot():
    call = json.dumps({"name": "python", "arguments": {"code": MENDED}})
    given_up = trace(f"{FAILED}I cannot.", "no_answer")
    row = await run(
        "retry_call", given_up, "No.", *[rest_of(BROKEN)] * 2, ANSWER, teacher=lambda _: call
    )
    assert joined(row.segments) == f"Subtract.\n{block(MENDED)}{output(54)}{ANSWER}"
    assert [s.origin for s in row.segments] == ["policy", "teacher", "tool", "policy"]


@needs_sandbox
async def test_a_call_that_printed_nothing_is_completed_if_the_policy_gave_up():
    silent = f"{block('left = 12 * 7 - 30')}{output('The code printed nothing.')}"
    attempt = trace(f"{silent}{silent}I cannot.", "no_answer")
    row = await run("retry_call", attempt, block("print(left)"), ANSWER)
    assert row.segments[0].text == block("left = 12 * 7 - 30\n\nprint(left)")


@needs_sandbox
async def test_a_failed_call_is_reflected_on_by_its_error():
    given_up = trace(f"{FAILED}I cannot.", "no_answer")
    row = await run("reflect_and_call", given_up, rest_of(MENDED), ANSWER)
    kinds = ["error", "tool_output", "reflection", "fix", "tool_output", "continuation"]
    assert [s.kind for s in row.segments] == kinds and not row.segments[0].train
    assert "failed with `NameError: name 'sold' is not defined`." in row.segments[2].text


@needs_sandbox
async def test_a_reflection_quotes_a_commands_last_words_and_not_its_status():
    failed = block(BROKEN) + output("sold: command not found\nExit status 127.")
    given_up = trace(f"{failed}I cannot.", "no_answer")
    row = await run("reflect_and_call", given_up, rest_of(MENDED), ANSWER)
    assert "failed with `sold: command not found`." in row.segments[2].text


@needs_sandbox
async def test_a_retry_takes_nothing_from_the_failed_call_that_it_defines_itself():
    broken, mended = "made = 12\nprint(made - sold)", "made = 12 * 7\nprint(made - 30)"
    given_up = trace(f"{block(broken)}{output(traceback(broken, 2))}I cannot.", "no_answer")
    row = await run("retry_call", given_up, block(mended), ANSWER)
    assert row.segments[0].text == block(mended)


@needs_sandbox
async def test_dropping_calls_must_not_leave_an_answer_straight_after_a_failed_one():
    assert await run("drop_calls", trace(FAILED + FAILED + ANSWER), tools={}) == "execution"
    mended = block(MENDED) + output(54) + ANSWER
    row = await run("drop_calls", trace(FAILED + FAILED + mended), tools={})
    assert joined(row.segments) == FAILED + mended


@needs_sandbox
@pytest.mark.parametrize(
    ("code", "is_trained"), [("84", False), ("print(84)", False), ("12 * 7", True)]
)
async def test_a_prefix_whose_call_only_echoes_a_number_gets_no_loss(code, is_trained):
    attempt = trace(f"{block(code)}{output(84)}{FAILED}So \\boxed{{9}}.", "wrong")
    row = await run("resample_with_tools", attempt, block(MENDED), ANSWER, wrong_at="Subtract")
    assert (row.segments[0].text, row.segments[0].train) == (block(code), is_trained)
