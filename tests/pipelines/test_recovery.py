"""Rows that show a call that came to nothing, and train on what follows it."""

import pytest

from tests.support.gazetteer import searching
from tests.support.searching import GOLD, ROW, own_cache, script  # noqa: F401
from tests.support.tooling import ANSWER, BROKEN, MENDED, QUESTION, block, needs_sandbox, output
from tests.support.workspaces import call, clawgym, turn_of, write_tasks

pytestmark = needs_sandbox
SILENT = "total = 7 * 12"
APOLOGY = "I am sorry, I cannot do this."


def build(builder, samples, retry=None, **sections):
    """Each sample makes its calls in turn, and gives up unless the last one shows the answer."""

    def policy(request):
        if request.prefix.endswith(output(54)):
            return ANSWER
        if request.purpose != "plain":
            return block(retry) if retry else APOLOGY
        calls = samples[request.sample][request.prefix.count("```output") :]
        return block(calls[0]) if calls else APOLOGY

    recipe = {
        "problems": builder.write("p.jsonl", [{"question": QUESTION, "answer": "54"}]),
        "task": {"tools": {}},
        "generate": {"samples": len(samples)},
        "correct": {"methods": ["recover"]},
    }
    builder.build(recipe | sections, policy=policy)
    return builder.sql("SELECT segments FROM sft WHERE method = 'recover'")


def trained(row):
    return [segment["text"] for segment in row["segments"] if segment["train"]]


@pytest.mark.parametrize("stalled", [BROKEN, SILENT])
def test_a_right_sample_follows_the_masked_call_at_no_cost(builder, stalled):
    (row,) = build(builder, [[stalled], [MENDED]])
    assert row["segments"][0]["text"] == block(stalled)
    assert trained(row) == [block(MENDED), ANSWER]
    assert APOLOGY not in str(row)
    assert {request.purpose for request in builder.policy.requests} == {"plain"}


def test_with_no_right_sample_the_retry_is_paid_for_once(builder):
    methods = {"methods": ["recover", "retry_call"]}
    (row,) = build(builder, [[BROKEN]], retry=MENDED, correct=methods)
    assert row["segments"][0]["text"] == block(BROKEN)
    assert trained(row) == [block(MENDED), ANSWER]
    assert builder.value("SELECT count(*) FROM corrections") == 2
    assert [request.purpose for request in builder.policy.requests].count("correct_call") == 1


def test_only_the_first_of_a_run_of_failures_stays(builder):
    (row,) = build(builder, [[BROKEN, "print(nothing)"], [MENDED]])
    assert "nothing" not in str(row) and trained(row) == [block(MENDED), ANSWER]


def test_a_sample_must_share_the_turns_before_the_failed_call(builder):
    assert not build(builder, [["print(7)", BROKEN], ["print(8)", MENDED]])


def test_shared_turns_are_not_repeated(builder):
    (row,) = build(builder, [["print(7)", BROKEN], ["print(7)", MENDED]])
    assert str(row).count("print(7)") == 1 and trained(row) == [block(MENDED), ANSWER]


def test_a_way_on_that_the_failed_call_would_spoil_is_refused(builder):
    assert not build(builder, [["print = None\n1 / 0"], [MENDED]])
    assert "replay" in builder.value("SELECT list(filter) FROM decisions WHERE stage = 'correct'")


def test_a_trace_that_gets_past_its_failed_call_is_no_case(builder):
    assert not build(builder, [[BROKEN, "print(53)"], [MENDED]], retry=MENDED)


def test_a_problem_keeps_one_recovery_beside_a_full_set_of_samples(builder):
    select = {"per_problem": 1, "validation": 0}
    rows = build(builder, [[BROKEN], ["print(nothing)"], [MENDED]], select=select)
    assert builder.value("SELECT count(*) FROM corrections") == 2
    assert len(rows) == builder.value("SELECT count(*) FROM sft WHERE method = 'plain'") == 1


@pytest.mark.parametrize("style", ["native", "tags"])
@pytest.mark.parametrize("refused", ["", "Lantern Guild"])
def test_a_search_goes_on_after_a_query_that_was_refused(builder, style, refused):
    def policy(request):
        rest = ("Brenhaven", f"Answer: {GOLD}") if request.sample else (refused, APOLOGY)
        return script("Lantern Guild", *rest, style=style)(request)

    recipe = {
        "problems": builder.write("q.jsonl", [ROW]),
        "task": {"kind": "search", "passages": {"results": 1}, "tools": {"style": style}},
        "generate": {"samples": 2},
        "correct": {"methods": ["recover"]},
        "select": {"validation": 0},
    }
    builder.build(recipe, policy)
    (row,) = builder.sql("SELECT segments FROM sft WHERE method = 'recover'")
    assert row["segments"][2]["text"] == searching(refused, style)
    assert trained(row) == [searching("Brenhaven", style), f"Answer: {GOLD}"]


LEDGER = {"input_files/ledger.txt": "40\n2\n"}
LIST, DONE = call("list_files"), "It is done."
READ, MISS, OTHER_MISS = (
    call("read_file", filename=n) for n in ("ledger.txt", "leger.txt", "sums")
)
WRITE = call("write_file", filename="out.txt", content="42")


def in_workspace(builder, method, *turns, request="Sum ledger.txt, into out.txt."):
    """The one sample says `turns`. In a correction the policy reads the input, and then writes."""

    def policy(asked):
        if asked.purpose == "plain":
            return turns[turn_of(asked)]
        said = "".join(message.content for message in asked.messages)
        return DONE if WRITE in said else WRITE if READ in said else READ

    recipe = {
        "problems": write_tasks(builder.folder / "tasks", a=clawgym(LEDGER, request)),
        "task": {"kind": "workspace"},
        "generate": {"samples": 1},
        "diagnose": {},
        "correct": {"methods": [method], "tries": 1},
    }
    builder.build(recipe, policy)
    return builder.sql("SELECT segments FROM sft")


@pytest.mark.parametrize("before", [[], [OTHER_MISS, LIST]])
def test_work_on_files_goes_on_from_the_error_that_it_never_got_past(builder, before):
    (row,) = in_workspace(builder, "recover", *before, MISS, APOLOGY)
    assert [s["text"] for s in row["segments"] if s["kind"] == "prefix"] == [*before, MISS]
    assert trained(row) == [READ, WRITE, DONE]


def test_a_failed_call_that_stays_is_not_replaced_and_gives_no_pair(builder):
    assert in_workspace(builder, "recover", MISS, "")
    assert not builder.sql("FROM preferences")


@pytest.mark.parametrize("method", ["retry_call", "reflect_and_call", "recover"])
def test_a_name_that_only_the_error_gave_is_used_only_with_the_error_in_view(builder, method):
    rows = in_workspace(builder, method, MISS, APOLOGY, request="Sum the input, into out.txt.")
    assert bool(rows) == (method == "recover")
