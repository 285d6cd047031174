import json

import pytest

from corrigo.pipelines.stages.importing.agent_logs import as_chat_rows
from corrigo.pipelines.stages.importing.choosing import choose_layout
from corrigo.pipelines.stages.importing.entries import read_entry
from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.pipelines.stages.importing.responses import read_responses
from corrigo.pipelines.stages.importing.rewards import read_reward
from corrigo.pipelines.stages.importing.settings import Source
from corrigo.storage.errors import UserError
from corrigo.storage.readers import BadRow, Row
from corrigo.storage.readers.columns import Sample
from corrigo.synth.tasks.task import Task
from corrigo.synth.tasks.trace import exchanges_of
from corrigo.synth.verifier.verifier import open_kind
from tests.support.agents import LOOKUP, calls, says, tool, user

Q, FOUND, END = "Which river runs through Brenhaven?", "FOUND on the Orla", "It is the Orla."
TOWN = {"town": "Brenhaven"}
ASKS = "Thought: I will look.\nAction: search[Brenhaven]"
ENDS = f"Thought: {END}\nAction: finish[Orla]"
REWARD = "Observation: Episode finished, reward = True"
CALL = '<tool_call>\n{"name": "lookup", "arguments": {"town": "Brenhaven"}}\n</tool_call>'
FLAT = {"name": "lookup", "arguments": json.dumps(TOWN)}
CHAT = [user(Q), calls("lookup", TOWN), tool(FOUND), says(END)]


def read(fields, kind="recorded"):
    (row,) = as_chat_rows([Row(1, fields)])
    kind = open_kind(Task(kind=kind))
    layout = choose_layout(Sample([row.fields]), Source(source="a"), "a", kind, attempts=True)
    (response,) = read_responses(row, layout, {})
    return read_entry(row, layout), response


def trained(response):
    return "".join(turn.text for turn in response.reply.turns if turn.train)


def atif(*steps):
    numbered = [{"step_id": n, **step} for n, step in enumerate(steps, 1)]
    agent = {"name": "a", "version": "1", "tool_definitions": [LOOKUP]}
    return {"schema_version": "ATIF-v1.8", "agent": agent, "steps": numbered}


STEPS = (
    {"source": "user", "message": [{"type": "text", "text": Q}]},
    {
        "source": "agent",
        "message": "",
        "tool_calls": [{"tool_call_id": "a", "function_name": "lookup", "arguments": TOWN}],
        "observation": {"results": [{"source_call_id": "a", "content": FOUND}]},
    },
    {"source": "agent", "message": END},
)
TRACE = {
    "task": {"type": "Rivers", "data": {"prompt": Q}, "key": "rivers-1"},
    "tools": [LOOKUP["function"]],
    "nodes": [
        {"message": user(Q), "sampled": False},
        {"parent": 0, "message": says("A branch that was given up."), "sampled": True},
        {"parent": 0, "message": {"role": "assistant", "tool_calls": [FLAT]}, "sampled": True},
        {"parent": 2, "message": tool(FOUND), "sampled": False},
        {"parent": 3, "message": says(END), "sampled": True},
    ],
    "rewards": {"right": {"score": 1.0, "weight": 0.5}, "tidy": {"score": 0.5}, "late": None},
}
WITH_FUNCTIONS = {
    "chat": {"messages": CHAT, "tools": [LOOKUP], "reward": 1},
    "with its last word apart": {"messages": CHAT, "output": END, "tools": [LOOKUP], "reward": 1},
    "cells of a CSV": {"messages": json.dumps(CHAT), "tools": json.dumps([LOOKUP]), "score": "1"},
    "encoded twice": {
        "prompt": [user(Q)],
        "completion": [calls("lookup", json.dumps(TOWN)), tool(FOUND), says(END)],
        "oai_tools": [LOOKUP],
        "reward": True,
    },
    "ShareGPT": {
        "conversations": [
            {"from": "human", "value": Q},
            {"from": "function_call", "value": json.dumps(FLAT)},
            {"from": "observation", "value": FOUND},
            {"from": "gpt", "value": END},
        ],
        "tools": json.dumps([LOOKUP["function"]]),
        "reward": 1,
    },
    "Responses API": {
        "responses_create_params": {"input": [user(Q)], "tools": [LOOKUP["function"]]},
        "response": {
            "output": [
                {"type": "function_call", **FLAT},
                {"type": "function_call_output", "output": FOUND},
                {"type": "message", "content": [{"type": "output_text", "text": END}]},
            ]
        },
        "reward": 1,
    },
    "verl": {
        "input": "system\n# Tools\n\nThey are within <tools></tools>:\n"
        f"<tools>\n{json.dumps(LOOKUP)}\n</tools>\n\nWrite <tool_call>\n</tool_call>\n"
        f"user\n{Q}\nassistant\n",
        "output": f"{CALL}user\n<tool_response>\n{FOUND}\n</tool_response>\nassistant\n{END}",
        "score": 1.0,
    },
    "verifiers": {"task": TRACE["task"], "traces": [TRACE]},
    "ATIF": atif(*STEPS) | {"extra": {"reward": 1}},
}
IN_WORDS = {
    "ReAct as a chat": [
        user(Q),
        says(ASKS),
        user(f"Observation: {FOUND}"),
        says(ENDS),
        user(REWARD),
    ],
    "ReAct after Alpaca's prompt": f"### Instruction:\n{Q}\n\n### Response:\n{ASKS}\n"
    f"Observation: {FOUND}\nAnswer: FOUND\nThought: FOUND\n{ENDS}\n{REWARD}\n",
    "ReAct after an example": f"Question: Why?\nAction 1: Finish[no]\nQuestion: {Q}\n"
    f"Thought 1: Hm.\nAction 1: Search[Brenhaven]\nObservation 1: {FOUND}\nThought 2: {END}\n"
    "Action 2: Finish[Orla]\nReward: 1.0",
    "ReAct in bold": [
        user(Q),
        says(
            f"**Action:** search[Brenhaven]\r\n**Observation:** {FOUND}\r\n**Action:** finish[Orla]"
        ),
    ],
    "LangChain": [
        user(Q),
        says(f"Action: search\nAction Input: Brenhaven\nObservation: {FOUND}\nFinal Answer: Orla"),
    ],
    "Search-R1, cut short": [
        user(Q),
        says(f"<search>Brenhaven</search>\n\n<information>{FOUND}<answer>Orla</answer>"),
    ],
    "Search-R1, told off": [
        user(Q),
        says(
            f"<search>Brenhaven</search> So.\n<information>{FOUND}</information>Hm.\n"
            "My previous action is invalid. FOUND. Let me try again.\n<answer>Orla</answer>"
        ),
    ],
    "SimpleDeepSearcher": [
        user(Q),
        says(
            "<|begin_search_query|>Brenhaven<|end_search_query|>\n\n"
            f"<|begin_search_result|>{FOUND}<|end_search_result|>\n\n\\boxed{{Orla}}"
        ),
    ],
}


@pytest.mark.parametrize("name", WITH_FUNCTIONS)
def test_each_format_gives_the_same_turns_tools_and_reward(name):
    entry, response = read(WITH_FUNCTIONS[name])
    assert (entry.question, response.prompt, response.system) == (Q, Q, None)
    turns = [(turn.role, turn.text.strip(), turn.train) for turn in response.reply.turns]
    assert turns == [("assistant", CALL, True), ("tool", FOUND, False), ("assistant", END, True)]
    assert (response.tools, response.meta["reward"]) == ([LOOKUP], 1)


@pytest.mark.parametrize("name", IN_WORDS)
def test_a_search_in_words_is_a_call_and_what_it_found_is_masked(name):
    entry, response = read({"traj": IN_WORDS[name], "gt": "Orla"}, "qa")
    (call,) = exchanges_of(response.reply.turns)[0].calls
    assert (entry.question, call.name, call.arguments) == (Q, "search", {"query": "Brenhaven"})
    assert "Orla" in trained(response) and "FOUND" not in trained(response)
    assert FOUND in response.reply.text and "reward" not in response.reply.text.lower()


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [user(Q), says("Hm."), {"role": "environment", "content": FOUND}, says(END)]},
        {"messages": [user(Q), says(FOUND) | {"weight": 0}, user("Go on."), says(END)]},
        {"prompt": [user(Q)], "completion": [says("Which?"), user(FOUND), says(END)]},
        {"prompt": [user(Q), says(FOUND), user("Sure?")], "completion": END},
        {"prompt": Q, "output": f"Which?\nuser\n{FOUND}\nassistant\n{END}"},
        atif(STEPS[0], {"source": "agent", "message": FOUND, "is_copied_context": True}, *STEPS),
    ],
)
def test_only_what_the_model_wrote_in_this_attempt_is_trained(fields):
    entry, response = read(fields | {"reward": 1, "extra": {"reward": 1}})
    assert (response.prompt or entry.question) == Q and FOUND in response.reply.text
    assert END in trained(response) and FOUND not in trained(response)


def test_outputs_follow_the_order_of_their_calls_even_if_empty():
    both = calls("lookup", TOWN, {"town": "</tool_call>"})
    _, response = read(
        {"traj": [user(Q), both, tool("", "c1"), tool(FOUND), says(END)], "score": 1}
    )
    first, _ = exchanges_of(response.reply.turns)
    assert [call.arguments["town"] for call in first.calls] == ["Brenhaven", "</tool_call>"]
    assert [reply.text for reply in first.replies] == [f"{FOUND}\n", "\n"]


def test_an_id_still_comes_from_the_call_as_the_file_spells_it():
    spelt = f"<tool_call>\n{json.dumps(FLAT)}\n</tool_call>"
    assert read(WITH_FUNCTIONS["chat"])[1].reply.given == f"{spelt}\n{FOUND}\n{END}"


def test_a_rollout_that_broke_down_is_cut_off_and_a_broken_trace_is_set_aside():
    assert read(TRACE | {"errors": [{"message": "lost"}]})[1].finish_reason == "length"
    (row,) = as_chat_rows([Row(3, atif({"message": "No source."}))])
    assert isinstance(row, BadRow) and "source" in row.reason


@pytest.mark.parametrize(
    ("value", "reward"),
    [("TRUE", 1), (" 0,5", 0.5), (-1, -1), ({"reward": 0, "x": 1}, 0), ("", None), ("n/a", None)],
)
def test_a_reward_is_read_however_it_was_saved(value, reward):
    assert read_reward(value) == reward


@pytest.mark.parametrize("value", ["1,000", [0, 1], {"a": 1, "b": 0}, "inf"])
def test_what_is_not_one_reward_is_never_guessed_at(value):
    with pytest.raises(Unusable, match="not one number"):
        read_reward(value)


def test_attempts_group_by_task_within_an_environment_or_else_by_prompt(builder, imported):
    def rows(system, *tasks):
        opening = {"role": "system", "content": system}
        return [
            {"task_id": task, "reward": 5, "traj": [opening, user(text), says(f"{n}")]}
            for n, (task, text) in enumerate(tasks)
        ]

    files = [
        builder.write("air.jsonl", rows("Air", (0, "Hi"), (0, "Hello"), (1, "Hi"))),
        builder.write("shop.jsonl", rows("Shop", (0, "Hi"), (None, "Hey"), (None, "Hey"))),
    ]
    with pytest.raises(UserError, match="kind: recorded"):
        imported(attempts=files)
    imported(attempts=files, task={"kind": "recorded"})
    sizes = builder.sql("SELECT count(*) AS n FROM attempts GROUP BY problem_id ORDER BY n")
    assert [row["n"] for row in sizes] == [1, 1, 2, 2]
    assert "verify.full_reward" in builder.messages.warnings[0]


def test_a_harbor_job_takes_each_reward_from_its_trial(builder, imported):
    def write(trial, reward):
        (folder := builder.folder / "job" / trial / "agent").mkdir(parents=True, exist_ok=True)
        (folder / "trajectory.json").write_text(json.dumps(atif(*STEPS), indent=2))
        result = {"task_name": "rivers", "verifier_result": {"rewards": {"reward": reward}}}
        (folder.parent / "result.json").write_text(json.dumps(result, indent=2))

    for rewards in ((1, 0), (1, 1)):
        write("a", rewards[0]), write("b", rewards[1])
        imported(attempts=str(builder.folder / "job"), task={"kind": "recorded"})
        found = builder.value("SELECT list(meta.reward::DOUBLE ORDER BY line) FROM attempts")
        assert found == list(rewards) and builder.value("SELECT count(*) FROM problems") == 1


@pytest.mark.parametrize(
    "columns", [{"agent": "react", "steps": 3}, {"task": "map", "nodes": 5, "traces": ["a"]}]
)
def test_columns_that_only_share_the_names_of_an_agents_format_are_plain(columns):
    assert trained(read({"messages": CHAT, "reward": 1} | columns)[1]) == f"{CALL}\n{END}"


def test_messages_whose_role_is_their_type_are_one_trace():
    trace = [
        {"type": "human", "content": Q},
        {"type": "ai", "content": "", "tool_calls": [{"name": "lookup", "args": TOWN}]},
        {"type": "tool", "content": FOUND},
        {"type": "ai", "content": END},
    ]
    _, response = read({"question": Q, "trajectory": trace, "reward": 1})
    assert trained(response) == f"{CALL}\n{END}"


@pytest.mark.parametrize("steps", [[ASKS, FOUND, ENDS], [{"response": ASKS}, {"response": ENDS}]])
def test_the_steps_of_a_log_are_not_taken_for_so_many_attempts(steps):
    with pytest.raises(UserError, match="`trace` is a list, but not of messages"):
        read({"question": Q, "trace": steps, "reward": 1})


def test_nothing_is_trained_that_answers_a_users_picture():
    shown = user([{"type": "image_url", "image_url": {"url": "a.png"}}, {"text": "And here?"}])
    _, response = read({"messages": [*CHAT, shown, says("The Wen.")], "reward": 1})
    assert trained(response).strip() == f"{CALL}\n{END}"
    with pytest.raises(Unusable, match="the prompt holds a picture"):
        read({"messages": [shown, says("The Wen.")], "reward": 1})
