"""Calls, traces and a mark for the tests of tool use."""

import pytest

from corrigo.synth.tools.sandbox.bubblewrap import obstacle

needs_sandbox = pytest.mark.skipif(obstacle() is not None, reason=f"no sandbox: {obstacle()}")

QUESTION = "A baker makes 12 trays of 7 rolls and sells 30 rolls. How many rolls are left?"
ANSWER = "So \\boxed{54} rolls are left."
BROKEN, MENDED = "print(12 * 7 - sold)", "sold = 30\nprint(12 * 7 - sold)"
UNLIKE = "import math\nrolls = math.prod([12, 7])\nleft = rolls - 30\nleft"


def block(code):
    return f"```python\n{code}\n```\n"


def output(text):
    return f"```output\n{text}\n```\n"


def traceback(code, line, error="NameError: name 'sold' is not defined"):
    source = code.split("\n")[line - 1]
    return (
        f'Traceback (most recent call last):\n  File "<cell>", line {line}\n    {source}\n{error}'
    )
