import pytest

from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages import ingest
from corrigo.storage.errors import UserError


def problem(n, **more):
    return {"question": f"What is {n} + 1?", "answer": n + 1, **more}


def test_sources_survive_being_stored(tmp_path):
    given = ["a.jsonl", {"source": ["b", "hf://o/n"], "columns": {"reference": None}}]
    fields = {"problems": [*given, {"generator": "word_problems", "count": 3}]}
    recipe = Recipe.model_validate(fields, context={"folder": tmp_path})
    assert recipe.problems[0].source == str(tmp_path / "a.jsonl") and len(recipe.problems) == 4
    assert Recipe.model_validate(recipe.model_dump(mode="json", by_alias=True)) == recipe


def test_a_missing_file_fails_the_check_and_offers_its_neighbour(builder):
    path = builder.write("train.jsonl", [problem(1)])
    with pytest.raises(UserError, match=r"Did you mean .*train\.jsonl"):
        ingest.check(Recipe(problems=path.replace("train.jsonl", "trian.jsonl")))


def test_repeats_merge_and_a_held_problem_gains_only_a_reference(builder, imported):
    rows = [problem(1), problem(2), problem(1, solution="So 1 + 1 = 2.")]
    first = builder.write("a.jsonl", rows)
    imported(problems=first)
    assert builder.sql("SELECT kept, score FROM decisions") == [{"kept": True, "score": 2}]
    assert not imported(problems=first) and "unchanged" in builder.messages.notes[0]
    imported(problems=builder.write("b.jsonl", [problem(2, solution="So 2 + 1 = 3.")]))
    assert builder.sql("SELECT source, line, reference FROM problems ORDER BY line") == [
        {"source": first, "line": 1, "reference": "So 1 + 1 = 2."},
        {"source": first, "line": 2, "reference": "So 2 + 1 = 3."},
    ]
    assert builder.value("SELECT answer FROM scope") == "3"


def test_a_renamed_shuffled_or_longer_file_adds_only_what_is_new(builder, imported):
    rows = [problem(1, response=text) for text in ("2", "2", "3")]
    imported(attempts=builder.write("a.jsonl", rows))
    assert not imported(attempts=builder.write("b.jsonl", rows[::-1]))
    imported(attempts=builder.write("c.jsonl", [rows[0], *rows]))
    assert builder.value("SELECT list(response ORDER BY sample_index) FROM attempts") == [*"2232"]
    assert builder.value("SELECT max(sample_index) FROM attempts") == 3


def test_attempts_without_golds_join_the_first_problems_by_question(builder, imported):
    problems = builder.write("p.jsonl", [problem(n) for n in (1, 1, 2, 3)])
    rows = [{"question": f"what is  {n} + 1?", "steps": ["a", "b"]} for n in (3, 2, 1, 2)]
    for more in ([], rows[2:3]):
        imported(problems=problems, attempts=builder.write("a.jsonl", rows + more), limit=2)
        assert builder.value("SELECT list(answer ORDER BY line) FROM scope") == ["2", "3"]
        assert builder.value("SELECT count(*) FROM attempts WHERE response = e'a\\nb'") == 3 + len(
            more
        )
    assert builder.value("SELECT count(*) FROM set_aside") == 0


def test_bad_rows_are_set_aside_until_there_are_too_many(builder, imported):
    good = [problem(n, note="\ud800\0") for n in range(8)]
    path = builder.write(
        "a.jsonl", [*good, {"question": " ", "answer": 1}, {"question": "\ud800?"}]
    )
    imported(problems=path)
    assert builder.sql("SELECT line, reason FROM set_aside ORDER BY line") == [
        {"line": 9, "reason": "the question is empty"},
        {"line": 10, "reason": "the gold is empty"},
    ]
    with pytest.raises(UserError, match="2 of 10 rows"):
        imported(problems=path, **{"import": {"max_bad_share": 0.1}})
    imported(problems=builder.write("a.jsonl", good))
    assert builder.value("SELECT count(*) FROM set_aside") == 0


def test_generated_problems_are_the_same_in_every_build(builder, imported):
    source = {"generator": "word_problems", "count": 5, "seed": 3}
    assert imported(problems=source) and not imported(problems=source)
    assert builder.value("SELECT count(reference) FROM scope") == 5
    assert builder.value("SELECT count(*) FROM ledger") == 5


@pytest.mark.parametrize("gold", ["2,5", "1.250.000", "1\xa0234,5", "(7)", "7.5-"])
def test_a_spreadsheets_total_is_set_aside_and_its_local_numbers_are_pointed_out(
    builder, imported, gold
):
    rows = [f"What is {n} + 1?;{n + 1}" for n in range(4)]
    path = builder.folder / "a.csv"
    path.write_text("\n".join(["question;answer", *rows, f"How far?;{gold}", "Total;10"]), "utf-8")
    imported(problems=path)
    assert builder.value("SELECT line FROM set_aside") == 7
    assert f"line 6: the gold `{gold}`" in builder.messages.warnings[-1]


@pytest.mark.parametrize("last", [",TOTAL:,5", "Total,,5", "Summe,2,5", ",Average (2 rows),2.5"])
def test_a_total_never_stops_a_short_sheet(builder, imported, last):
    path = builder.folder / "a.csv"
    path.write_text(f"id,question,answer\n1,What is 1 + 1?,2\n2,Total of 1 and 2?,3\n{last}\n")
    imported(problems=path)
    assert builder.value("SELECT list(answer ORDER BY line) FROM problems") == ["2", "3"]
    assert builder.value("SELECT reason FROM set_aside") == "the row is a spreadsheet's total"


def test_a_table_without_a_header_loses_no_row(builder, imported):
    path = builder.folder / "a.csv"
    path.write_text('"Add 1, then 1.",2\nWhat is 1 + 2?,3\n')
    imported(problems=path)
    assert builder.value("SELECT list(answer ORDER BY line) FROM problems") == ["2", "3"]
    path.write_text("1,What is 2 + 2?,4\n2,What is 2 + 3?,5\n")
    imported(problems={"source": path, "columns": {"question": "column_2", "answer": "column_3"}})
    assert builder.value("SELECT list(answer ORDER BY line) FROM scope") == ["4", "5"]
