"""A user's function may return or raise anything. The model is told, and the build goes on."""

import asyncio
import dataclasses
import json
import sys
import threading

import pytest

from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.tools.calls import Call
from corrigo.synth.tools.failures import is_failure
from corrigo.synth.tools.functions import Function


@dataclasses.dataclass
class Order:
    id: int


def no_match():
    return next(order for order in [Order(1)] if order.id == 2)


def exits():
    sys.exit(2)


def refuses():
    raise PermissionError("A refund needs a manager.")


def orders():
    yield Order(1)


def board():
    return {(1, 2): "rook"}


def blocks():
    threading.Event().wait()


async def waits():
    await asyncio.Event().wait()


async def output(function, seconds=10):
    tool = Function(f"{__name__}:{function.__name__}", seconds)
    return await asyncio.wait_for(tool.run(Call("", 0, "f", {}, ""), [], None), 30)


@pytest.mark.parametrize("function", [no_match, exits, refuses])
async def test_whatever_it_raises_is_a_failed_call(function):
    assert is_failure(await output(function))


async def test_whatever_it_returns_is_shown_by_its_contents():
    assert json.loads(await output(orders)) == [{"id": 1}]
    assert json.loads(await output(board)) == {"1,2": "rook"}


@pytest.mark.parametrize("function", [blocks, waits])
def test_one_that_never_returns_costs_only_its_own_attempt(function):
    with pytest.raises(RequestFailed, match=r"task\.tools\.seconds"):
        asyncio.run(output(function, seconds=0.02))
