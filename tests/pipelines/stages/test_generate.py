"""Builds against a scripted server: what is asked for, what it costs, and what survives."""

import asyncio
import random
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from corrigo.pipelines.dry_run import dry_run
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import checked_build, estimate_build
from corrigo.storage.errors import UserError
from corrigo.synth.engines.server import backend
from tests.support.server import CUT_OFF, Raw, ScriptedServer, error

ROWS = "FROM attempts ORDER BY id"
SPENT = "SELECT sum(calls)::INT, sum(prompt_tokens)::INT, sum(completion_tokens)::INT FROM usage"
PRICE = {"prompt": 1000, "completion": 4000}


def number(call):
    return int(re.search(r"\d+", call.prompt)[0])


def solve(call):
    """Right for some seeds only. A reply has as many words as its problem's number, plus two."""
    answer = 2 * number(call) + call.body["seed"] % 2
    return "so " * number(call) + f"{call.body['seed']} \\boxed{{{answer}}}"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(backend, "_FIRST_DELAY", 0.001)
    with ScriptedServer(solve) as server:
        yield server


@pytest.fixture
def recipe(builder, server):
    def make(problems=10, policy=None, budget=None, **generate):
        rows = [{"question": f"Double {n}.", "answer": str(2 * n)} for n in range(problems)]
        return {
            "problems": builder.write("problems.jsonl", rows),
            "policy": {"model": "m", "base_url": server.url, **(policy or {})},
            "generate": {"samples": 4, **generate},
            "budget": budget or {},
        }

    return make


def accounts_agree(builder, server):
    totals = server.totals
    served = (totals.completions, totals.prompt_tokens, totals.completion_tokens)
    return tuple(builder.sql(SPENT)[0].values()) == served


def test_a_build_asks_only_for_what_is_new_missing_or_cut_off(builder, server, recipe):
    def calls(**changes):
        return builder.build(recipe(**changes)).usage["calls"]

    assert calls(max_tokens=9) == 40
    assert builder.value("SELECT count(*) FROM attempts WHERE verdict = 'truncated'") == 8
    assert calls(max_tokens=20) == 8
    assert calls(max_tokens=20, samples=5) == 10
    assert calls(max_tokens=20, samples=5, problems=11) == 5
    assert builder.value("SELECT count(*) FROM attempts WHERE verdict <> 'truncated'") == 55
    assert accounts_agree(builder, server)


def test_a_build_that_needs_no_calls_needs_no_server(builder, server, recipe):
    builder.build(recipe())
    server.__exit__()
    assert not builder.build(recipe()).changed
    with pytest.raises(UserError, match="Cannot reach"):
        builder.build(recipe(policy={"revision": "newer"}))


def test_faults_lose_and_misplace_nothing(builder, server, recipe):
    faults, draw = (error(429), error(500), CUT_OFF, Raw("{"), Raw({})), random.Random(0)

    failed = set()

    # Each request fails once at most. A run of faults brings a health check, which is no call.
    async def script(call):
        await asyncio.sleep(draw.random() / 100)
        if draw.random() >= 0.1 or (key := (call.prompt, call.body["seed"])) in failed:
            return solve(call)
        failed.add(key)
        return draw.choice(faults)

    server.script = script
    builder.build(recipe(problems=50))
    rows = builder.sql(
        "SELECT p.answer, a.response FROM attempts a JOIN problems p ON p.id = problem_id"
    )
    assert len(rows) == 200 < server.totals.requests
    assert all(row["response"].count("so ") == int(row["answer"]) // 2 for row in rows)
    assert accounts_agree(builder, server)


def test_a_request_that_fails_for_good_is_recorded_and_retried(builder, server, recipe):
    server.script = lambda call: error(500, "bad luck") if number(call) == 3 else solve(call)
    builder.build(recipe())
    assert builder.sql("SELECT cause FROM failures") == [{"cause": "HTTP 500: bad luck"}] * 4
    assert builder.value("SELECT count(*) FROM attempts") == 36
    server.script = solve
    assert builder.build(recipe()).usage["calls"] == 4
    assert builder.sql("FROM failures") == []


def test_calls_paid_for_by_a_build_that_stopped_are_kept_and_counted(builder, server, recipe):
    server.script = lambda call: solve(call) if server.totals.completions < 15 else error(401)
    with pytest.raises(UserError, match="API key"):
        builder.build(recipe(policy={"concurrency": 1}))
    server.script = solve
    assert builder.build(recipe()).usage["reused_calls"] == 15
    builder.build(recipe(problems=11))
    assert server.totals.completions == 44 and accounts_agree(builder, server)


@pytest.mark.parametrize("budget", [{"tokens": 600}, {"cost": 1.0}])
def test_a_budget_is_nearly_used_never_passed_and_later_resumed(builder, server, recipe, budget):
    outcome = builder.build(recipe(policy={"price": PRICE}, budget=budget))
    usage = outcome.usage
    spent = {"tokens": usage["prompt_tokens"] + usage["completion_tokens"], "cost": usage["cost"]}
    ((name, cap),) = budget.items()
    assert 0.8 * cap < spent[name] <= cap and f"budget.{name}" in outcome.stopped
    assert builder.value("SELECT count(*) FROM attempts") == usage["calls"]
    assert builder.sql("FROM failures") == []
    assert builder.build(recipe()).stopped is None
    assert server.totals.completions == builder.value("SELECT count(*) FROM attempts") == 40


def test_a_reply_that_the_budget_cuts_short_is_no_attempt(builder, server, recipe):
    server.script = lambda call: "word " * 500
    assert builder.build(recipe(budget={"tokens": 200})).stopped
    assert server.totals.prompt_tokens + server.totals.completion_tokens <= 200
    assert builder.sql("FROM attempts") == []


def test_a_cap_on_money_needs_prices(builder, recipe):
    with pytest.raises(UserError, match="price"):
        builder.build(recipe(budget={"cost": 5}))


def test_adaptive_sampling_spends_on_the_uncertain(builder, server, recipe):
    def script(call):
        right = [True, False, len([c for c in server.calls if number(c) == 2]) % 3 == 0]
        right[2] |= server.totals.completions < 4
        return f"\\boxed{{{2 * number(call) if right[number(call)] else -1}}}"

    server.script = script
    adaptive = recipe(problems=3, samples=4, adaptive={"min_samples": 2, "max_samples": 7})
    builder.build(adaptive)
    counts = builder.value(
        "SELECT list(n ORDER BY line) FROM (SELECT p.line, count(*) AS n "
        "FROM attempts JOIN problems p ON p.id = problem_id GROUP BY ALL)"
    )
    assert counts == [2, 4, 7]
    assert not builder.build(adaptive).changed


def test_a_server_that_gives_every_sample_the_same_text_is_pointed_out(builder, server, recipe):
    server.script = lambda call: "word " * 30
    builder.build(recipe())
    assert any("identical" in warning for warning in builder.messages.warnings)


def estimate(builder, recipe):
    with checked_build(load_recipe(recipe), builder.corpus, dry=True) as build:
        return estimate_build(build), dry_run(build)


def test_a_dry_run_shows_prompts_and_costs_and_needs_no_server(builder, server, recipe):
    server.__exit__()
    whole = recipe(policy={"price": PRICE}, budget={"tokens": 100}) | {
        "diagnose": {},
        "correct": {},
    }
    text, found = estimate(builder, whole)
    generate, correct = found.lines
    assert (generate.calls, generate.completion_tokens) == (40, 40 * 300)
    assert generate.cost == pytest.approx(generate.prompt_tokens / 1000 + 48)
    assert correct.stage == "correct" and correct.calls
    for shown in ("Double 0.", "\\boxed{}", "<question>", "Cannot reach", "`budget.tokens`"):
        assert shown in text


def test_a_dry_run_shows_only_the_templates_that_the_recipe_can_send(builder, recipe):
    def shown(methods, **more):
        _, found = estimate(builder, recipe() | {"correct": {"methods": methods}} | more)
        return [title.split("`")[1] for title in found.prompts if title.startswith("Template")]

    assert shown(["reflect_retry"], diagnose={}) == ["correct_reflect", "correct_retry"]
    assert shown(["fresh_restart"], diagnose={}) == []
    assert shown(["fresh_restart"], diagnose={"locate": ["judge"]}, teacher=recipe()["policy"]) == [
        "diagnose_judge",
        "correct_restart",
        "correct_smooth",
    ]


@pytest.mark.parametrize(
    ("method", "each"),
    [
        ("exact_fix", 0),
        ("fix_and_continue", 3),
        ("step_patch", 10),
        ("self_intervention", 13),
    ],
)
def test_a_dry_run_counts_the_calls_of_each_method(builder, recipe, method, each):
    correct = {"methods": [method], "tries": 3, "rollouts": 5}
    _, found = estimate(builder, recipe() | {"diagnose": {}, "correct": correct})
    assert sum(line.calls for line in found.lines if line.stage == "correct") == 20 * each


def test_a_dry_run_counts_only_what_has_not_been_paid_for(builder, server, recipe):
    server.script = lambda call: solve(call) if server.totals.completions < 15 else error(401)
    with pytest.raises(UserError):
        builder.build(recipe(policy={"concurrency": 1}))
    server.script, asked = solve, server.totals.requests
    assert estimate(builder, recipe())[1].lines[0].calls == 25
    assert server.totals.requests == asked
    builder.build(recipe())
    assert estimate(builder, recipe())[1].lines == ()


@pytest.mark.integration
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_build_repeats_only_the_calls_in_flight(builder, server, recipe, ending):
    async def script(call):
        if server.totals.completions >= 100:
            await asyncio.sleep(600)
        return solve(call)

    server.script = script
    settings = recipe(problems=50, policy={"concurrency": 8})
    command = [
        Path(sys.executable).with_name("corrigo"),
        "build",
        builder.write("r.yaml", [settings]),
    ]
    with subprocess.Popen([*command, "--corpus", builder.corpus], stderr=subprocess.PIPE) as build:
        while server.totals.in_flight < 8 and build.poll() is None:
            time.sleep(0.05)
        time.sleep(0.5)
        build.send_signal(ending)
        said = build.communicate(timeout=60)[1].decode()
    assert ending == signal.SIGKILL or ("resume" in said and "Traceback" not in said)

    server.script = solve
    builder.build(settings)
    assert server.totals.completions == 200 and accounts_agree(builder, server)
    resumed = builder.sql(ROWS)
    builder.corpus.rename(builder.folder / "resumed")
    builder.build(settings)
    assert builder.sql(ROWS) == resumed
