"""A server that has answered is waited for, however its absence shows."""

import asyncio

import pytest

from corrigo.storage.errors import UserError
from corrigo.synth.engines.choice import identify
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.engines.server import backend, connection, outages
from corrigo.synth.engines.server.faults import Kind
from corrigo.synth.engines.server.settings import OpenAISettings
from tests.support.server import CUT_OFF, Raw, ScriptedServer, error
from tests.synth.engines.test_server import ask, connected, echo_many


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(backend, "_FIRST_DELAY", 0.001)
    monkeypatch.setattr(outages, "_POLL", 0.001)
    monkeypatch.setitem(connection._PATIENCE, Kind.UNREACHABLE, 0.001)


def echo(call):
    return call.prompt


async def until_said(caplog, text):
    async with asyncio.timeout(60):
        while text not in caplog.text:
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("retries", [0, 8])
@pytest.mark.parametrize(
    "fault",
    [
        error(500),
        error(503),
        Raw("<html>Bad gateway</html>", 502),
        Raw("404 page not found", 404),
        error(404, "The model `m` does not exist."),
        Raw("<html>Back soon</html>"),
        CUT_OFF,
    ],
)
async def test_an_outage_that_outlasts_every_retry_costs_no_request(fault, retries, caplog):
    def script(call):
        return fault if 10 < server.totals.requests < 400 else call.prompt

    with ScriptedServer(script) as server:
        async with connected(server.url, concurrency=4, retries=retries) as engine:
            await echo_many(engine, 30)
    assert "has stopped answering" in caplog.text and "is back" in caplog.text


@pytest.mark.parametrize("has_generated", [True, False])
async def test_a_restart_between_stages_is_waited_for(has_generated, caplog):
    with ScriptedServer(echo) as server:
        if has_generated:
            async with connected(server.url) as engine:
                await echo_many(engine, 1)
        else:
            identify(OpenAISettings(model="m", base_url=server.url))
    async with connected(server.url) as engine:
        calls = asyncio.create_task(echo_many(engine, 5))
        await until_said(caplog, "Waiting up to 10 min")
        with ScriptedServer(echo, port=server.port):
            await calls


async def test_a_server_that_stays_away_stops_the_build_without_blaming_the_address(monkeypatch):
    monkeypatch.setattr(outages, "PATIENCE", 0.05)
    with ScriptedServer(lambda call: "x" if server.totals.requests == 1 else error(404)) as server:
        async with connected(server.url) as engine:
            await engine.complete(ask())
            with pytest.raises(UserError, match=r"stopped answering.*HTTP 404") as stop:
                await engine.complete(ask("next"))
    assert "base_url" not in str(stop.value)


async def test_a_bad_request_is_no_outage_though_the_server_knows_only_real_prompts(caplog):
    with ScriptedServer(lambda call: "x" if call.prompt == "good" else error(500)) as server:
        async with connected(server.url) as engine:
            await engine.complete(ask("good"))
            with pytest.raises(RequestFailed):
                await engine.complete(ask("bad"))
    assert not caplog.text


async def test_a_request_that_brings_the_server_down_is_given_up():
    down_until = 0

    def script(call):
        nonlocal down_until
        if call.prompt == "fatal":
            down_until = server.totals.requests + 10
        return error(502) if server.totals.requests < down_until else "x"

    with ScriptedServer(script) as server:
        async with connected(server.url) as engine:
            await engine.complete(ask())
            with pytest.raises(RequestFailed):
                await engine.complete(ask("fatal"))


def test_the_next_build_does_not_wait_for_a_server_that_it_has_not_seen(builder):
    problems = builder.write("p.jsonl", [{"question": "What is 2 + 3?", "answer": 5}])
    with ScriptedServer(lambda call: "5") as server:
        recipe = {"problems": problems, "policy": {"model": "m", "base_url": server.url}}
        builder.build({**recipe, "generate": {"samples": 1}})
    with pytest.raises(UserError, match="Cannot reach"):
        builder.build({**recipe, "generate": {"samples": 2}})
