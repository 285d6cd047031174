"""Logs in the shapes of other harnesses. Only the model's own, sound turns are trained on."""

import json

import pytest

from corrigo.synth.tasks.trace import split_inline
from corrigo.synth.tools.calls import calls_in, spelt_call
from corrigo.synth.tools.failures import is_failure
from corrigo.synth.tools.side_effects import possible_change
from tests.support.agents import calls, says, tool, user
from tests.support.building import Builder

TOWN, FOUND, DONE = {"town": "Wend"}, "OTHERS: the Orla", says("Done.")
CALL = spelt_call({"name": "lookup", "arguments": TOWN})
ASKS, USE = calls("lookup", TOWN), {"id": "c0", "name": "lookup", "input": TOWN}
PICTURE = [{"type": "image", "source": {"data": "AAAA"}}]


def run_by_the_server(use, result):
    found = {"type": result, "tool_use_id": "c0", "content": [{"type": "text", "text": FOUND}]}
    return [says([{"type": use, **USE}, found, {"type": "text", "text": "Done."}])]


WHOLE = {
    "anthropic's search": run_by_the_server("server_tool_use", "web_search_tool_result"),
    "anthropic's mcp": run_by_the_server("mcp_tool_use", "mcp_tool_result"),
    "bedrock": [
        says([{"toolUse": {"toolUseId": "c0", "name": "lookup", "input": TOWN}}]),
        user([{"toolResult": {"toolUseId": "c0", "content": [{"text": FOUND}]}}]),
        DONE,
    ],
    "vercel": [
        says([{"type": "tool-call", "toolCallId": "c0", "toolName": "lookup", "input": TOWN}]),
        tool([{"type": "tool-result", "toolCallId": "c0", "output": FOUND}]),
        DONE,
    ],
    "langchain": [ASKS | {"content": [{"type": "tool_use", **USE}]}, tool(FOUND), DONE],
    "data": [ASKS, {"role": "function", "content": {"river": FOUND}}, DONE],
    "a folder": [ASKS, tool([{"type": "file", "name": FOUND}]), DONE],
    "broken arguments": [
        says(None) | {"tool_calls": [{"function": {"name": "lookup", "arguments": '{"to'}}]},
        *(tool("Say that again."), ASKS, tool(FOUND), DONE),
    ],
}
BLIND = {
    "speaks on": [ASKS, DONE],
    "interrupted": [ASKS, user("Hello?"), DONE],
    "one of two": [calls("lookup", TOWN, TOWN), tool(FOUND, "c1"), DONE],
    "hosted search": [{"type": "web_search_call", "id": "w", "action": TOWN}, DONE],
}
COPIED = [
    calls("lookup", {"town": "Wen"}) | {"content": "I will look.", "weight": 0},
    *(tool("Error: no such place"), ASKS | {"weight": 0}, tool(FOUND), DONE),
]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    builder = Builder(tmp_path_factory.mktemp("logs"), pytest.MonkeyPatch())
    traces = WHOLE | {name: [ASKS, tool(FOUND), *rest] for name, rest in BLIND.items()}
    traces |= {"a picture": [ASKS, tool(PICTURE), DONE], "ends on a call": [ASKS], "copied": COPIED}
    logs = [{"messages": [user(name), *trace], "reward": 1} for name, trace in traces.items()]
    recipe = {"attempts": builder.write("a.jsonl", logs), "correct": {"methods": ["purify"]}}
    builder.build(recipe | {"task": {"kind": "recorded"}})
    return builder.sql("SELECT prompt, segments FROM sft")


def texts(rows, name, *, train):
    own = (row["segments"] for row in rows if row["prompt"] == name)
    return {"".join(s["text"] for s in one if s["train"] == train).strip() for one in own}


@pytest.mark.parametrize("name", WHOLE)
def test_the_call_is_trained_once_and_its_output_is_kept_masked(rows, name):
    assert texts(rows, name, train=True) == {f"{CALL}\nDone."}
    assert FOUND in texts(rows, name, train=False).pop()


@pytest.mark.parametrize("name", [*BLIND, "a picture", "ends on a call"])
def test_nothing_is_trained_that_rests_on_an_output_which_the_log_lacks(rows, name):
    assert texts(rows, name, train=True) == {CALL}


def test_purify_does_not_unmask_what_the_log_has_masked(rows):
    assert len(texts(rows, "copied", train=False)) == 2  # With the detour, and without.
    assert texts(rows, "copied", train=True) == {"Done."}


def result(text):
    return f"\n\n<|begin_search_result|>{text}<|end_search_result|>\n\n"


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("An error occurred while running the tool. Please try again.", True),
        ("Error invoking tool 'lookup' with kwargs {}", True),
        ("MCP error -32602: no such argument", True),
        (json.dumps([{"type": "text", "text": "Error: no such town"}]), True),
        (json.dumps([{"type": "log", "text": "Error: no such town"}]), False),
        ('{"status_code": 404, "detail": "Not Found"}', True),
        ('{"status": 404, "request_id": 7}', False),
        ('{"status": 200}', False),
        (result("\nYou have searched this query. Please refer to previous results.\n"), True),
        (result("\nThe maximum search limit is exceeded.\n"), True),
        (result("Error: a novel by Ann Wend."), False),
    ],
)
def test_failures_in_the_words_of_other_harnesses(output, failed):
    assert is_failure(output) is failed


@pytest.mark.parametrize("output", ["Error: 502 Bad Gateway", '{"status_code": 503}'])
def test_a_write_that_met_a_servers_fault_may_have_happened(output):
    (call,) = calls_in(spelt_call({"name": "pay", "arguments": {}}))
    assert possible_change(call, output) and not possible_change(call, "Error: it costs 503")


def test_a_result_is_masked_though_words_part_it_from_its_query():
    query = "<|begin_search_query|>Wend<|end_search_query|>"
    first, last = split_inline(f"{query} Let me see.{result(FOUND)}Done.")
    assert FOUND in first.output and last.said.strip() == "Done."
