import sys

import numpy as np
import pytest

from corrigo.storage.errors import UserError
from corrigo.synth.verifier import Verifier


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "own_judge.py").write_text(
        "result = None\n"
        "def judge(gold, response): return result\n"
        "def broken(gold, response): return 1 / 0\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("own_judge")
    del sys.modules["own_judge"]


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        (True, "correct"),
        (np.False_, "wrong"),
        (1.0, "correct"),
        (None, "undecided"),
        ("no_answer", "no_answer"),
    ],
)
async def test_a_function_may_give_a_bool_none_or_a_verdict(module, result, verdict):
    module.result = result
    ruling = await Verifier("own_judge:judge").acheck("1", "It is 2.")
    assert (ruling.verdict, ruling.answer, ruling.by) == (verdict, "2", "custom")


@pytest.mark.parametrize("result", ["yes", "True", 0.5, [True], np.array([1, 1])])
def test_any_other_result_is_the_users_error(module, result):
    module.result = result
    with pytest.raises(UserError, match="must return True, False, None"):
        Verifier("own_judge:judge").check("1", "2")


def test_a_failing_function_is_named(module):
    with pytest.raises(UserError, match=r"own_judge:broken.*ZeroDivisionError"):
        Verifier("own_judge:broken").check("1", "2")


def test_the_name_changes_with_the_functions_file(module, tmp_path):
    before = Verifier("own_judge:judge").name
    (tmp_path / "own_judge.py").write_text("def judge(gold, response): return True\n")
    assert Verifier("own_judge:judge").name != before


def test_an_unknown_name_is_refused():
    with pytest.raises(UserError, match="no verifier `maths`"):
        Verifier("maths")
