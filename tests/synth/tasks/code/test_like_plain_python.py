"""A verdict is the one that the tests would give if they shared a process with the program."""

import pytest

from tests.support.tooling import block, needs_sandbox
from tests.synth.tasks.code.test_verdicts import rule

pytestmark = needs_sandbox

CHANGES = """
import collections, typing
def flip(rows):
    for row in rows: row.reverse()
def order(xs): xs.sort()
def link(graph): graph[0].append(graph)
def grid(n): return [[0] * n] * n
def shallow(rows): return list(rows)
def count(n): yield from range(n)
def echo(value): return value
class Point(typing.NamedTuple):
    x: int
    def twice(self): return 2 * self.x
"""
SEEN = """
row, xs, graph = [1, 2], [2, 1], collections.defaultdict(list, {0: []})
flip((row,))
order(xs=xs)
link(graph)
assert row == [2, 1] and xs == [1, 2] and graph[0][0] is graph
assert (rows := grid(2))[0] is rows[1]
assert shallow([row])[0] is row
assert isinstance(count(1), types.GeneratorType) and not isinstance(count(1), list)
assert Point(2).twice() == 4 and [Point(2)] == [(2,)] and isinstance(Point(2), tuple)
values = [uuid.UUID(int=1), array.array("i", [1])]
assert [*map(str, echo(values))] == [*map(str, values)]
"""


def test_shared_and_changed_containers_are_seen_as_such():
    ruling = rule(block(CHANGES), test=SEEN)
    assert (ruling.feedback, ruling.verdict) == (None, "correct")


def test_feedback_names_the_objects_that_were_passed():
    test = "class Box:\n    def __repr__(self): return 'Box()'\nassert size(Box()) == 1"
    assert rule("def size(box): return 0", test=test).feedback.endswith(
        "`size(Box())` returns `0`."
    )


@pytest.mark.parametrize(
    "tests",
    [
        "def test_a(): assert f(0) == 0\nasync def test_b(): assert f(1) == 1",
        "def one(): assert f(1) == 1\ndef run(): one()\nif __name__ == '__main__': run()",
        "from __future__ import annotations\nimport app.maths as m\nassert math.floor(m.f(1)) == 1",
        "from .solution import f\nassert f(1) == 1",
    ],
    ids=["async", "main block", "package", "relative"],
)
def test_every_test_of_a_file_is_run(tests):
    rulings = [rule(f"def f(x): return {result}", test=tests) for result in ("x", "0")]
    assert [ruling.verdict for ruling in rulings] == ["correct", "wrong"]


@pytest.mark.parametrize(
    "blocks",
    [
        ["LEAST = 3", "def f(x): return max(x, LEAST)"],
        ["def f(x): return g(x)", "def g(x): return 3", "def test_f(): assert f(1)"],
        ["def f(x): return 3", "f = f(1)\nprint(f)"],
    ],
    ids=["constant before", "helper after", "name reused"],
)
def test_a_program_may_be_spread_over_blocks(blocks):
    ruling = rule("Then:\n".join(map(block, blocks)), test="assert f(1) == 3")
    assert ruling.verdict == "correct" and "test_f" not in ruling.answer


@pytest.mark.parametrize(
    ("printed", "wanted", "verdict"),
    [
        ("1.1", "1.10", "wrong"),
        ("1234567.00", "1234568.00", "wrong"),
        ("*\n***\n*", " *\n***\n *", "wrong"),
        ("0.5 \n", "0.500000000", "correct"),
        ("0.30000000000000004", "0.3", "correct"),
    ],
)
def test_only_a_long_decimal_is_approximate(printed, wanted, verdict):
    pairs = [{"input": "", "output": wanted}]
    assert rule(block(f"print({printed!r})"), tests=pairs).verdict == verdict
