import json
from typing import Literal

import pytest

from corrigo.storage.errors import UserError
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.tasks.task import Task
from corrigo.synth.tasks.trace import is_failure
from corrigo.synth.tools.calls import Call
from corrigo.synth.tools.functions import Function
from corrigo.synth.verifier.verifier import open_kind


def convert(amount: float, to: Literal["km", "m"] = "km", json: bool = False):
    """Convert miles."""
    if amount < 0:
        raise ValueError("a length cannot be negative")
    return {to: amount * (1.5 if to == "km" else 1500)}


async def fetch(page: str):
    raise ConnectionError("the line is down")


def anything(*values):
    pass


async def output(name, **arguments):
    return await Function(f"{__name__}:{name}", 10).run(Call("", 0, name, arguments, ""), [], None)


def test_the_declaration_comes_from_the_signature_and_the_docstring():
    declared = Function(f"{__name__}:convert", 10).declaration["function"]
    assert (declared["name"], declared["description"]) == ("convert", "Convert miles.")
    assert declared["parameters"]["required"] == ["amount"]
    assert declared["parameters"]["properties"]["to"]["enum"] == ["km", "m"]
    with pytest.raises(UserError, match=r"\*values"):
        Function(f"{__name__}:anything", 10)


async def test_a_bad_call_is_an_output_and_an_outage_is_not():
    assert json.loads(await output("convert", amount="2", json=True)) == {"km": 3}
    for arguments, cause in [
        ({}, "`amount`"),
        ({"amount": 1, "to": "yards"}, "`to`"),
        ({"amount": 1, "unit": "m"}, "`unit`"),
        ({"amount": -1}, "negative"),
    ]:
        said = await output("convert", **arguments)
        assert is_failure(said) and cause in said
    with pytest.raises(RequestFailed, match="line is down"):
        await output("fetch", page="a")


@pytest.mark.parametrize(
    ("kind", "more", "names"),
    [
        (None, [], ["convert"]),
        ("qa", ["python"], ["python", "convert"]),
        ("search", [], ["search", "convert"]),
    ],
)
def test_functions_join_any_kind_and_replace_python(kind, more, names):
    task = Task(kind=kind, functions=[f"{__name__}:convert", *more])
    assert [tool.declaration["function"]["name"] for tool in open_kind(task).offered()] == names
    assert task.tools.style == "native"
