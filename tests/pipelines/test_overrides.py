import datetime

import openpyxl
import pytest

from corrigo.pipelines.stages.overrides import read_overrides
from corrigo.storage.errors import UserError
from corrigo.storage.history.integrity import find_faults
from corrigo.synth.tasks.task import Task
from corrigo.synth.verifier.verifier import open_kind

ROWS = [
    {"question": question, "answer": gold, "response": response}
    for question, gold, responses in [
        ("What is 2 + 3?", "6", ["2 + 3 = 5\nThe answer is 5.", "2 + 3 = 6\nThe answer is 6."]),
        ("What is 4 * 2?", "8", ["4 * 2 = 8\nThe answer is 8.", "4 * 2 = 9\nThe answer is 9."]),
    ]
    for response in responses
]


@pytest.fixture
def rebuild(builder):
    recipe = {"attempts": builder.write("a.jsonl", ROWS), "diagnose": {"locate": ["arithmetic"]}}
    builder.build(recipe)

    def rebuild(*overrides):
        outcome = builder.build(recipe | {"overrides": builder.write("o.jsonl", overrides)})
        assert not any(find_faults(builder.store).values())
        return outcome

    return rebuild


def verdicts(builder):
    return {row["answer"]: row["verdict"] for row in builder.sql("FROM attempts")}


def diagnosed(builder):
    query = "SELECT answer FROM diagnoses JOIN attempts ON id = attempt_id ORDER BY 1"
    return [row["answer"] for row in builder.sql(query)]


def test_a_new_gold_keeps_the_id_and_redoes_verdicts_and_diagnoses(builder, rebuild):
    problem = builder.value("SELECT id FROM problems WHERE answer = '6'")
    assert "6" not in diagnosed(builder)
    rebuild({"id": problem, "answer": 5})
    assert builder.sql(f"SELECT answer, imported_answer FROM problems WHERE id = '{problem}'") == [
        {"answer": "5", "imported_answer": "6"}
    ]
    assert verdicts(builder) == {"5": "correct", "6": "wrong", "8": "correct", "9": "wrong"}
    assert diagnosed(builder) == ["6", "9"]
    assert not rebuild({"id": problem, "answer": 5}).changed


def test_a_replaced_verdict_stands_and_its_diagnosis_goes(builder, rebuild):
    override = {
        "id": builder.value("SELECT id FROM attempts WHERE answer = '9'"),
        "verdict": "undecided",
    }
    rebuild(override)
    assert verdicts(builder)["9"] == "undecided"
    assert "9" not in diagnosed(builder)
    assert not rebuild(override).changed


def test_a_withdrawn_row_stays_with_its_reason_and_leaves_the_views(builder, rebuild):
    problem = builder.value("SELECT id FROM problems WHERE answer = '8'")
    rebuild({"id": problem, "withdraw": True, "reason": "not ours to use"})
    assert (
        builder.value("SELECT reason FROM decisions WHERE stage = 'overrides'") == "not ours to use"
    )
    assert builder.value("SELECT count(*) FROM problems") == 2
    for view in ("sft", "rl", "difficulty"):
        query = f"SELECT count(*) FROM {view} WHERE problem_id = '{problem}'"
        assert (builder.value(query, "v1"), builder.value(query)) == (1, 0)


def test_taking_overrides_out_of_the_file_restores_every_row(builder, rebuild):
    first, second = (
        row["id"] for row in builder.sql("SELECT id FROM attempts ORDER BY answer")[2:]
    )
    problem = builder.value("SELECT id FROM problems WHERE answer = '6'")
    rebuild(
        {"id": problem, "answer": "5"},
        {"id": first, "verdict": "wrong"},
        {"id": second, "withdraw": "yes"},
    )
    rebuild()
    for table in ("problems", "attempts", "diagnoses", "decisions"):
        query = f"FROM {table} ORDER BY ALL"
        assert builder.sql(query, "v3") == builder.sql(query, "v1")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"withdraw": True}, "line 1: the row has no `id`"),
        ({"id": "a", "verdic": "wrong"}, "Did you mean `verdict`"),
        ({"id": "a", "verdict": "right"}, "no verdict is `right`"),
        ({"id": "a", "withdraw": "maybe"}, "Write true or false"),
    ],
)
def test_a_bad_override_is_refused_with_its_line(rebuild, row, message):
    with pytest.raises(UserError, match=message):
        rebuild(row)


def test_a_gold_for_an_attempt_is_refused_and_an_unknown_id_is_reported(builder, rebuild):
    with pytest.raises(UserError, match="`answer` applies to problems"):
        rebuild({"id": builder.value("SELECT min(id) FROM attempts"), "answer": "1"})
    assert not rebuild({"id": "nowhere", "withdraw": True}).changed
    assert "nowhere" in builder.messages.warnings[0]


@pytest.mark.parametrize(
    ("name", "text", "gold"),
    [
        ("o.jsonl", r'{"id": "a", "answer": "\frac{1}{2}"}', r"\frac{1}{2}"),
        ("o.jsonl", '{"id": "a", "answer": [1, 2.50]}', "1, 2.50"),
        ("o.csv", "id,answer,\na,5,\n", "5"),
    ],
)
def test_a_new_gold_is_read_as_an_imported_one_is(tmp_path, name, text, gold):
    (tmp_path / name).write_text(text)
    file = read_overrides(str(tmp_path / name), open_kind(Task()))
    assert file.rows["answer"].to_pylist() == [gold]


def test_a_gold_that_a_spreadsheet_made_a_date_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "answer"])
    book.active.append(["a", datetime.date(2026, 1, 2)])
    book.save(tmp_path / "o.xlsx")
    with pytest.raises(UserError, match="line 2: the gold is stored as the date"):
        read_overrides(str(tmp_path / "o.xlsx"), open_kind(Task()))
