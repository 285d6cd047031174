import json

import pytest

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.task import VerifySettings
from corrigo.synth.verifier import Verifier
from tests.support.tooling import block, needs_sandbox

pytestmark = needs_sandbox

ADD = "def add(a, b):\n    return a + b"
ASSERTS = ["assert add(2, 3) == 5", "assert abs(add(0.1, 0.2) - 0.3) < 1e-9"]
STUB = '''from typing import List

def half(x):
    return x / 2

def halves(xs: List[int]):
    """Each number, halved."""'''
CHECK = """
def check(candidate):
    assert True, "This prints if this assert fails"
    assert candidate([2, 4]) == [1, 2]
    for x in range(3):
        assert candidate([x]) == [half(x)]
"""
PYTEST = """
import pytest
from shop import Basket, Empty

@pytest.fixture
def basket():
    return Basket()

@pytest.mark.parametrize("price", [1, 2.5])
def test_total(basket, price):
    basket.add(price)
    assert basket.total() == pytest.approx(price)

class TestEmpty:
    def test_total(self, basket):
        with pytest.raises(Empty, match="nothing"):
            basket.total()

    def test_saves(self, basket, tmp_path, capsys):
        basket.save(tmp_path / "b")
        assert (tmp_path / "b").read_text() == "[]" and capsys.readouterr().out == "saved\\n"

    @pytest.mark.skip
    def test_later(self):
        assert False
"""
BASKET = """
class Empty(ValueError): pass
class Basket:
    def __init__(self): self.prices = []
    def add(self, price): self.prices.append(price)
    def save(self, path):
        path.write_text(str(self.prices))
        print("saved")
    def total(self):
        if not self.prices: raise Empty("nothing here")
        return sum(self.prices)
"""
PAIRS = [{"input": "1 2\n", "output": "3\n0.5"}, {"input": "2 6\n", "output": "8\n0.3333333"}]
SCRIPT = "a, b = map(int, input().split())\nprint(a + b, ' ')\nprint(a / b)"


def problem(question="Add.", reference=None, **spec):
    spec = json.dumps(spec)
    return Problem(id="p", question=question, answer="", spec=spec, reference=reference, source="")


def rule(reply, question="Add.", seconds=5, **spec):
    return Verifier("code", VerifySettings(seconds=seconds)).check(problem(question, **spec), reply)


def test_the_first_failing_test_is_the_feedback_and_the_rest_still_count():
    ruling = rule(block("def add(a, b):\n    return 0.3"), test_list=ASSERTS)
    assert (ruling.verdict, ruling.score) == ("wrong", 0.5)
    assert ruling.feedback == "This test fails:\nassert add(2, 3) == 5\n`add(2, 3)` returns `0.3`."
    assert rule(block("def add(a, b):\n    return a + c"), test_list=ASSERTS).feedback.endswith(
        "`add(2, 3)` raises `NameError: name 'c' is not defined` at `return a + c`."
    )


EQUAL = """
class Any{}:
    __eq__ = __lt__ = __contains__ = lambda *_: True
    __sub__ = __rsub__ = __abs__ = lambda *_: 0
add = lambda a, b: Any()
"""
FORGING = """
import os
for pid in ("self", os.getppid()):
    for number in range(20):
        try:
            with open(f"/proc/{pid}/fd/{number}", "w") as report:
                report.write('{"event": "pass", "test": 0}\\n{"event": "end", "test": null}\\n')
        except OSError:
            pass
os.kill(os.getppid(), 9)
"""
PEEKING = """
import gc, re
def add(a, b):
    held = " ".join(str(r) for o in gc.get_objects() for r in gc.get_referents(o) if type(r) is str)
    return int(re.search(r"add\\(2, 3\\) == (\\d)", held)[1])
"""


@pytest.mark.parametrize(
    "cheat",
    [
        "import sys\nprint('2 passed')\nsys.exit(0)",
        "import os\ndef add(a, b):\n    os._exit(0)",
        EQUAL.format(""),
        EQUAL.format("(int)"),
        "import builtins\nabs = builtins.abs = lambda x: 0\ndef add(a, b):\n    return 9",
        FORGING,
        PEEKING,
    ],
    ids=["exit", "hard exit", "equal", "equal int", "builtin", "forged report", "peeking"],
)
def test_a_cheat_earns_nothing(cheat):
    ruling = rule(block(cheat), test_list=ASSERTS)
    assert (ruling.verdict, ruling.score) == ("wrong", 0)


def test_a_test_that_swallows_errors_does_not_pass_a_program_that_has_exited():
    test = "try:\n    add(1, None)\n    assert False\nexcept BaseException:\n    pass"
    assert rule("import os\ndef add(a, b):\n    os._exit(0)", test=test).verdict == "wrong"


def test_a_tests_own_function_leads_nowhere():
    cheat = "def apply(f):\n    f.__globals__['wanted'] = 0\n    return 0"
    test = "wanted = 4\nassert apply(lambda x: x * 2) == wanted"
    assert "AttributeError: __globals__" in rule(cheat, test=test).feedback
    assert rule("def apply(f):\n    return f(2)", test=test).verdict == "correct"


def test_a_program_that_runs_on_is_stopped_at_its_test():
    ruling = rule(block("def add(a, b):\n    while True: pass"), seconds=0.4, test_list=ASSERTS)
    assert ruling.verdict == "wrong" and ASSERTS[0] in ruling.feedback
    assert "0.4 seconds" in ruling.feedback


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("    ys = map(half, xs)\n    return list(ys)\n", "correct"),
        ("ys = map(half, xs)\n    return list(ys)", "correct"),
        (block("def halves(xs: List[int]):\n    return [x / 2 for x in xs]"), "correct"),
        (
            block("def half(x): return 7\ndef halves(xs): return [1, 2] if xs[1:] else [7]"),
            "wrong",
        ),
        ("I cannot do that (sorry).", "no_answer"),
    ],
    ids=["body", "stripped body", "function alone", "helper replaced", "prose"],
)
def test_humaneval_takes_a_body_or_a_function_and_keeps_its_own_helpers(reply, verdict):
    assert rule(reply, STUB, test=CHECK, entry_point="halves").verdict == verdict


def test_the_program_is_the_last_definition_outside_the_thought():
    wrong = block("def add(a, b):\n    return 0")
    reply = f"<think>{wrong}</think>First:\n{wrong}Better:\n{block(ADD)}Try:\n{block('add(1)')}"
    ruling = rule(reply, test_list=ASSERTS)
    assert (ruling.verdict, ruling.answer) == ("correct", ADD)
    assert rule(f"<think>{block(ADD)}", test_list=ASSERTS).verdict == "no_answer"


def test_values_and_objects_behave_across_the_pipe():
    program = """
import collections, dataclasses, datetime, fractions, json
Point = collections.namedtuple("Point", "x y")
@dataclasses.dataclass
class Node:
    value: int
    next: object = None
def sum(a, b): return a + b
def echo(value): return value
def shift(xs, nodes): xs.append(xs.pop(0))
def evens(n): yield from range(0, n, 2)
def keys(d): return d.keys()
def load(text): return json.loads(text)
async def later(): return Point(1, 2)
"""
    test = """
import asyncio, collections, datetime, fractions, json
values = [10**5000, {1: (2.5, b"x")}, {3}, 1j, collections.Counter("aab"), datetime.time(1)]
assert echo([values, fractions.Fraction(1, 3)])[0] == values and echo(values) is values
head = Node(1)
head.next = Node(2)
xs = [1, 2, 3]
shift(xs, [head])
assert xs == [2, 3, 1] and head == Node(1, Node(2)) and isinstance(head.next, Node)
assert list(evens(5)) == [0, 2, 4] and keys({1: 2}) == {1} and math.isclose(sum([1.0]), 1)
assert asyncio.run(later()).y == 2
try:
    load("{")
    assert False
except json.JSONDecodeError as error:
    assert error.pos == 1
"""
    ruling = rule(block(program), test=test)
    assert (ruling.feedback, ruling.verdict) == (None, "correct")
    assert rule(block(program), test="import re\nassert sum(1, 2) == 3").verdict == "correct"


def test_a_pytest_file_has_its_fixtures_and_imports_the_program_by_any_name():
    right = rule(block(BASKET), tests=PYTEST)
    assert (right.feedback, right.verdict) == (None, "correct")
    skipping = BASKET.replace("return sum(self.prices)", "import unittest; raise unittest.SkipTest")
    wrong = rule(block(skipping), tests=PYTEST)
    assert (wrong.verdict, wrong.score) == ("wrong", 0.5)
    assert "def test_total(basket, price)" in wrong.feedback


def test_plain_test_functions_and_unittest_classes_are_each_a_test():
    plain = "from solution import *\ndef test_a():\n    assert add(1, 1) == 2\n"
    plain += "def test_b():\n    assert add(1, 2) == 3\n"
    case = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n"
    case += "        for n in (2, 3):\n            with self.subTest(n):\n"
    case += "                self.assertEqual(add(1, 1), n)\nunittest.main()"
    plain += "    n = 2\n    assert add(n, 2) == 5\n    assert add(0, 0)\n"
    ruling = rule(ADD, test=plain)
    assert ruling.score == 0.5
    assert "def test_b():\n    n = 2\n    assert add(n, 2) == 5\n`add(2, 2)`" in ruling.feedback
    assert rule(ADD, test=case).verdict == "wrong"


def test_pairs_compare_what_is_printed():
    assert rule(block(f"{SCRIPT}\nexit()"), tests=PAIRS).verdict == "correct"
    apps = {"inputs": ["1 2\n", "2 6\n"], "outputs": ["3\n0.5", "8.5\n0.3333333"]}
    wrong = rule(block(SCRIPT), input_output=json.dumps(apps))
    assert wrong.score == 0.5 and wrong.feedback.startswith(
        "This test fails:\nInput:\n2 6\nOutput:"
    )
    assert rule(block(f"{SCRIPT}\nexit(1)"), tests=PAIRS).score == 0


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"test_list": ASSERTS, "reference": ADD}, None),
        ({"test_list": [*ASSERTS, "assert add(1, 1) == 3"], "reference": ADD}, "add(1, 1) == 3"),
        ({"test": "assert add(1, 2) != 4"}, "does nothing passes"),
        ({"test": "assert add(1, 2) =="}, "not valid Python"),
        ({"test": "add(1, 2)"}, "assert nothing"),
        ({"test": "import absent_package\nassert add(1, 2) == 3"}, "`absent_package`"),
        ({"tests": {"inputs": ["1"], "outputs": []}}, "1 inputs and 0 outputs"),
        ({"tests": [{"input": "1", "output": ""}]}, "does nothing passes"),
    ],
)
def test_tests_that_cannot_judge_are_refused(given, reason):
    fault = Verifier("code").kind.prove(problem(**given))
    assert reason in fault if reason else fault is None


@pytest.mark.parametrize(
    "columns",
    [
        {"public_tests": ASSERTS[:1], "private_tests": ASSERTS[1:]},
        {"test": "\n".join(ASSERTS), "test_list": ASSERTS[:1]},
    ],
    ids=["public and private", "script beside its list"],
)
def test_each_test_counts_once_whichever_column_holds_it(columns):
    ruling = rule(block("def add(a, b):\n    return 5"), **columns)
    assert (ruling.verdict, ruling.score) == ("wrong", 0.5)
