import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrigo.pipelines.stages.importing.choosing import choose_layout
from corrigo.pipelines.stages.importing.entries import as_json, read_entry
from corrigo.pipelines.stages.importing.golds import Unusable, read_gold
from corrigo.pipelines.stages.importing.responses import read_responses
from corrigo.pipelines.stages.importing.settings import Source
from corrigo.storage.errors import UserError
from corrigo.storage.readers import Row
from corrigo.storage.readers.columns import Sample
from corrigo.storage.readers.json_lines import parse
from corrigo.synth.tasks.task import Task
from corrigo.synth.verifier.verifier import open_kind

Q = "What is 3 + 4?"
ASKED = f"{Q}\n\nA. 6\nB. 7"


def layout_of(rows, attempts=False, **columns):
    source = Source(source="/a.jsonl", columns=columns)
    return choose_layout(Sample(rows), source, "a.jsonl", open_kind(Task()), attempts=attempts)


def entry(row, **columns):
    return read_entry(Row(1, row), layout_of([row], **columns))


def responses(row, meta=None, **columns):
    return read_responses(Row(1, row), layout_of([row], True, **columns), meta or {})


def said(role, content):
    return {"role": role, "content": content}


REQUEST = " Let's think step by step and output the final answer within \\boxed{}."


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({" Problem ": Q, "Final Answer": 7.0}, (Q, "7", None)),
        ({"question": f"\x1b[32m{Q}\x1b[0m", "answer": 7}, (Q, "7", None)),
        ({"question": "3 + 4", "type": "sum", "answer": 7}, ("3 + 4", "7", None)),
        ({"input": Q, "target": ["7"]}, (Q, "7", None)),
        ({"problem": 12, "prompt": Q, "expected_answer": "007"}, (Q, "007", None)),
        ({"question": Q, "answer": "3+4=<<3+4=7>>7.\n#### 7"}, (Q, "7", "3+4=<<3+4=7>>7.")),
        ({"question": Q, "answer": "Add them.\n#### 7"}, (Q, "7", "Add them.\n#### 7")),
        ({"question": Q, "ground_truth": "3+4=7\nA: 7"}, (Q, "7", "3+4=7")),
        ({"problem": Q, "solution": "It is $\\boxed{7}$."}, (Q, "7", "It is $\\boxed{7}$.")),
        ({"question": Q, "answer": "3+4=7", "final_answer": 7}, (Q, "7", "3+4=7")),
        ({"question": Q, "answer": "So 3+4=7.", "numeric_answer": 7}, (Q, "7", "So 3+4=7.")),
        (
            {"prompt": [said("user", Q + REQUEST)], "reward_model": {"ground_truth": "7"}},
            (Q, "7", None),
        ),
        ({"messages": [said("user", Q), said("assistant", "So 7\n#### 7")]}, (Q, "7", "So 7")),
        ({"question": Q, "options": ["A)6", "B)7"], "correct": "b"}, (ASKED, "B", None)),
        ({"question": Q, "choices": ["6", "7"], "answer": 1}, (ASKED, "B", None)),
        ({"question": Q, "choices": {"text": ["6", "7"]}, "answerKey": "7"}, (ASKED, "B", None)),
        (
            {
                "Body": "Al has 3. If he gets 4",
                "Question": "How many?",
                "Equation": "( 3.0 + 4.0 )",
                "Answer": 7.0,
            },
            ("Al has 3. If he gets 4, how many?", "7", "3 + 4 = 7"),
        ),
        (
            {"Body": "Al has 3", "Question": "How many?", "Equation": "( 3.0 + 4.0 )", "Answer": 1},
            ("Al has 3. How many?", "1", None),
        ),
    ],
)
def test_the_usual_layouts_need_no_mapping(row, expected):
    assert entry(row)[:3] == expected


@pytest.mark.parametrize("gold", ["1e3", "12345678901234567890", "0.10", "0.12345678901234567891"])
def test_a_gold_is_never_retyped(gold):
    assert read_gold(parse(gold)).answer == read_gold(gold).answer == gold


def test_boxes_side_by_side_are_one_gold():
    assert read_gold("$\\boxed{2}$ or $\\boxed{3}$") == ("2, 3", None)
    assert read_gold("First \\boxed{2}, and so in all \\boxed{3}.").answer == "3"


def test_only_a_number_loses_its_point_zero():
    assert [read_gold(parse(text)).answer for text in ("51.0", '"51.0"')] == ["51", "51.0"]


@pytest.mark.parametrize("gold", ["So we add.\n####", 1.2345678901234567e19, "N/A", "3+4=7 in all"])
def test_an_unusable_gold_is_refused(gold):
    good = {"question": Q, "answer": "So 7\n#### 7"}
    with pytest.raises(Unusable):
        read_entry(Row(3, {"question": Q, "answer": gold}), layout_of([good, good]))


def test_columns_that_disagree_show_the_line_that_settles_it():
    row = {"input": Q, "target": "7", "answer": "8"}
    with pytest.raises(UserError, match=r"(?s)`answer` has '8'.*columns: \{answer: target\}"):
        entry(row)
    assert entry(row, answer="target").answer == "7"


def test_an_empty_column_is_named_as_the_cause():
    with pytest.raises(UserError, match="`question` is empty in the first rows"):
        entry({"question": None, "answer": 7})


def test_dotted_paths_reach_nested_fields():
    row = {"task": {"text": Q, "golds": ["7", "x"]}}
    assert entry(row, question="task.text", answer="task.golds.0")[:3] == (Q, "7", None)
    with pytest.raises(UserError, match=r"Did you mean `task\.text`"):
        entry(row, question="task.txt")


def test_parallel_lists_are_dealt_out_with_the_responses():
    row = {"question": Q, "responses": ["7", None, "8"], "finish_reason": ["stop", "", "length"]}
    found = responses(row, {"score": [1, 0, -1], "level": 2})
    assert [(r.reply.text, r.finish_reason, r.meta) for r in found] == [
        ("7", "stop", {"score": 1, "level": 2}),
        ("8", "length", {"score": -1, "level": 2}),
    ]


def test_several_response_columns_name_their_models():
    row = {"question": Q, "small": {"solution": "8"}, "large": {"solution": "7"}}
    found = responses(row, response=["small.solution", "large"])
    assert [(r.model, r.reply.text) for r in found] == [("small", "8"), ("large", "7")]


def test_a_conversation_gives_its_prompt_and_turns():
    chat = [said("system", "Be brief."), said("user", Q + REQUEST), said("assistant", "3+4")]
    (found,) = responses({"messages": [*chat, said("tool", "7"), said("assistant", "7.")]})
    assert (found.system, found.prompt) == ("Be brief.", Q + REQUEST)
    assert found.reply.text == "3+4\n7\n7." == "".join(t.text for t in found.reply.turns)
    assert [turn.train for turn in found.reply.turns] == [True, False, True]


NAMES = st.sampled_from(
    [
        "question",
        "prompt",
        "messages",
        "answer",
        "target",
        "solution",
        "options",
        "response",
        "steps",
        "role",
        "content",
        "text",
        "Body",
        "Equation",
        "model",
        "finish_reason",
        "tool_calls",
    ]
)
WORDS = [
    "user",
    "assistant",
    "#### 7",
    "\\boxed{",
    "A",
    "1",
    "(1 + 2)",
    '["a"]',
    "[{'a': {1}}]",
    "\ud800\0",
]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.dictionaries(NAMES, VALUES, max_size=5), st.booleans())
def test_any_row_gives_storable_text_or_a_clear_refusal(fields, attempts):
    row = Row(1, {"question": Q, "answer": "7", "response": "7", **fields})
    try:
        layout = layout_of([row.fields], attempts)
        texts = [text for text in read_entry(row, layout) if text]
        texts += [r.reply.text for r in read_responses(row, layout, {})] if attempts else []
    except (Unusable, UserError) as error:
        assert len(str(error)) > 10
    else:
        assert all(b"\0" not in text.encode() for text in texts)
        assert json.loads(as_json(row.fields).encode()).keys() == row.fields.keys()
