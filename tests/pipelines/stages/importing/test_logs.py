import json

import pytest

from corrigo.pipelines.stages.importing.choosing import choose_layout
from corrigo.pipelines.stages.importing.entries import read_entry
from corrigo.pipelines.stages.importing.responses import read_responses
from corrigo.pipelines.stages.importing.settings import Source
from corrigo.storage.errors import UserError
from corrigo.storage.readers import Row
from corrigo.storage.readers.columns import Sample
from corrigo.synth.tasks.task import Task
from corrigo.synth.verifier.verifier import open_kind

Q, RIGHT = "What is 3 + 4?", "3 + 4 = \\boxed{7}"
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": Q}]
CHATML = f"<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{Q}<|im_end|>\n"
CHATML += "<|im_start|>assistant\n"


def read(row, name="a.jsonl", thinking=False, **columns):
    source = Source(source=name, columns=columns)
    layout = choose_layout(
        Sample([row]), source, name, open_kind(Task(thinking=thinking)), attempts=True
    )
    return read_entry(Row(1, row), layout), read_responses(Row(1, row), layout, {})


def completion(*texts, reason="stop"):
    choices = [
        {"message": {"role": "assistant", "content": text}, "finish_reason": reason}
        for text in texts
    ]
    return {"id": "c1", "model": "m", "choices": choices}


def item(text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content}


def harness_row(**changes):
    return {
        "doc_id": 0,
        "doc": {"question": Q, "answer": "3 + 4 = 7\n#### 7"},
        "target": "7",
        "arguments": {"gen_args_0": {"arg_0": CHATML, "arg_1": {"until": ["Q:"]}}},
        "resps": [[RIGHT]],
        "filtered_resps": ["7"],
        "filter": "strict-match",
        "prompt_hash": "ab12",
    } | changes


RESPONSE = {"object": "response", "text": {"format": {}}, "output": [item(RIGHT)]}
MESSAGE = {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
LOGS = {
    "verl": {"input": f"system\nBe brief.\nuser\n{Q}\nassistant\n", "output": RIGHT, "gts": "7"},
    "template": {"prompt": CHATML, "completion": f"{RIGHT}<|im_end|><|endoftext|>", "answer": 7},
    "template beside": {"problem": Q, "prompt": CHATML, "raw_output": RIGHT, "answer": 7},
    "decoded whole": {"prompt": CHATML, "output": f"{CHATML}{RIGHT}<|im_end|>", "answer": 7},
    "one text": {"text": f"{CHATML}{RIGHT}<|im_end|>", "answer": 7},
    "own header": {"messages": ASKED, "output": f"<|im_start|>assistant\n{RIGHT}", "answer": 7},
    "harness": harness_row(),
    "harness, by API": harness_row(arguments={"gen_args_0": {"arg_0": [json.dumps(ASKED)]}}),
    "gym": {"responses_create_params": {"input": ASKED}, "response": RESPONSE, "gold": 7},
    "proxy": {"request": {"messages": ASKED}, "response": completion(RIGHT), "gold": 7},
    "reply in a cell": {"messages": ASKED, "response": json.dumps(completion(RIGHT)), "gold": 7},
    "choices": {"messages": ASKED, **completion(RIGHT), "gold": 7},
    "Anthropic": {
        "messages": ASKED,
        "response": MESSAGE | {"content": [{"type": "text", "text": RIGHT}]},
        "gold": 7,
    },
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_one_plain_attempt(name):
    entry, (response,) = read(LOGS[name])
    assert (entry.question, entry.answer) == (Q, "7")
    assert (response.system, response.prompt, response.reply.text) == ("Be brief.", Q, RIGHT)


def test_the_items_of_one_response_are_its_turns():
    call = {"type": "function_call", "name": "py", "arguments": '{"code": "3+4"}'}
    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Add them."}]}
    summary = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "It adds."}]}
    output = [thought, call, {"type": "function_call_output", "output": "seven"}, summary]
    row = {"question": Q, "response": {"output": [*output, item(RIGHT)], "status": "incomplete"}}
    for columns in ({}, {"response": "response.output"}):
        _, (response,) = read(row, **columns)
        first, result, last = response.reply.turns
        assert "Add them." in first.text and '"name": "py"' in first.text and first.train
        assert (result.text, result.train, last.text) == ("seven\n", False, RIGHT)
    assert read(row)[1][0].finish_reason == "length"


def test_anthropics_tool_blocks_are_turns():
    use = {"type": "tool_use", "name": "py", "input": {"code": "3+4"}}
    chat = [
        *ASKED,
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [{"type": "tool_result", "content": "seven"}]},
        {"role": "assistant", "content": RIGHT},
    ]
    call, result, _ = read({"messages": chat})[1][0].reply.turns
    assert '"code": "3+4"' in call.text and (result.role, result.text) == ("tool", "seven\n")


def test_an_agents_decoded_rollout_does_not_train_on_its_tools_or_headers():
    call = '<tool_call>\n{"name": "py", "arguments": {"code": "3+4"}}\n</tool_call>'
    output = f"{call}\nuser\n<tool_response>\nseven\n</tool_response>\nassistant\n{RIGHT}"
    turns = read({**LOGS["verl"], "output": output})[1][0].reply.turns
    assert [turn.text.strip() for turn in turns if turn.train] == [call, RIGHT]


def test_each_choice_is_an_attempt_with_its_model_and_ending():
    _, found = read({"question": Q, "response": completion("6", "7", reason="content_filter")})
    assert [(r.reply.text, r.model, r.finish_reason) for r in found] == [
        ("6", "m", "length"),
        ("7", "m", "length"),
    ]


def test_a_reply_that_runs_on_into_a_chat_loses_nothing():
    prompt, text = (
        f"Be brief.<｜User｜>{Q}<｜Assistant｜>",
        f"{RIGHT}<｜User｜>And 1?<｜Assistant｜>8",
    )
    for given in (text, prompt + text):
        assert read({"prompt": prompt, "response": given})[1][0].reply.text == text


@pytest.mark.parametrize(
    "row",
    [
        {"response": {"object": "response", "status": "incomplete", "output": []}},
        {"output": [item("First")], "status": "incomplete", "incomplete_details": {}},
        {"response": {"message": {"role": "assistant", "content": "So"}, "done_reason": "length"}},
    ],
)
def test_a_reply_that_was_cut_off_says_so(row):
    assert read({"question": Q, **row})[1][0].finish_reason == "length"


def test_an_unknown_template_is_pointed_out_or_else_seen_through(builder, imported):
    rows = [{"prompt": f"<|ask|>{p['question']}<|tell|>", "output": "1"} for p in sums(2)]
    imported(attempts=builder.write("a.jsonl", [rows[0] | {"answer": 1}]))
    assert "line 1: the question holds `<|ask|>`" in builder.messages.warnings[0]
    imported(problems=builder.write("p.jsonl", sums(2)), attempts=builder.write("b.jsonl", rows))
    assert not builder.messages.warnings


def test_an_echoed_prompt_comes_off_but_a_restated_question_stays():
    assert read({"prompt": Q, "generated_text": f"{Q} {RIGHT}"})[1][0].reply.text == RIGHT
    assert read({"prompt": Q, "response": f"{Q} {RIGHT}"})[1][0].reply.text == f"{Q} {RIGHT}"


@pytest.mark.parametrize(
    ("row", "hinted"),
    [
        ({"question": Q, "prompt": f"Solve: {Q}", "answer": 7}, "response: COLUMN"),
        (
            {"question": Q, "answer": 7, "solution": RIGHT, "pred_text": RIGHT},
            "response: pred_text",
        ),
        ({"prompt_hash": "ab12", "problem_id": "p 1", "task_text": Q}, "question: task_text"),
    ],
)
def test_a_hint_names_no_prompt_reference_or_hash(row, hinted):
    with pytest.raises(UserError) as error:
        read(row)
    assert str(error.value).endswith(f"columns: {{{hinted}}}")


def test_the_harness_counts_a_sample_once_under_all_its_filters(builder, imported):
    rows = [harness_row(resps=[[RIGHT, "8"]], filter=way) for way in ("strict", "flexible")]
    imported(attempts=builder.write("samples.jsonl", rows))
    assert builder.value("SELECT list(response ORDER BY sample_index) FROM attempts") == [
        RIGHT,
        "8",
    ]
    assert builder.value("SELECT reference FROM problems") == "3 + 4 = 7"


def test_a_likelihood_task_is_refused():
    with pytest.raises(UserError, match="the model wrote nothing"):
        read(harness_row(resps=[[["-1.2", "False"]]]))


def sums(count):
    return [{"id": f"p{n}", "question": f"What is {n} + 1?", "answer": n + 1} for n in range(count)]


def request(key, prompt):
    return {"custom_id": key, "body": {"messages": [{"role": "user", "content": prompt}]}}


def result(key, text):
    response = {"status_code": 200, "body": completion(text)}
    return {"id": "batch_req", "custom_id": key, "response": response, "error": None}


JOINED = """
SELECT list([question, response] ORDER BY question)
FROM attempts JOIN problems ON problems.id = problem_id
"""


def test_a_batchs_output_joins_its_input_by_id(builder, imported):
    problems = builder.write("p.jsonl", sums(3))
    asked = [
        request(f"r{n}", f"Solve this.\n{p['question']}\nBe brief.") for n, p in enumerate(sums(3))
    ]
    expired = {"custom_id": "r2", "response": None, "error": {"message": "It expired."}}
    output = builder.write("out.jsonl", [result("r1", "two"), expired, result("r0", "one")])
    with pytest.raises(UserError, match="no request or problem has the custom_id `r1`"):
        imported(problems=problems, attempts=output)
    imported(problems=problems, attempts=[output, builder.write("in.jsonl", asked)])
    assert builder.value(JOINED) == [["What is 0 + 1?", "one"], ["What is 1 + 1?", "two"]]
    assert builder.value("SELECT min(prompt) FROM attempts").startswith("Solve this.")
    assert builder.value("SELECT reason FROM set_aside") == "the request failed: It expired"


def test_an_attempt_without_a_question_joins_the_problem_with_its_id(builder, imported):
    message = MESSAGE | {"content": [{"type": "text", "text": "two"}]}
    files = [
        [{"custom_id": "p1", "result": {"type": "succeeded", "message": message}}],
        [{"problem_id": "p0", "completion": "one"}],
    ]
    attempts = [builder.write(f"{n}.jsonl", rows) for n, rows in enumerate(files)]
    imported(problems=builder.write("p.jsonl", sums(2)), attempts=attempts)
    assert builder.value(JOINED) == [["What is 0 + 1?", "one"], ["What is 1 + 1?", "two"]]


def test_a_batch_that_cannot_be_joined_says_why(builder, imported):
    output = builder.write("out.jsonl", [result("r0", "one")])
    inputs = [builder.write(f"in{n}.jsonl", [request("r0", f"What is {n}?")]) for n in (0, 1)]
    for attempts, message in (
        (output, "Name its input file too"),
        (inputs, "Name its output file too"),
        ([*inputs, output], "already stands for another question"),
    ):
        with pytest.raises(UserError, match=message):
            imported(attempts=attempts)


def test_words_around_one_question_alone_may_make_it_another(builder, imported):
    problems = builder.write("p.jsonl", sums(2))
    rows = [
        {"input": "What is 0 + 1? Then double it.", "output": "2", "gts": 2},
        {"input": "Q: What is 1 + 1?\nA:", "output": "2", "gts": 2},
    ]
    imported(problems=problems, attempts=builder.write("a.jsonl", rows))
    assert builder.value(JOINED) == [[rows[0]["input"], "2"], ["What is 1 + 1?", "2"]]


@pytest.mark.parametrize(
    ("name", "more", "revision"),
    [
        ("runs/step100.jsonl", {}, "step100"),
        ("runs/global_step_0100/eval/a.jsonl", {}, "step100"),
        ("runs/checkpoint-100/a.jsonl", {"step": "first add"}, "step100"),
        ("runs/100.jsonl", {"step": 100}, "step100"),
        ("runs/epoch_2.csv", {}, "epoch2"),
        ("runs/a.jsonl", {"checkpoint": "final"}, "final"),
        ("step2/project/data/runs/part-100.jsonl", {}, None),
    ],
)
def test_a_checkpoint_is_told_from_a_column_or_the_path(name, more, revision):
    row = {"question": Q, "response": RIGHT, **more}
    assert read(row, name)[1][0].revision == revision
    assert read(row, name, revision=None)[1][0].revision is None


def test_each_checkpoint_keeps_its_own_copy_of_a_response(builder, imported):
    for step in (100, 200):
        builder.write(f"step{step}.jsonl", [{"question": Q, "answer": 7, "response": RIGHT}])
        imported(attempts=str(builder.folder / "step*.jsonl"))
    assert builder.sql("SELECT revision, sample_index FROM attempts ORDER BY ALL") == [
        {"revision": "step100", "sample_index": 0},
        {"revision": "step200", "sample_index": 0},
    ]


def test_a_file_that_each_checkpoint_overwrites_loses_no_earlier_one(builder, imported):
    for step, last in ((1, "a"), (2, "b")):
        rows = [
            p | {"response": text, "step": step}
            for p, text in zip(sums(3), "xy" + last, strict=True)
        ]
        imported(attempts=builder.write("latest.jsonl", rows))
    assert builder.value("SELECT histogram(revision) FROM attempts") == [("step1", 3), ("step2", 3)]


THOUGHT = f"<think>\nAdd them.\n</think>\n\n{RIGHT}"


def replied(**message):
    return {"messages": [*ASKED, {"role": "assistant", **message}]}


@pytest.mark.parametrize(
    "row",
    [
        {"question": Q, "reasoning_content": "Add them.", "response": RIGHT},
        {"question": Q, "thinking": ["<think>Add them.</think>"], "responses": [RIGHT]},
        {"question": Q, "reasoning_content": "Add them.", "response": THOUGHT},
        {"question": Q, "response": {"thinking": "Add them.", "response": RIGHT}},
        {"prompt": f"{CHATML}<think>\n", "response": THOUGHT.removeprefix("<think>\n")},
        {"prompt": f"{CHATML}<think>\n", "response": THOUGHT},
        replied(thinking="Add them.", content=RIGHT),
        replied(content=[{"type": "thinking", "thinking": "Add them."}, {"text": RIGHT}]),
        replied(content=[{"type": "reasoning", "text": "Add them."}, {"text": RIGHT}]),
    ],
)
def test_a_thought_is_kept_once_wherever_it_stands(row):
    assert read(row)[1][0].reply.text == THOUGHT


def test_what_may_not_be_the_models_thought_stays_out():
    row = {"question": Q, "reasoning": "Add them.", "response": RIGHT}
    assert read(row)[1][0].reply.text == RIGHT
    assert read(row, thinking=True)[1][0].reply.text == THOUGHT
    switched_off = {"prompt": f"{CHATML}<think>\n\n</think>\n\n", "response": RIGHT}
    assert read(switched_off)[1][0].reply.text == RIGHT


GEMINI = [{"role": "user", "parts": [{"text": Q}]}, {"role": "model", "parts": [{"text": RIGHT}]}]


@pytest.mark.parametrize(
    "row",
    [
        {"contents": GEMINI},
        {"question": Q, "messages": json.dumps(GEMINI)},
        {"question": Q, "response": GEMINI[1]},
        {"question": Q, "response": {"candidates": [{"content": GEMINI[1]}]}},
        {"messages": [*ASKED, GEMINI[1], {"role": "assistant", "content": "Done."}]},
    ],
)
def test_messages_of_parts_are_refused_and_not_read_as_empty(row):
    with pytest.raises(UserError, match="have `parts`"):
        read(row)


def test_the_texts_of_parts_can_be_named():
    paths = {"question": "contents.0.parts.0.text", "response": "contents.1.parts.0.text"}
    entry, (response,) = read({"contents": GEMINI}, **paths)
    assert (entry.question, response.reply.text) == (Q, RIGHT)


@pytest.mark.parametrize("key", ["text", "message"])
def test_a_message_may_keep_its_words_under_another_key(key):
    _, (response,) = read({"question": Q, "response": {"role": "assistant", key: RIGHT}})
    assert response.reply.text == RIGHT


def test_a_tool_may_return_parts():
    output = {"role": "tool", "content": json.dumps(GEMINI)}
    assert read({"messages": [*ASKED, item("I will ask."), output, item(RIGHT)]})[1]
