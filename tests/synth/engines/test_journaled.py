import asyncio

import pytest

from corrigo.storage.journal import Journal
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.budget import Allowance, Budget, Meter
from corrigo.synth.engines.journaled import JournaledEngine, recorded
from corrigo.synth.engines.protocol import BudgetSpent, Request, Sampling
from corrigo.synth.tasks.task import chat
from tests.support.scripted import ScriptedEngine


class Slow(ScriptedEngine):
    def __init__(self, seconds):
        super().__init__(lambda request: "one two three")
        self.seconds, self.busy, self.busiest = seconds, 0, 0

    async def complete(self, request):
        self.busy += 1
        self.busiest = max(self.busiest, self.busy)
        try:
            await asyncio.sleep(self.seconds)
            return await super().complete(request)
        finally:
            self.busy -= 1


@pytest.fixture
def journal(tmp_path):
    return Journal(open_store(tmp_path))


def ask(sample=0):
    return Request(messages=chat("q"), sampling=Sampling(max_tokens=10), purpose="t", sample=sample)


async def test_equal_calls_in_flight_share_one_completion(journal):
    model = Slow(0.01)
    async with JournaledEngine(model, "model", journal, Meter()) as engine:
        await asyncio.gather(*(engine.complete(ask(n % 2)) for n in range(6)))
    assert len(model.requests) == 2


async def test_a_call_that_nobody_waits_for_any_more_is_still_kept(journal):
    async with JournaledEngine(Slow(0.05), "model", journal, Meter()) as engine:
        caller = asyncio.create_task(engine.complete(ask()))
        await asyncio.sleep(0)
        caller.cancel()
    assert recorded(journal, "model", ask()).text == "one two three"


async def test_a_free_call_is_dropped_when_its_last_caller_leaves_and_can_be_asked_again(journal):
    model = Slow(600)
    async with JournaledEngine(model, "model", journal, Meter(), drops_unwanted=True) as engine:
        first, second = (asyncio.create_task(engine.complete(ask())) for _ in range(2))
        await asyncio.sleep(0.01)
        first.cancel()
        await asyncio.sleep(0.01)
        assert model.busy == 1
        model.seconds = 0
        second.cancel()
        await asyncio.sleep(0)  # The call is told to stop, and has not yet done so.
        assert (await engine.complete(ask())).text == "one two three"
    assert (model.busy, engine.in_flight, len(model.requests)) == (0, 0, 1)


async def test_an_error_drops_the_calls_in_flight_and_leaves_no_task(journal):
    model = Slow(600)
    with pytest.raises(ZeroDivisionError):
        async with JournaledEngine(model, "model", journal, Meter()) as engine:
            callers = [asyncio.create_task(engine.complete(ask(n))) for n in range(5)]
            await asyncio.sleep(0.01)
            raise ZeroDivisionError
    await asyncio.gather(*callers, return_exceptions=True)
    assert (model.busiest, model.busy, len(asyncio.all_tasks())) == (5, 0, 1)


async def test_a_budget_holds_with_many_calls_in_flight_and_the_journal_is_free(journal):
    model, meter = Slow(0.001), Meter(allowance=Allowance(Budget(tokens=1000)))
    async with JournaledEngine(model, "model", journal, meter) as engine:
        calls = (engine.complete(ask(n)) for n in range(500))
        results = await asyncio.gather(*calls, return_exceptions=True)
        assert isinstance(results[-1], BudgetSpent)
        assert await engine.complete(ask(0)) == results[0]
    assert 950 < meter.tally.prompt_tokens + meter.tally.completion_tokens <= 1000
    assert model.busiest > 10


async def test_a_score_is_paid_for_once_whoever_asks_and_however_they_sample(journal):
    model, meter = ScriptedEngine(str, logprob=lambda request, text: -len(text)), Meter()
    async with JournaledEngine(model, "model", journal, meter) as engine:
        first = await asyncio.gather(engine.score(ask(0), "a b"), engine.score(ask(1), "a b"))
        other = await engine.score(ask(), "a")
    async with JournaledEngine(model, "model", journal, meter) as engine:
        assert first == [await engine.score(ask(2), "a b")] * 2
    assert (first[0].logprobs, other.logprobs, len(model.requests)) == ((-3, -3), (-1,), 2)
    assert (meter.tally.calls, meter.tally.prompt_tokens, meter.tally.reused_calls) == (2, 3, 1)


async def test_a_score_that_the_budget_cannot_cover_is_not_asked_for(journal):
    model, meter = ScriptedEngine(str), Meter(allowance=Allowance(Budget(tokens=100)))
    async with JournaledEngine(model, "model", journal, meter) as engine:
        await engine.score(ask(), "short")
        with pytest.raises(BudgetSpent):
            await engine.score(ask(), "long " * 100)
    assert len(model.requests) == 1
