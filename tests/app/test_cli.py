import csv
import io
import json
import subprocess
import sys

import polars as pl
import pytest

from corrigo import cli

ROWS = [
    {"question": "What is 2 + 3?", "answer": "5", "response": "2 + 3 = 5\nThe answer is 5."},
    {"question": "What is 2 + 3?", "answer": "5", "response": "Add.\n2 + 3 = 6\nThe answer is 6."},
    {"question": "=HYPERLINK(1) [red]\x1b[2J", "answer": "-4", "response": "-4"},
]


@pytest.fixture
def corrigo(builder, monkeypatch, capsys):
    """Run the command line in this process, from a folder that holds a small corpus."""
    builder.build({"attempts": builder.write("a.jsonl", ROWS), "diagnose": {}})
    monkeypatch.chdir(builder.folder)

    def run(*arguments, stdin="", status=0):
        monkeypatch.setattr(sys, "argv", ["corrigo", *arguments])
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        with pytest.raises(SystemExit) as ended:
            cli.main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return err if status == 2 else out

    return run


def test_json_is_one_array_of_objects_with_plain_values(corrigo):
    query = "SELECT answer, 1.50 AS d, 'nan'::DOUBLE AS n, [{'a': 1}] AS l FROM problems ORDER BY 1"
    rows = json.loads(corrigo("sql", query, "--format", "json"))
    assert rows == [{"answer": gold, "d": 1.5, "n": None, "l": [{"a": 1}]} for gold in ("-4", "5")]
    assert json.loads(corrigo("sql", "FROM notes", "--format", "json")) == []


def test_text_stays_text_in_csv_and_on_the_terminal(corrigo):
    query = "SELECT question, answer FROM problems WHERE answer = '-4'"
    _, row = csv.reader(io.StringIO(corrigo("sql", query, "--format", "csv")))
    assert row == ["'" + ROWS[2]["question"], "-4"]
    assert r"[red]\x1b[2J" in corrigo("sql", query)


def test_a_query_can_come_from_a_file_or_stdin_and_go_to_a_file(corrigo, tmp_path):
    query = "SELECT count(*) AS n FROM attempts;\n"
    (tmp_path / "q.sql").write_text(query)
    assert corrigo("sql", "q.sql", "--format", "csv") == "n\n3\n"
    assert corrigo("sql", "--format", "csv", stdin=query) == "n\n3\n"
    for name, read in (
        ("r.parquet", pl.read_parquet),
        ("r.jsonl", pl.read_ndjson),
        ("r.csv", pl.read_csv),
    ):
        corrigo("sql", "-", "--out", f"out/{name}", stdin=query)
        assert read(tmp_path / "out" / name).to_dicts() == [{"n": 3}]


def test_log_tag_and_diff_follow_the_versions(corrigo, builder):
    corrigo("tag", "first")
    more = [*ROWS, {"question": "What is 1 + 1?", "answer": "2", "response": "2"}]
    builder.build({"attempts": builder.write("a.jsonl", more), "diagnose": {"confidence": 0.5}})
    newest, oldest = (line.split() for line in corrigo("log").splitlines()[2:])
    assert (newest[0], newest[-1], oldest[0], oldest[-1]) == ("v2", "latest", "v1", "first")
    lines = [line.split() for line in corrigo("diff", "first", "v2").splitlines()]
    assert ["attempts", "1", "0", "0"] in lines
    assert ["diagnose.confidence", "0.8", "0.5"] in lines
    assert ["imported", "0.666667", "0.75"] in lines
    assert corrigo("check") == "v1: ok\nv2: ok\n"
    assert "0 files" in corrigo("gc", "--keep", "1")
    corrigo("tag", "first", "--delete")
    assert "versions/v1.json" in corrigo("gc", "--keep", "1", "--dry-run")
    assert "v1" in corrigo("log")


def test_show_tells_the_source_line_and_marks_the_wrong_step(corrigo, builder):
    story = corrigo("show", builder.value("SELECT id FROM attempts WHERE verdict = 'wrong'")[:8])
    assert "a.jsonl, line 2" in story
    assert [line.split("  ")[1] for line in story.splitlines() if line.startswith("wrong > 1")] == [
        "2 + 3 = 6"
    ]


def test_init_writes_a_recipe_and_never_overwrites_one(corrigo, tmp_path):
    corrigo("init")
    corrigo("init", "gsm8k")
    assert "vllm" in (tmp_path / "gsm8k.yaml").read_text()
    assert "exists already" in corrigo("init", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "nothing.yaml"], "neither a recipe file nor a ready recipe"),
        (["build", "demo", "--problems", "missing.jsonl"], "missing.jsonl"),
        (["build", "demo", "--set", "generate.sampels=2"], "Did you mean `samples`"),
        (["build", "demo", "--set", "policy.model=./no-such-model"], "no-such-model"),
        (["sql", "SELECT nope FROM attempts"], "nope"),
        (["sql", "missing.sql"], "missing.sql"),
        (["sql", "FROM funnel", "--at", "v9"], "no version `v9`"),
        (["sql", "FROM funnel", "--out", "corpus/versions/v1.json"], "inside the corpus"),
        (["log", "--corpus", "elsewhere"], "no corpus at"),
        (["tag", "v7"], "cannot be a tag"),
        (["tag", "../up"], "cannot be a tag"),
        (["show", "zzz"], "no problem, attempt"),
    ],
)
def test_a_users_mistake_is_one_message_and_changes_nothing(corrigo, tmp_path, arguments, message):
    before = sorted(tmp_path.rglob("*"))
    error = corrigo(*arguments, status=2)
    assert error.startswith("Error: ") and message in error and "Traceback" not in error
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("arguments", [["--help"], ["sql", "FROM funnel"], ["log"]])
def test_quick_commands_import_nothing_heavy(corrigo, arguments):
    command = [sys.executable, "-X", "importtime", "-c", "import corrigo.cli as c; c.main()"]
    trace = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in trace.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {
        "torch",
        "prefect",
        "transformers",
        "polars",
        "pyarrow",
        "pandas",
        "numpy",
    }
