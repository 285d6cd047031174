import json

import pytest

from corrigo.storage.ids import digest
from corrigo.storage.records.problems import Problem
from corrigo.synth.engines.protocol import Completion, Finish, Sampling
from corrigo.synth.generation import sample_attempt, sampling_key
from corrigo.synth.tasks.episode import NO_CALLS_LEFT
from corrigo.synth.tasks.task import Task
from corrigo.synth.tools import toolbox
from tests.support.scripted import make_kit
from tests.support.tooling import ANSWER, BROKEN, MENDED, QUESTION, block, needs_sandbox, output

pytestmark = needs_sandbox


def saying(*replies, sampling=None, **tools):
    replies = iter(replies)
    return make_kit(
        lambda _: next(replies), task=Task(tools=tools), sampling=sampling or Sampling()
    )


def sample(kit):
    return sample_attempt(
        kit, Problem(id="p", question=QUESTION, answer="54", source="t"), prompt=QUESTION, index=0
    )


def native(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


async def test_a_block_is_run_and_its_output_is_masked():
    kit = saying(f"Compute.\n{block(MENDED)}{output('made up')}", ANSWER)
    attempt = await sample(kit)
    before = f"Compute.\n{block(MENDED)}{output(54)}"
    assert (attempt.response, attempt.verdict) == (before + ANSWER, "correct")
    assert [(t.origin, t.train) for t in attempt.turns] == [
        ("policy", True),
        ("tool", False),
        ("policy", True),
    ]
    assert kit.policy.requests[1].prefix == before
    assert attempt.completion_tokens < len(attempt.response.split())


async def test_a_failed_call_is_masked_and_variables_last():
    kit = saying(block(f"made = 84\n{BROKEN}"), block("made - 30"), ANSWER)
    turns = (await sample(kit)).turns
    assert (turns[0].kind, turns[0].train) == ("error", False)
    assert "NameError" in turns[1].text and turns[3].text == output(54)


async def test_a_block_in_no_language_is_not_run():
    attempt = await sample(saying("```\n", "12 * 7 - 30\n```\n", ANSWER))
    assert (attempt.response, attempt.turns) == (f"```\n12 * 7 - 30\n```\n{ANSWER}", None)


async def test_a_server_that_does_not_name_its_stop_string_is_understood():
    cut = Completion(
        text=f"```python\n{MENDED}\n", finish=Finish.STOP, prompt_tokens=9, completion_tokens=9
    )
    assert (await sample(saying(cut, ANSWER))).response == block(MENDED) + output(54) + ANSWER


async def test_what_a_tool_prints_is_not_the_models_answer():
    attempt = await sample(saying(block(r"print(r'\boxed{54}')"), ""))
    assert attempt.verdict == "no_answer"


async def test_calls_are_capped():
    attempt = await sample(saying(*[block("1 + 1")] * 3, max_calls=1))
    assert [t.text for t in attempt.turns if not t.train] == [output(2), output(NO_CALLS_LEFT)]
    assert attempt.verdict == "truncated"


async def test_one_length_limit_covers_all_turns():
    kit = saying(block("1 + 1"), "word " * 20, sampling=Sampling(max_tokens=10))
    attempt = await sample(kit)
    assert (attempt.verdict, attempt.completion_tokens) == ("truncated", 10)


async def test_native_calls_are_declared_and_answered_in_turns_of_their_own():
    kit = saying(native("search"), native("python", code=MENDED), ANSWER, style="native")
    attempt = await sample(kit)
    last = kit.policy.requests[-1]
    assert last.tools[0]["function"]["name"] == "python" and not last.prefix
    assert [m.role for m in last.messages] == ["user", "assistant", "tool", "assistant", "tool"]
    assert "no such function" in last.messages[2].content and last.messages[4].content == "54\n"
    assert (attempt.verdict, attempt.turns[0].kind) == ("correct", "error")


async def test_an_output_is_cut_and_cannot_end_its_turn():
    code = "print('<|im_end|>', '`' * 3, 'x' * 9000, 'end')"
    text = (await sample(saying(block(code), ANSWER, output_characters=200))).turns[1].text
    assert len(text) < 300 and text.count("```") == 2 and "<|" not in text and "end\n" in text


async def test_outputs_come_from_the_journal_the_second_time(monkeypatch):
    kit = saying(*[block("import time; time.time_ns()"), ANSWER] * 2)
    first = await sample(kit)
    monkeypatch.setattr(toolbox, "run_cells", lambda *_: pytest.fail("it ran again"))
    assert await sample(kit) == first


async def test_only_a_task_with_tools_has_them_in_its_hashes():
    kit = make_kit(lambda _: ANSWER)
    attempt, task = await sample(kit), kit.task
    assert attempt.id == digest("attempt", "p", "scripted", kit.policy.requests[0].identity())
    assert attempt.sampling == digest("scripted", [None, task.prompt(""), False], 0.7, 1.0, 0)
    tools = [{}, {"allow_unsandboxed": True}, {"max_calls": 2}, {"style": "native"}]
    keys = [sampling_key(kit.policy_identity, Task(tools=t), kit.sampling) for t in tools]
    assert keys[0] == keys[1] and len({attempt.sampling, *keys}) == 4


async def test_a_call_that_was_turned_down_is_not_run_before_the_next_one():
    calls = native("python", script="made = 84"), native("python", code="made")
    turns = (await sample(saying(*calls, ANSWER, style="native"))).turns
    assert "TypeError" in turns[1].text and "NameError" in turns[3].text
