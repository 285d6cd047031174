"""A user's files are never lost, and a damaged or stray file is named and goes no further."""

import csv
import io
import json
import os
import shutil

import pytest
from typer.testing import CliRunner

import corrigo
from corrigo.cli import app
from corrigo.storage.draft import Draft
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history import integrity, versions
from corrigo.storage.history.garbage import collect, find_garbage
from corrigo.storage.history.integrity import find_faults
from corrigo.storage.journal import Journal
from corrigo.storage.records.problems import Problem
from corrigo.storage.sql.results import write_csv_rows
from corrigo.storage.stores.store import open_store
from tests.storage.test_commit import add, ids, land

DEAD = "work/20200101T000000-abcdef"


def grow(builder, number, **recipe):
    row = {"question": f"What is {number} + 1?", "answer": number + 1, "response": f"{number + 1}"}
    return builder.build({"attempts": builder.write(f"{number}.jsonl", [row]), **recipe}).manifest


def run(corpus, *command):
    words = [*map(str, command), "--corpus", str(corpus)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def put(root, path, data=b""):
    """A file that is years old."""
    (file := root / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    os.utime(file, (0, 0))


def flipped(data):
    return data[:40] + bytes([data[40] ^ 1]) + data[41:]


def zeroed(data):
    return bytes(len(data))


def rot(store, shard, harm=flipped):
    """Damage as a disk does it, with no change of size or time."""
    put(store.root, shard.path, harm(store.read(shard.path)))


def test_a_shared_folder_is_announced_and_gc_takes_only_what_corrigo_wrote(builder):
    theirs = [
        *("data/train.parquet", "data/attempts/mine.parquet", "data/x.0123abcd.partial"),
        *(f"data/blobs/{'0' * 64}.parquet", "versions/notes.partial", "runs/metrics.parquet"),
        *("work/notes.txt", "work/job/lease.json", f"{DEAD}/mine.txt", "thesis.tex"),
    ]
    ours = [f"{DEAD}/attempts/{'0' * 64}.parquet", "versions/v1.json.0123abcd.partial"]
    for path in theirs + ours:
        put(builder.corpus, path)
    grow(builder, 1)
    assert "(data, runs, thesis.tex, versions, work)" in builder.messages.warnings[0]
    grow(builder, 2)
    assert builder.messages.warnings == []
    assert "v1" in run(builder.corpus, "gc", "--keep", 1).stdout
    assert [path for path in theirs + ours if builder.store.exists(path)] == theirs
    assert find_faults(builder.store) == {"v2": []}


def test_a_new_folder_or_what_a_failed_build_left_is_not_announced(builder):
    put(builder.corpus, "journal/20200101T000000-0123abcd.jsonl")
    put(builder.corpus, ".DS_Store")
    grow(builder, 1)
    assert builder.messages.warnings == []


@pytest.mark.parametrize("command", [("sql", "FROM sft"), ("export", "hf")])
def test_out_never_replaces_an_input_of_any_version(builder, command):
    folder = builder.folder
    grow(builder, 1)
    unread = builder.write("unread.jsonl", [{"question": "Beyond the limit?", "answer": 1}])
    builder.build({"problems": [builder.write("p.jsonl", [{"question": "?", "answer": 1}]), unread],
                   "limit": 1})  # fmt: skip
    grow(builder, 2)
    (folder / "link.jsonl").symlink_to("1.jsonl")
    shutil.copy(folder / "1.jsonl", folder / "moved.jsonl")
    (folder / "2.jsonl").write_text("edited since")
    for name in ("1", "2", "unread", "link", "moved"):
        with pytest.raises(UserError, match="is an input"):
            run(builder.corpus, *command, "--out", folder / f"{name}.jsonl")
    for _ in range(2):
        assert run(builder.corpus, *command, "--out", folder / "new.jsonl").exit_code == 0


def test_an_export_that_became_an_input_is_not_replaced(builder):
    grow(builder, 1)
    run(builder.corpus, "export", "hf", "--view", "rl", "--out", out := builder.folder / "out")
    grow(builder, 2, problems=str(out / "train.parquet"))
    with pytest.raises(UserError, match=r"holds train\.parquet, which is an input"):
        run(builder.corpus, "export", "hf", "--out", out)


@pytest.mark.parametrize(
    "command",
    [
        ("export", "hf", "--out", "out.jsonl"),
        ("sql", "FROM sft", "--out", "out.jsonl"),
        ("sql", "FROM v1.attempts", "--format", "csv"),
    ],
)
def test_a_flipped_bit_is_not_exported(builder, monkeypatch, command):
    monkeypatch.chdir(builder.folder)
    (shard,) = grow(builder, 1).tables["attempts"]
    rot(builder.store, shard)
    with pytest.raises(CorrigoError, match=f"{shard.path} does not match its hash"):
        run(builder.corpus, *command)
    assert not os.path.exists("out.jsonl")


@pytest.mark.parametrize("change", ["rewritten", "derived from"])
def test_a_flipped_bit_is_not_copied_forward(tmp_path, change):
    store = open_store(tmp_path)
    draft = Draft(store, None)
    draft.add([Problem(id=name, question="How many?", answer="1", source="s") for name in "ab"])
    (shard,) = land(draft).tables["problems"]
    draft = Draft(store, versions.latest(store))
    if change == "rewritten":
        draft.remove("problems", "id = 'a'")
    else:
        draft.insert("diagnoses", "SELECT 'x' AS attempt_id, id AS problem_id FROM problems")
    rot(store, shard, lambda data: data.replace(b"parquet-cpp", b"Parquet-cpp"))
    with pytest.raises(CorrigoError, match=shard.path):
        land(draft)
    assert versions.version_numbers(store) == [1]


def test_a_build_that_only_adds_hashes_no_old_shard(builder, monkeypatch):
    old = grow(builder, 1)
    for shard in old.shards():
        os.utime(builder.corpus / shard.path, (0, 0))
    hashed = []
    monkeypatch.setattr(integrity, "find_damage", lambda store, shard: hashed.append(shard))
    new = grow(builder, 2)
    assert not set(hashed) & set(new.shards())


def test_a_shard_that_was_written_to_stops_a_build_and_a_query(builder):
    (shard,) = grow(builder, 1).tables["attempts"]
    builder.store.write(shard.path, flipped(builder.store.read(shard.path)))
    with pytest.raises(CorrigoError, match=shard.path):
        grow(builder, 2)
    with pytest.raises(CorrigoError, match=shard.path):
        corrigo.open(builder.corpus).sql("FROM sft")
    assert len(corrigo.open(builder.corpus).sql("FROM problems")) == 1


def test_a_zeroed_shard_is_named_by_every_command(builder):
    grow(builder, 1)
    shard = grow(builder, 2).tables["attempts"][-1]
    rot(builder.store, shard, zeroed)
    page = builder.folder / "r.html"
    for command in [("sql", "FROM sft"), ("show", ""), ("diff", "v1"), ("report", "--out", page)]:
        with pytest.raises(CorrigoError, match=shard.path):
            run(builder.corpus, *command)
    with pytest.raises(CorrigoError, match=shard.path):
        grow(builder, 3)


def test_a_flipped_bit_in_the_journal_costs_one_call(tmp_path):
    store = open_store(tmp_path)
    journal = Journal(store)
    journal.put("a", "It is 4.")
    journal.put("b", "It is 6.")
    journal.close()
    (file,) = store.list("journal")
    store.write(file.path, store.read(file.path).replace(b"is 4", b"is 5"))
    assert [Journal(store).get(key) for key in "ab"] == [[], ["It is 6."]]


@pytest.mark.parametrize("witness", ["issued", "tags"])
def test_the_number_of_a_lost_version_is_not_used_again(builder, witness):
    grow(builder, 1)
    grow(builder, 2, tag="release")
    builder.store.delete("tags" if witness == "issued" else "issued")
    builder.store.delete("versions/v2.json")
    assert find_faults(builder.store)["v2"] == ["versions/v2.json is missing"]
    assert grow(builder, 3).name == "v3"
    assert "v2.json is missing" in builder.messages.warnings[0]


def test_stray_files_are_passed_over(builder):
    grow(builder, 1, tag="first")
    for file in builder.store.list(""):
        folder, _, name = file.path.rpartition("/")
        put(builder.corpus, f"{folder}/._{name}", b"\0\5\x16\7\xff")
    for path in ("versions/v01.json", "versions/v1 copy.json", "runs/._a.parquet", "tags/a/b.json"):
        put(builder.corpus, path)
    assert grow(builder, 2).name == "v2"
    for command in [("log",), ("check",), ("gc",), ("sql", "FROM runs, first.problems")]:
        assert run(builder.corpus, *command).exit_code == 0


@pytest.mark.parametrize("data", [b"", b"\0\0", b"[]", b'{"version": "x"}', b'{"version": 7}'])
def test_a_broken_tag_is_named_holds_gc_back_and_can_be_set_again(tmp_path, data):
    store = open_store(tmp_path)
    add(store, "a")
    store.write("tags/best.json", data)
    add(store, "b")
    assert ids(store) == ["a", "b"] and run(store, "log").exit_code == 0
    assert "tag best: damaged" in run(store, "check").stdout
    for command in [("sql", "FROM best.sft"), ("gc", "--keep", 1)]:
        with pytest.raises(UserError, match="`best` is broken"):
            run(store, *command)
    run(store, "tag", "best", "v1")
    assert ids(store, "best") == ["a"]


@pytest.mark.parametrize("data", [b"", b"[]", b'{"host": 1}'])
def test_a_damaged_lease_holds_its_folder_only_while_it_is_new(tmp_path, data):
    store = open_store(tmp_path)
    add(store, "a")
    store.write(f"{DEAD}/lease.json", data)
    assert find_garbage(store).files == []
    put(tmp_path, f"{DEAD}/lease.json", data)
    collect(store, find_garbage(store))
    assert not store.exists(DEAD)


def test_an_empty_run_and_a_misplaced_manifest_are_named(builder):
    grow(builder, 1)
    put(builder.corpus, path := f"runs/{'a' * 24}.parquet")
    with pytest.raises(CorrigoError, match=path):
        run(builder.corpus, "report", "--out", builder.folder / "r.html")
    builder.store.copy("versions/v1.json", "versions/v2.json")
    faults = find_faults(builder.store)
    assert path in faults["runs"][0] and "it is v1's" in faults["v2"][0]


def test_check_charges_each_fault_to_the_versions_that_have_it(tmp_path):
    store = open_store(tmp_path)

    def version(change):
        draft = Draft(store, versions.latest(store))
        change(draft)
        land(draft)

    add(store, "a")
    version(lambda d: d.insert("ledger", "SELECT unnest(['a', 'b', 'b']) AS problem_id"))
    add(store, "b")
    version(lambda d: d.remove("problems", "id = 'a'"))
    version(lambda d: d.shards.update(problems=d.shards["problems"] * 3, ledger=()))
    assert find_faults(store) == {
        "v1": [],
        "v2": ["rows of `ledger` whose problem_id is not in `problems`: 2"],
        "v3": [],
        "v4": ["rows of `ledger` whose problem_id is not in `problems`: 1"],
        "v5": ["rows of `problems` that repeat another's id: 2"],
    }


def test_a_carriage_return_stays_inside_its_cell():
    rows = [["a\r=1+1", "b\r"], ["c\r\nd", json.dumps("\r")], ["\r=2", ""]]
    file = io.StringIO(newline="")
    write_csv_rows(rows, file)
    assert list(csv.reader(io.StringIO(file.getvalue(), newline=""))) == [*rows[:2], ["'\r=2", ""]]
    assert file.getvalue().endswith(",\n")
