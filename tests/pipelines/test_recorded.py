import json

import pytest

import corrigo
from corrigo.storage.history import versions
from corrigo.synth.tools.calls import calls_in, spelt_call
from corrigo.synth.tools.side_effects import possible_change
from corrigo.train.exports import Options, export
from tests.support.agents import LOOKUP, calls, says, tool, user
from tests.support.building import Builder
from tests.support.tiny_model import tiny_model
from tests.train.templates import trained_text

WRONG, RIGHT = {"city": "Brenhaven"}, {"town": "Brenhaven"}
REFUSED, FOUND = '{"error": "OTHERS: no such argument"}', "OTHERS: the Orla"
OPENING = [user("Which river?"), says("In which town?"), user("OTHERS: Brenhaven.")]
RETRY = [calls("lookup", RIGHT), tool(FOUND), says("The Orla."), user("OTHERS: thanks.")]
TRACES = {
    "parallel": [calls("lookup", RIGHT, {"town": "Wend"}), tool(FOUND), tool("", "c1"), *RETRY[2:]],
    "ends on a call": RETRY[:2],
    "detour": [calls("lookup", WRONG), tool(REFUSED), *RETRY],
    "half done": [calls("book", RIGHT, WRONG), tool("Booked."), tool(REFUSED, "c1"), *RETRY],
    "wrote a file": [calls("bash", {"command": "touch a; ls b"}), tool("exit code 2"), *RETRY],
    "was told": [
        *(calls("lookup", WRONG), tool("Error: try Brenport")),
        *(calls("lookup", {"town": "Brenport"}), *RETRY[1:]),
    ],
    "asks first": [calls("book", WRONG), tool(REFUSED), *RETRY],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    builder = Builder(tmp_path_factory.mktemp("recorded"), pytest.MonkeyPatch())
    rows = [
        {"task_id": name, "messages": OPENING + trace, "tools": [LOOKUP], "reward": 1}
        for name, trace in TRACES.items()
    ]
    rows += [{"messages": OPENING[:2], "reward": reward} for reward in (0.5, None)]
    recipe = {"attempts": builder.write("a.jsonl", rows), "correct": {"methods": ["purify"]}}
    builder.build(recipe | {"task": {"kind": "recorded"}})
    return builder


def exported(built, format, **options):
    out = built.folder / f"{format}.jsonl"
    export(built.store, versions.latest(built.store), format, out, Options(**options))
    return [json.loads(line) for line in out.read_text().splitlines()]


def of_task(name):
    return f"problem_id IN (SELECT id FROM problems WHERE (spec ->> 'task_id') = '{name}')"


def test_only_a_full_reward_is_correct_and_a_missing_one_is_not_wrong(built):
    rows = built.sql("SELECT verdict, score FROM attempts WHERE line >= 7 ORDER BY line")
    assert [tuple(row.values()) for row in rows] == [
        ("correct", 1),
        ("wrong", 0.5),
        ("undecided", None),
    ]


def test_a_detour_is_taken_out_only_if_nothing_rests_on_it(built):
    (row,) = built.sql("SELECT segments FROM corrections")
    text = "".join(segment["text"] for segment in row["segments"])
    assert '"town"' in text and "city" not in text and "error" not in text
    refusals = """
    SELECT spec ->> 'task_id' AS task, filter FROM decisions JOIN problems ON id = problem_id
    WHERE stage = 'correct' AND NOT kept
    """
    assert {row["task"]: row["filter"] for row in built.sql(refusals)} == {
        "half done": "state",
        "wrote a file": "state",
        "was told": "hint",
        "asks first": "mention",
    }


@pytest.mark.parametrize(
    ("name", "command", "output", "is_safe"),
    [
        ("bash", "ls log 2>/dev/null | wc -l", "exit code 2", True),
        ("bash", "pyton run.py", "pyton: command not found", True),
        ("bash", "mkdir a && pyton run.py", "pyton: command not found", False),
        ("bash", "cat a > b", "exit code 1", False),
        ("bash", "find a -delete", "exit code 1", False),
        ("bash", "ls a\nrm b", "exit code 1", False),
        ("get_order", "7", "Error: timed out", True),
        ("pay", "7", "Error: timed out", False),
        ("pay", "7", "Error: no such card", True),
    ],
)
def test_a_failed_call_may_have_changed_something(name, command, output, is_safe):
    (call,) = calls_in(spelt_call({"name": name, "arguments": {"command": command}}))
    assert (possible_change(call, output) is None) is is_safe


def test_openai_rows_have_the_tools_and_pair_each_output_with_its_call(built):
    (row,) = exported(built, "openai", where=of_task("parallel"))
    *_, caller, first, second, last = row["messages"]
    assert row["tools"] == [LOOKUP] and last == says("The Orla.")
    made = caller["tool_calls"]
    assert [json.loads(call["function"]["arguments"]) for call in made] == [RIGHT, {"town": "Wend"}]
    assert [first, second] == [tool(FOUND, made[0]["id"]), tool("", made[1]["id"])]
    (row,) = exported(built, "openai", where=of_task("ends on a call"))
    assert row["messages"][-1]["tool_calls"][0]["function"]["name"] == "lookup"


def test_sharegpt_rows_have_function_calls(built):
    (row,) = exported(built, "sharegpt", where=of_task("parallel"))
    *_, caller, outputs, _ = row["conversations"]
    assert (caller["from"], outputs["from"]) == ("function_call", "observation")
    assert json.loads(caller["value"])[0] == {"name": "lookup", "arguments": RIGHT}
    assert json.loads(row["tools"]) == [LOOKUP]


def test_tokens_declare_the_tools_and_train_on_nobody_else(built, tmp_path):
    from corrigo.synth.engines.chat_template import load_tokenizer

    tokenizer = load_tokenizer(name := str(tiny_model(tmp_path)))
    rows = exported(built, "trl-sft", tokenizer=name)
    assert len(rows) == len(TRACES) + 1
    for row in rows:
        text = trained_text(tokenizer, row["labels"])
        assert "Look a town up." in tokenizer.decode(row["input_ids"]) and "In which town?" in text
        assert "OTHERS" not in text and "city" not in text


def test_a_dataset_in_memory_has_the_tools_as_objects(built):
    rows = corrigo.open(built.corpus).dataset("verl-sft", where=of_task("parallel"))
    assert rows[0]["tools"] == [LOOKUP]


def test_atif_reads_back_as_it_was(built, builder):
    exported(built, "atif")
    builder.build({"attempts": str(built.folder / "atif.jsonl"), "task": {"kind": "recorded"}})
    query = """
    SELECT prompt, [(s.role, trim(s.text, chr(10)), s.train) FOR s IN segments], tools::TEXT
    FROM sft ORDER BY ALL
    """
    assert builder.sql(query) == built.sql(query)
    assert builder.value("SELECT count(DISTINCT problem_id) FROM sft") == len(TRACES)


def test_a_log_in_one_text_trains_each_call_and_keeps_its_gold_in_atif(builder):
    first, last = "Thought: Look.\nAction: search[Brenhaven]", "Action: finish[Orla]"
    log = f"{first}\nObservation: {FOUND}\n{last}\nObservation: Episode finished, reward = True"
    rows = [{"question": "Which river?", "answer": ["The river Orla", "Orla"], "response": log}]
    builder.build({"attempts": builder.write("a.jsonl", rows), "task": {"kind": "qa"}})
    (row,) = exported(builder, "openai")
    assert row["messages"][1:] == [says(first), user(f"Observation: {FOUND}"), says(last)]
    (row,) = exported(builder, "atif")
    assert row["steps"][1]["tool_calls"][0]["arguments"] == {"query": "Brenhaven"}
    builder.build({"attempts": str(builder.folder / "atif.jsonl"), "task": {"kind": "qa"}})
    (read,) = builder.sql("SELECT response, verdict FROM attempts WHERE source LIKE '%atif%'")
    assert read == {"response": log.rpartition("\n")[0], "verdict": "correct"}
