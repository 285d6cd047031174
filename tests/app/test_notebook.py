"""A notebook calls the API from a thread that is running an event loop."""

import asyncio
import signal
import threading

import pytest

import corrigo
from corrigo.storage.history import versions
from corrigo.synth.tasks.kind import TaskKind
from tests.support.server import ScriptedServer


def test_an_interrupt_stops_a_build_and_the_next_one_goes_on(builder):
    interrupted = threading.Event()

    async def script(call):
        if not interrupted.is_set():
            interrupted.set()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            await asyncio.sleep(5)
        return "So \\boxed{4}."

    async def cell(url):
        recipe = {
            "problems": builder.write("p.jsonl", [{"question": "2 + 2?", "answer": "4"}]),
            "policy": {"engine": "openai", "model": "scripted", "base_url": url},
            "generate": {"samples": 1},
        }
        with pytest.raises(KeyboardInterrupt):
            corrigo.build(recipe, builder.corpus)
        assert not versions.version_numbers(builder.store)
        return corrigo.build(recipe, builder.corpus)

    # Not SIGINT, which `asyncio.run` handles in its own way, and a notebook does not.
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with ScriptedServer(script) as server:
            assert asyncio.run(cell(server.url)).sql("FROM attempts").height == 1
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_kind_may_prove_its_problems_with_a_coroutine(builder, monkeypatch):
    async def prove(self, problem):
        return "it is too easy" if problem.answer == "4" else None

    async def cell():
        rows = [{"question": f"{n} + {n}?", "answer": str(2 * n)} for n in range(1, 30)]
        return corrigo.build({"problems": builder.write("p.jsonl", rows)}, builder.corpus)

    monkeypatch.setattr(TaskKind, "prove", prove)
    assert asyncio.run(cell()).sql("SELECT reason FROM set_aside").item() == "it is too easy"
