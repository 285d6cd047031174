import bz2
import gzip
import json
import lzma

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrigo.storage.errors import UserError
from corrigo.storage.readers import BadRow, Row, decoding, json_lines, read_questions, read_rows
from corrigo.storage.readers.mending import mend

ROWS = [
    {"question": 'Zoë said "go", then; left.\nHow far?', "answer": "007"},
    {"question": "Half of one?", "answer": "1/2"},
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = 'question,answer\n"Zoë said ""go"", then; left.\nHow far?",007\nHalf of one?,1/2\n'
SEMICOLONS = CSV.replace("n,a", "n;a").replace('",0', '";0').replace("?,1", "?;1")
BY_COLUMN = {key: {str(i): row[key] for i, row in enumerate(ROWS)} for key in ROWS[0]}
FILES = {
    "plain.jsonl": JSONL.encode(),
    "lines.json": JSONL.encode(),
    "bom.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "wide.jsonl": JSONL.encode("utf-16"),
    "unmarked.jsonl": JSONL.encode("utf-16-be"),
    "fenced.jsonl": f"```json\n// rows\n{JSONL.replace('}', ',}')}```".encode(),
    "a.jsonl.gz": gzip.compress(JSONL.encode()),
    "a.jsonl.zst": pa.compress(JSONL.encode(), "zstd", asbytes=True),
    "a.jsonl.xz": lzma.compress(JSONL.encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "array.json": json.dumps(ROWS, indent=2).encode(),
    "commented.json": b"// rows\n" + json.dumps(ROWS, indent=2).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}).encode(),
    "keyed.json": json.dumps({"a": ROWS[0], "b": ROWS[1]}, indent=1).encode(),
    "pandas.json": json.dumps(BY_COLUMN).encode(),
    "joined.json": "\n".join(json.dumps(row, indent=1) for row in ROWS).encode(),
    "windows.csv": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "hinted.csv": f"sep=;\n{SEMICOLONS}".encode(),
    "titled.csv": f"Week 3, set B\n,\n{CSV},\n\nquestion,answer\n".encode(),
    "unicode.txt": SEMICOLONS.replace(";", "\t").replace("n\t l", "n; l").encode("utf-16"),
}


def read(folder, name, data):
    (folder / name).write_bytes(data)
    return list(read_rows(str(folder / name)))


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    assert [row.fields for row in read(tmp_path, name, FILES[name])] == ROWS


def test_one_stray_byte_changes_no_other_character(tmp_path):
    lines = [b"question", "3 × 4".encode(), *[b"x" * 999] * 100, b"caf\xe9 \x1b[0m"]
    rows = read(tmp_path, "a.csv", b"\n".join(lines))
    assert [rows[i].fields["question"] for i in (0, -1)] == ["3 × 4", "café \x1b[0m"]


def test_a_folder_gives_its_data_files_in_natural_order(tmp_path):
    folder = tmp_path / "run[1]"
    folder.mkdir()
    pq.write_table(pa.Table.from_pylist(ROWS[:1]), folder / "part-2.parquet")
    (folder / "part-10.jsonl").write_text(json.dumps(ROWS[1]))
    (folder / "README.md").write_text("About")
    for location in (folder, folder / "*"):
        assert [row.fields for row in read_rows(str(location))] == ROWS


def test_a_sheet_gives_numbers_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this file"])
    sheet = book.create_sheet("Set B")
    for cells in (["Title"], [], ["Question ", "Answer"]):
        sheet.append(cells)
    for value, shape in ((7, "000"), (0.25, "0%"), (0.5, "# ?/?"), (0.1 + 0.2, "General")):
        sheet.append(["How much?", value])
        sheet.cell(sheet.max_row, 2).number_format = shape
    book.save(tmp_path / "a.xlsx")
    answers = [(row.line, row.fields["Answer"]) for row in read_rows(str(tmp_path / "a.xlsx"))]
    assert answers == [(4, "007"), (5, "25%"), (6, "1/2"), (7, 0.3)]


def test_datasets_give_train_for_problems_and_test_for_evaluation(tmp_path, monkeypatch):
    import datasets

    splits = datasets.DatasetDict(
        train=datasets.Dataset.from_list(ROWS[:1]), test=datasets.Dataset.from_list(ROWS[1:])
    )
    splits.save_to_disk(tmp_path / "saved")
    calls = []
    monkeypatch.setattr(datasets, "load_dataset", lambda *a, **k: calls.append((a, k)) or splits)
    for location in (str(tmp_path / "saved"), "hf://owner/name:main"):
        assert list(read_rows(location)) == [Row(1, ROWS[0])]
        assert list(read_questions(location)) == [(1, "Half of one?")]
        with pytest.raises(UserError, match="Did you mean `test`"):
            list(read_rows(location, "tests"))
    assert calls[0][0] == ("owner/name", "main") and calls[0][1]["streaming"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"question": "a"}\n{"question": "b\n{"question": "c"}'),
        ("a.jsonl", '{"question": "a"}\n{"q": ' + "[" * 70 + "]" * 70 + '}\n{"question": "c"}'),
        ("a.jsonl", '{"question": "a"}\n' + "[" * 100_000 + '\n{"question": "c"}'),
        ("a.json", '[{"question": "a"},\n{"question": b},\n{"question": "c"}]'),
        ("a.csv", 'question\na\n"b\nc\n'),
    ],
    ids=["quote", "deep", "very deep", "array", "csv"],
)
def test_a_broken_row_spoils_no_other(tmp_path, name, text):
    first, bad, last = read(tmp_path, name, text.encode())
    assert (first.fields, last.fields) == ({"question": "a"}, {"question": "c"})
    assert isinstance(bad, BadRow) and bad.line == first.line + 1


def test_a_row_past_the_size_limit_is_refused_and_the_next_is_read(tmp_path, monkeypatch):
    for module in (decoding, json_lines):
        monkeypatch.setattr(module, "MAX_ROW_CHARACTERS", 100)
    bad, good = read(tmp_path, "a.jsonl", b'{"q": "' + b"x" * 500 + b'"}\n{"q": "y"}')
    assert "longer than" in bad.reason and good == Row(2, {"q": "y"})


def test_an_array_larger_than_the_window_loses_no_row(tmp_path):
    rows = [{"question": "x" * (i * 997 % 30_000), "n": i} for i in range(200)]
    assert [row.fields for row in read(tmp_path, "a.json", json.dumps(rows).encode())] == rows


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl.gz", FILES["a.jsonl.gz"][:-12], "cut short"),
        ("a.json", FILES["array.json"][:-20], "never closed"),
        ("a.csv", "question\nСколько будет дважды два?".encode("cp1251"), "Save it as UTF-8"),
        ("a.csv", bytes(range(1, 256)), "is not text"),
        ("a.parquet", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
    ids=["gzip", "json", "code page", "binary", "pointer"],
)
def test_an_unreadable_file_says_why(tmp_path, name, data, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, name, data)


@pytest.mark.parametrize(
    "latex", [r"\frac{1}{2} \times 3", r"\boxed{\text{no}}", r"\left(\theta\right)", r"$a \neq b$"]
)
def test_latex_that_json_turned_into_control_characters_is_mended(tmp_path, latex):
    (row,) = read(tmp_path, "a.jsonl", f'{{"question": "{latex}"}}'.encode())
    assert mend(row.fields["question"]) == latex


@pytest.mark.parametrize(
    "text",
    [
        "x\tto\tan apple",
        "if a:\n\ttext = 1\neq = 2",
        "$$\nu = 3\n$$",
        "d. $5\ne. $6",
        "hi = 9\nmid = 4\nmid_value = a[mid]",
    ],
)
def test_tabs_and_line_ends_that_are_meant_stay(text):
    assert mend(text) == text


def test_an_evaluation_set_needs_no_gold(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "Question: Why?\nAnswer: \n#### 3"}))
    (tmp_path / "b.txt").write_text("One, or two?\n\nThree?\n")
    assert list(read_questions(str(tmp_path / "a.jsonl"))) == [(1, "Why?")]
    assert list(read_questions(str(tmp_path / "b.txt"))) == [(1, "One, or two?"), (3, "Three?")]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.sampled_from(sorted(FILES)), st.integers(0, 200), st.integers(0, 30), st.binary())
def test_any_damage_gives_rows_or_a_clear_error(tmp_path_factory, name, at, lost, noise):
    data = FILES[name][:at] + noise + FILES[name][at + lost :]
    try:
        rows = read(tmp_path_factory.getbasetemp(), name, data)
    except UserError as error:
        assert name in str(error)
        # A slip in a reader must not pass for a damaged file.
        slips = (TypeError, LookupError, AttributeError, AssertionError, RuntimeError)
        assert not isinstance(error.__cause__, slips)
    else:
        lines = [row.line for row in rows]
        assert lines == sorted(set(lines))
