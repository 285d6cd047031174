import pytest

from corrigo.storage.records.segments import Role
from corrigo.synth.tasks.trace import (
    Exchange,
    as_turns,
    inline_reply,
    is_failure,
    reply,
    split_inline,
)
from corrigo.synth.tools.calls import calls_in
from corrigo.synth.tools.rollback.mentions import scrubbed, scrubbed_code
from corrigo.synth.tools.rollback.state import Entangled, carried
from tests.support.tooling import ANSWER, QUESTION, block, output, traceback


@pytest.mark.parametrize(
    "text",
    [
        block("f(1)"),
        "Use <execute> tags. <execute> f(1) </execute>",
        "<code>\n```python\nf(1)\n```\n</code>",
        '<tool_call>{"name": "python", "arguments": "{\\"code\\": \\"f(1)\\"}"}</tool_call>',
    ],
)
def test_a_call_is_read_and_rewritten_in_its_own_spelling(text):
    (call,) = calls_in(text)
    (other,) = calls_in(call.with_code("g(2)"))
    assert (call.code, other.code, other.text[:5]) == ("f(1)", "g(2)", call.text[:5])


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Observation:\nZeroDivisionError: division by zero", True),
        ("\x1b[0;31mNameError\x1b[0m: name 's' is not defined", True),
        ("Execution timed out", True),
        ("cat: notes.txt: No such file or directory\nExit code: 1", True),
        ('{"stdout": "", "returncode": 127}', True),
        ('{"error": {"message": "no such city"}}', True),
        ('{"error": null, "exit_code": 0}', False),
        ("09:12 started\nValueError: no port\nExit status 0.", False),
        ('{"success": false}', True),
        ('{"output": "Error executing tool `pay`"}', True),
        ("<returncode>1</returncode>\n<output>\n</output>", True),
        ("Observation: Error: no such card", True),
        ("Command failed with exit code 2.\nNo such file", True),
        ('{"jobs": [{"error": "disk full"}]}', False),
        ('{"payment_id": 7, "status": "failed"}', False),
        ("It gives exit code 1 if nothing matches.", False),
        ("Doc 1 (Title: Python) A crash prints\nValueError: bad", False),
        ("Error: 0.003", False),
        ("The standard error is small", False),
    ],
)
def test_a_failure_is_told_from_a_result(text, failed):
    assert is_failure(text) is failed


def test_inline_outputs_are_split_off_only_after_a_call():
    text = f"Go.\n{block('f()')}{output(1)}Then\n{output(2)}{ANSWER}"
    first, last = split_inline(text)
    assert first.said + first.output + last.said == text and first.output == output(1)


def test_what_a_search_returned_is_not_trained():
    found = "<information>Oslo lies on a fjord.</information>\n"
    turns = as_turns(split_inline(f"<search>Oslo</search>\n{found}<answer>A fjord</answer>"))
    assert [turn.text for turn in turns if not turn.train] == [found]


def test_an_answer_that_the_harness_turned_down_is_not_trained():
    refusal = reply("Observation:\nYour answer is wrong.", Role.USER)
    turns = as_turns([Exchange("<solution> 9 </solution>", (refusal,)), Exchange(ANSWER)])
    assert [turn.train for turn in turns] == [False, False, True]


def ran(code, line=None):
    return Exchange(block(code), (inline_reply(traceback(code, line) if line else "1"),))


@pytest.mark.parametrize(
    ("failed", "line", "retry", "moved"),
    [
        ("a = 1\nb = a + 1\nc = 2\nsold", 4, "b", ["a = 1", "b = a + 1"]),
        ("a = 1\nsold", 2, "a = 2\na", []),
        ("sold\nb = 1", 1, "b = 2", []),
        ("import math\nxs = []\nxs.append(1)\nsold", 4, "xs", ["xs = []", "xs.append(1)"]),
    ],
)
def test_what_a_retry_needs_of_the_failed_call_moves_with_it(failed, line, retry, moved):
    assert carried([], [ran(failed, line)], [ran(retry)]) == moved


def test_what_a_failed_loop_left_half_done_cannot_be_moved():
    loop = "total = 0\nfor n in (1, 0):\n    total += 1 / n"
    assert isinstance(carried([], [ran(loop, 3)], [ran("total")]), Entangled)


def test_words_about_the_error_go_and_the_reasoning_stays():
    text = "Oops, I forgot to define it. Let me fix that and compute the total again.\n"
    assert scrubbed(text, QUESTION, answers_error=True) == "Let me compute the total.\n"
    asked = "The error in the estimate is 3. "
    assert scrubbed(asked, "Find the error in the estimate.") == asked
    code = "# Re-initializing a\na = 1  # corrected\n# Twice a\n2 * a"
    assert scrubbed_code(code, QUESTION) == "a = 1\n# Twice a\n2 * a"
